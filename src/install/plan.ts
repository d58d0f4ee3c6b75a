import { existsSync } from "node:fs";
import { basename } from "node:path";
import { InstalledTarget, monitoredRevision } from "../fs/installed-target.ts";
import type { Layout } from "../fs/layout.ts";
import { copiesOf, type ManifestFile, readManifest } from "../fs/manifests.ts";
import { type Entry, nextRevision, prunedUpTo } from "../fs/revision-store.ts";
import { lastKnownGood, readRevision } from "../fs/revisions.ts";
import { StateFile } from "../fs/state-file.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { progressOf } from "../manifest/fallback.ts";
import type { Manifest } from "../manifest/parse.ts";
import { revisionLabel } from "../manifest/pod.ts";
import type { Revision } from "../monitor/facts.ts";
import { describes } from "../monitor/follow.ts";
import { allTrials, type Journal } from "../monitor/journal.ts";
import { phaseOf } from "../monitor/trial.ts";
import { harmOf } from "../monitor/unsafe.ts";
import { isStoredAs, type Numbering, numberingOf, type Order } from "./numbering.ts";
import { renderPod } from "./render.ts";

/** All that an install will write. Making one checks everything and changes nothing. */
export interface Plan extends Numbering {
  layout: Layout;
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
}

export function planInstall(order: Order): Plan {
  const { layout, source, files = [] } = order;
  const { journal } = new StateFile(layout.state, () => {}).load();
  const replaces = readManifest(layout.installedManifest);
  const { revision, inherited } = numberingOf(order, replaces, journal);
  const manifest = renderPod(source, revision);
  const live = replaces.kind === "valid" && !fallbackNote(replaces.pod) ? replaces : undefined;
  const stored = live && readRevision(layout, revisionLabel(live.pod));
  const plan: Plan = {
    ...{ layout, revision, manifest, files, replaces, inherited },
    alreadyStored: existsSync(layout.revisionFolder(revision)),
    isLive: live?.digest === manifest.digest,
    handEdit: stored && stored.digest !== live.digest ? live.bytes : undefined,
    pointOfNoReturn: stored && isPointOfNoReturn(layout, stored, journal) ? stored.number : undefined,
  };
  refuseConflicts(order, plan, journal);
  return plan;
}

function refuseConflicts(order: Order, plan: Plan, journal: Journal): void {
  const { layout, revision, manifest, replaces, files, alreadyStored } = plan;
  const [copy] = copiesOf(layout.installedManifest, manifest.pod);
  if (copy) throw new Error(`${copy} in ${layout.folders.manifests} already defines this pod: move it away first`);
  // The failed revision has the rescue's UID and other container names, and that change in place panics the kubelet.
  const rescued = replaces.kind === "valid" && progressOf(replaces.pod).rescueStage && fallbackNote(replaces.pod);
  if (rescued && rescued.forRevision === revision) {
    throw new Error(`a rescue from revision ${revision} is under way: \`startup-monitor wait\` first`);
  }
  const rival = revisionOnTrial(layout);
  if (rival !== undefined && rival !== revision && !order.force) {
    throw new Error(`revision ${rival} is still on trial: \`startup-monitor wait\` for its verdict, or give --force`);
  }
  if (alreadyStored ? !isStoredAs(order, revision, manifest) : revision <= prunedUpTo(layout)) {
    const next = nextRevision(layout, journal);
    throw new Error(`revision ${revision} has been used for other contents: leave out --revision to take ${next}`);
  }
  const clash = files.find(({ path }) => path === basename(layout.installedManifest));
  if (clash) throw new Error(`--files holds ${clash.path}, which is the name of the revision's own manifest`);
}

function isPointOfNoReturn(layout: Layout, live: Revision, journal: Journal): boolean {
  const good = readRevision(layout, lastKnownGood(layout));
  if (!good || good.number >= live.number || allTrials(journal).some(({ revision }) => revision === live.number)) {
    return false;
  }
  return harmOf({ name: layout.name, from: live.pod, to: good, wasReady: true, evidence: "unknown" }) !== undefined;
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
