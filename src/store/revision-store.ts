import * as fs from "node:fs";
import { basename, join } from "node:path";
import * as z from "zod/mini";
import { ensureFolder, flush, hiddenSibling, makeFolderAtomically, PRIVATE_FILE, writeFlushed } from "../fs/atomic.ts";
import { validManifest } from "../fs/manifests.ts";
import { revisionLabel } from "../manifest/pod.ts";
import { allTrials, type Journal } from "../policy/journal.ts";
import { fallbackOf, isAtRest, liveRevision, type Trial } from "../policy/states.ts";
import type { DiskTarget } from "./disk-target.ts";
import { monitoredRevision } from "./installed-target.ts";
import type { Layout } from "./layout.ts";
import { readRecord, writeRecord } from "./record-file.ts";
import { linkedRevision, revisionNumbers } from "./revisions.ts";

/** A supporting file of a revision, or with no contents a folder. A folder comes before what is in it. */
export interface Entry {
  path: string;
  mode: number;
  contents?: Buffer;
}

/** The highest number that has been pruned. No number up to it may be given to other contents. */
export function prunedUpTo(layout: Layout): number {
  return readRecord(layout.pruneMark, z.object({ upTo: z.number() }))?.upTo ?? -1;
}

export function nextRevision(layout: Layout, journal: Journal): number {
  const tried = allTrials(journal).map(({ revision }) => revision);
  return Math.max(0, revisionNumbers(layout)[0] ?? 0, prunedUpTo(layout), ...tried) + 1;
}

/** The folder appears whole or not at all. */
export function storeRevision(layout: Layout, revision: number, manifest: Buffer, files: Entry[] = []): void {
  ensureFolder(layout.folders.resources, 0o755);
  makeFolderAtomically(layout.revisionFolder(revision), (folder) =>
    writeRevisionFiles(folder, layout, manifest, files),
  );
}

export function writeRevisionFiles(folder: string, layout: Layout, manifest: Buffer, files: Entry[] = []): void {
  for (const { path, mode, contents } of files) {
    if (contents) writeFlushed(join(folder, path), contents, mode);
    else fs.mkdirSync(join(folder, path), { mode: 0o700 });
  }
  for (const { path, mode } of files.filter(({ contents }) => !contents).toReversed()) {
    fs.chmodSync(join(folder, path), mode);
    flush(join(folder, path));
  }
  writeFlushed(join(folder, basename(layout.installedManifest)), manifest, PRIVATE_FILE);
}

/** Renamed first, so that a kill leaves no revision with half its files. */
export function removeRevision(layout: Layout, revision: number): void {
  const hidden = hiddenSibling(join(layout.folders.resources, layout.name), "removed");
  fs.rmSync(hidden, { recursive: true, force: true });
  fs.renameSync(layout.revisionFolder(revision), hidden);
  fs.rmSync(hidden, { recursive: true });
}

/** Removes all but the newest revisions and those in use, and gives their numbers. Call it under the lock. */
export function pruneRevisions(target: DiskTarget, keep: number): number[] {
  const { layout, livePath } = target;
  const { journal, lastKnownGood, fallbackTarget } = target.read();
  const live = validManifest(livePath);
  const monitored = monitoredRevision(layout);
  const undecided = monitored !== undefined || (journal.current && !isAtRest(journal.current.state));
  const inUse = [
    ...[lastKnownGood, monitored, linkedRevision(layout, livePath), live && revisionLabel(live.pod)],
    undecided ? fallbackTarget?.number : undefined,
    ...(journal.current ? revisionsNeededBy(journal.current) : []),
  ];
  const doomed = revisionNumbers(layout)
    .slice(keep)
    .filter((number) => !inUse.includes(number));
  if ((doomed[0] ?? -1) > prunedUpTo(layout)) writeRecord(layout.pruneMark, { upTo: doomed[0] });
  for (const number of doomed) removeRevision(layout, number);
  return doomed.toReversed();
}

function revisionsNeededBy(trial: Trial): (number | undefined)[] {
  const { state, revision } = trial;
  if (isAtRest(state)) return [liveRevision(trial)];
  return [revision, fallbackOf(state)?.to];
}
