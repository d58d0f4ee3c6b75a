import { existsSync } from "node:fs";
import { basename } from "node:path";
import { InstalledTarget, monitoredRevision } from "../fs/installed-target.ts";
import type { Layout } from "../fs/layout.ts";
import { copiesOf, type ManifestFile, readManifest } from "../fs/manifests.ts";
import { type Entry, nextRevision, prunedUpTo } from "../fs/revision-store.ts";
import { lastKnownGood, readRevision, revisionNumbers } from "../fs/revisions.ts";
import { StateFile } from "../fs/state-file.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { progressOf } from "../manifest/fallback.ts";
import type { Manifest } from "../manifest/parse.ts";
import type { Revision } from "../monitor/facts.ts";
import { describes } from "../monitor/follow.ts";
import { allTrials, type Journal } from "../monitor/journal.ts";
import { revisionLabel } from "../monitor/pod.ts";
import { phaseOf } from "../monitor/trial.ts";
import { harmOf } from "../monitor/unsafe.ts";
import { labelled, type PodSource, renderPod } from "./render.ts";
import { haveSameContents, readTree } from "./supporting-files.ts";

export interface Order {
  layout: Layout;
  source: PodSource;
  revision?: number;
  files?: Entry[];
  force: boolean;
}

/** All that an install will write. Making one checks everything and changes nothing. */
export interface Plan {
  layout: Layout;
  revision: number;
  manifest: Manifest;
  files: Entry[];
  alreadyStored: boolean;
  replaces: ManifestFile;
  /** This very revision is live already. */
  isLive: boolean;
  /** The live manifest, where it is no longer what its revision holds. */
  handEdit?: Buffer;
  /** The live revision, where it was never judged and a fallback past it would endanger data. */
  pointOfNoReturn?: number;
  /** A manifest from before the first install, which is that install's way back. */
  inherited?: { revision: number; bytes: Buffer };
}

export function planInstall({ layout, source, revision: given, files, force }: Order): Plan {
  const { journal } = new StateFile(layout.state, () => {}).load();
  const replaces = readManifest(layout.installedManifest);
  const next = nextRevision(layout, journal);
  const inherited = inheritance(layout, replaces, given, next);
  const label = replaces.kind === "sound" ? (revisionLabel(replaces.pod) ?? 0) : 0;
  const following = Math.max(next, label + 1, (inherited?.revision ?? 0) + 1);
  // An install that was killed has left its revision stored and never live, and this one finishes it.
  const left = following - 1;
  const unused = left > label && !allTrials(journal).some((trial) => trial.revision === left) && !inherited;
  const resumed = given === undefined && unused && isStoredAs(layout, left, renderPod(source, left), files);
  const revision = given ?? (resumed ? left : following);
  const manifest = renderPod(source, revision);

  const [copy] = copiesOf(layout.installedManifest, manifest.pod);
  if (copy) throw new Error(`${copy} in ${layout.folders.manifests} already defines this pod: move it away first`);
  // The failed revision has the rescue's UID and other container names, and that change in place panics the kubelet.
  const rescued = replaces.kind === "sound" && progressOf(replaces.pod).rescueStage && fallbackNote(replaces.pod);
  if (rescued && rescued.forRevision === revision)
    throw new Error(`a rescue from revision ${revision} is under way: \`startup-monitor wait\` first`);
  const rival = revisionOnTrial(layout);
  if (rival !== undefined && rival !== revision && !force) {
    throw new Error(`revision ${rival} is still on trial: \`startup-monitor wait\` for its verdict, or give --force`);
  }
  const alreadyStored = existsSync(layout.revisionFolder(revision));
  if (alreadyStored ? !isStoredAs(layout, revision, manifest, files) : revision <= prunedUpTo(layout)) {
    throw new Error(`revision ${revision} has been used for other contents: leave out --revision to take ${next}`);
  }
  const clash = files?.find(({ path }) => path === basename(layout.installedManifest));
  if (clash) throw new Error(`--files holds ${clash.path}, which is the name of the revision's own manifest`);
  const live = replaces.kind === "sound" && !fallbackNote(replaces.pod) ? replaces : undefined;
  const stored = live && readRevision(layout, revisionLabel(live.pod));
  return {
    ...{ layout, revision, manifest, files: files ?? [], alreadyStored, replaces, inherited },
    isLive: live?.digest === manifest.digest,
    handEdit: stored && stored.digest !== live.digest ? live.bytes : undefined,
    pointOfNoReturn: stored && isPointOfNoReturn(layout, stored, journal) ? stored.number : undefined,
  };
}

function isPointOfNoReturn(layout: Layout, live: Revision, journal: Journal): boolean {
  const good = readRevision(layout, lastKnownGood(layout));
  if (!good || good.number >= live.number || allTrials(journal).some(({ revision }) => revision === live.number)) {
    return false;
  }
  return harmOf({ name: layout.name, from: live.pod, to: good, wasReady: true, evidence: "unknown" }) !== undefined;
}

function inheritance(layout: Layout, live: ManifestFile, given: number | undefined, next: number): Plan["inherited"] {
  if (live.kind === "missing" || live.bytes.length === 0) return undefined;
  const stored = revisionNumbers(layout);
  const label = live.kind === "sound" ? revisionLabel(live.pod) : undefined;
  const isUnstored = label === undefined ? stored.length === 0 : !stored.includes(label);
  if (!isUnstored || (live.kind === "sound" && fallbackNote(live.pod) && stored.length > 0)) return undefined;
  const below = given === undefined ? next : given - 1;
  const revision = label !== undefined && label < (given ?? Number.POSITIVE_INFINITY) ? label : below;
  if (revision < 0) throw new Error("the manifest that is there needs a revision below this one: start at 1");
  if (stored.includes(revision)) return undefined;
  return { revision, bytes: label === undefined ? live.bytes : labelled(live.bytes, revision) };
}

function revisionOnTrial(layout: Layout): number | undefined {
  const revision = monitoredRevision(layout);
  if (revision === undefined) return undefined;
  const disk = new InstalledTarget(layout, revision, { warn: () => {} }).read();
  const { current } = disk.journal;
  if (!describes(current, disk)) {
    return disk.live.kind === "foreign" || disk.live.kind === "fallback" ? undefined : revision;
  }
  return ["Trial", "FallingBack"].includes(phaseOf(current.state)) ? revision : undefined;
}

function isStoredAs(layout: Layout, revision: number, manifest: Manifest, files: Entry[] | undefined): boolean {
  if (readRevision(layout, revision)?.digest !== manifest.digest) return false;
  if (files === undefined) return true;
  const stored = readTree(layout.revisionFolder(revision)).filter(
    ({ path }) => path !== basename(layout.installedManifest),
  );
  return haveSameContents(files, stored);
}
