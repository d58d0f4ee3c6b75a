/** Forgets a pod that was removed for good. A running guard would write its records again, so it is asked to. */
import { existsSync, renameSync } from "node:fs";
import { basename, join } from "node:path";
import { removeDurably } from "../fs/atomic.ts";
import { ownStats, unlessAbsent } from "../fs/files.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import type { Layout } from "../store/layout.ts";
import { writeRecord } from "../store/record-file.ts";
import { archiveRevisions } from "./cluster.ts";

export const FORGOTTEN = "forgotten";

export function hasManifest({ livePath, layout }: DiskTarget): boolean {
  return [livePath, layout.monitorManifest].some((path) => ownStats(path) !== undefined);
}

export function askToForget({ forgetRequest }: Layout): void {
  writeRecord(forgetRequest, {});
}

export function isAskedToForget({ forgetRequest }: Layout): boolean {
  return existsSync(forgetRequest);
}

/** Call it under the lock. Nothing is deleted, since the manifest may only have been moved away. Gives whether it did. */
export function forgetUnlessBack(target: DiskTarget): boolean {
  const { layout } = target;
  if (hasManifest(target)) {
    removeDurably(layout.forgetRequest);
    return false;
  }
  const archive = archiveRevisions(layout, FORGOTTEN);
  removeDurably(layout.spareGuardRecord);
  if (existsSync(layout.spare)) renameSync(layout.spare, `${layout.spare}.${basename(archive)}`);
  unlessAbsent(() => renameSync(layout.own, join(archive, basename(layout.own))));
  return true;
}
