import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isOccupied } from "../fs/lock.ts";
import { manifestNames, validManifest } from "../fs/manifests.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { guardedTargets } from "../guard/records.ts";
import { isCopyFile } from "../rehearsal/copy-files.ts";
import { type Folders, guardLayout } from "../store/layout.ts";
import { viewOf } from "./view.ts";

const GUARD_NOTICES_MS = 3000;

/** A file that has only just come to the folder is not a target yet, nor is any just after guard has started. */
export async function untilGuardHasLooked(folders: Folders): Promise<void> {
  while ((await isGuardBehind(folders)) && (await isOccupied(guardLayout(folders).own))) await sleep(100);
}

async function isGuardBehind(folders: Folders): Promise<boolean> {
  const isRecent = (time: number | undefined): boolean => Math.abs(Date.now() - (time ?? 0)) < GUARD_NOTICES_MS;
  // Guard touches its folder as it starts.
  const isStarting = isRecent(statSync(guardLayout(folders).own, { throwIfNoEntry: false })?.mtimeMs);
  const targets = guardedTargets(folders);
  const hasNewcomer = manifestNames(folders.manifests).some((file) => {
    const isGuarded = isCopyFile(file) || targets.some(({ record }) => record.file === file);
    const manifest = isGuarded ? undefined : validManifest(join(folders.manifests, file));
    return manifest !== undefined && (isStarting || isRecent(manifest.changedAt));
  });
  if (hasNewcomer || !isStarting) return hasNewcomer;
  const views = await Promise.all(
    targets.map(({ layout, record }) => viewOf(new GuardedTarget(layout, record, { warn: () => {} }), "")),
  );
  // Guard claims a manifest at once, and begins its trial only when the file has been left alone for a moment.
  return views.some(
    ({ watcher, phase, pending }) => watcher === "none" || (watcher === "running" && phase === "Untried" && pending),
  );
}
