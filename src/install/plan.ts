import { existsSync } from "node:fs";
import { basename } from "node:path";
import { InstalledTarget, monitoredRevision } from "../fs/installed-target.ts";
import type { Layout } from "../fs/layout.ts";
import { copiesOf, type ManifestFile, readManifest } from "../fs/manifests.ts";
import { type Entry, nextRevision, prunedUpTo } from "../fs/revision-store.ts";
import { readRevision, revisionNumbers } from "../fs/revisions.ts";
import { StateFile } from "../fs/state-file.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { edited } from "../manifest/edit.ts";
import { withoutFallbackAnnotations } from "../manifest/fallback.ts";
import { type Manifest, parseManifest } from "../manifest/parse.ts";
import { refusalOf } from "../manifest/refusal.ts";
import { decode } from "../manifest/yaml.ts";
import { describes } from "../monitor/follow.ts";
import { revisionLabel } from "../monitor/pod.ts";
import { phaseOf } from "../monitor/trial.ts";
import { haveSameContents, readTree } from "./supporting-files.ts";

export interface PodSource {
  path: string;
  bytes: Buffer;
  node: string;
}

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
  /** A manifest from before the first install, which is that install's way back. */
  inherited?: { revision: number; bytes: Buffer };
}

export function substituted(text: string, revision: number, node: string): string {
  const values: Record<string, string> = {
    REVISION: String(revision),
    NODE_NAME: node,
    NODE_ENVVAR_NAME: node.replace(/[-.]/g, "_"),
  };
  return text.replace(/REVISION|NODE_NAME|NODE_ENVVAR_NAME/g, (word) => values[word] ?? word);
}

/** The pod as this revision, or an error with the line or field that the kubelet would refuse. */
export function renderPod({ path, bytes, node }: PodSource, revision: number): Manifest {
  const sound = (candidate: Buffer): Manifest => {
    const manifest = parseManifest(candidate);
    if (manifest.kind === "unsound") throw new Error(`${path}: ${manifest.problem}`);
    return manifest;
  };
  const text = decode(bytes);
  // Decoding has papered over any bytes that are not text, so those are judged as they came.
  if (text.includes("\uFFFD")) sound(bytes);
  const pod = sound(Buffer.from(substituted(text, revision, node)));
  const manifest = sound(labelled(withoutFallbackAnnotations(pod.bytes), revision));
  const refusal = refusalOf(manifest.pod);
  if (refusal) throw new Error(`${path}: ${refusal}`);
  return manifest;
}

export function planInstall({ layout, source, revision: given, files, force }: Order): Plan {
  const { journal } = new StateFile(layout.state, () => {}).load();
  const replaces = readManifest(layout.installedManifest);
  const next = nextRevision(layout, journal);
  const inherited = inheritance(layout, replaces, given, next);
  const label = replaces.kind === "sound" ? (revisionLabel(replaces.pod) ?? 0) : 0;
  const revision = given ?? Math.max(next, label + 1, (inherited?.revision ?? 0) + 1);
  const manifest = renderPod(source, revision);

  const [copy] = copiesOf(layout.installedManifest, manifest.pod);
  if (copy) throw new Error(`${copy} in ${layout.folders.manifests} already defines this pod: move it away first`);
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
  return { layout, revision, manifest, files: files ?? [], alreadyStored, replaces, inherited };
}

function labelled(bytes: Buffer, revision: number): Buffer {
  return edited(bytes, [{ path: ["metadata", "labels", "revision"], value: String(revision) }]);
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
  if (!describes(current, disk))
    return disk.live.kind === "foreign" || disk.live.kind === "fallback" ? undefined : revision;
  return ["Trial", "FallingBack"].includes(phaseOf(current.state)) ? revision : undefined;
}

function isStoredAs(layout: Layout, revision: number, manifest: Manifest, files: Entry[] | undefined): boolean {
  if (readRevision(layout, revision)?.digest !== manifest.digest) return false;
  const stored = readTree(layout.revisionFolder(revision)).filter(
    ({ path }) => path !== basename(layout.installedManifest),
  );
  return files === undefined || haveSameContents(files, stored);
}
