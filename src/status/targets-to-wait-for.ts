import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isOccupied } from "../fs/lock.ts";
import { manifestNames, readManifest, validManifest } from "../fs/manifests.ts";
import { MANIFEST_NAME } from "../guard/discovery.ts";
import { guardedTargets, isBeingGuarded } from "../guard/records.ts";
import { isCopyFile } from "../rehearsal/copy-files.ts";
import { type Folders, guardLayout } from "../store/layout.ts";
import { openTarget, targetNames } from "./targets.ts";
import { viewOf } from "./view.ts";

const GUARD_NOTICES_MS = 3000;

/** What `wait` answers for when it is given no name: the target that changed last, and all that await a verdict. */
export async function targetsToWaitFor(folders: Folders): Promise<string[]> {
  const targets = targetNames(folders)
    .map((name) => openTarget(folders, name, { warn: () => {} }))
    .map((target) => {
      const files = [target.livePath, target.layout.monitorManifest].map(readManifest);
      return { target, at: Math.max(0, ...files.flatMap((file) => (file.kind === "missing" ? [] : file.changedAt))) };
    })
    .toSorted((a, b) => b.at - a.at);
  // A new file that does not parse never becomes a target, and no other's verdict answers for it.
  const isBrokenAndLatest = (name: string): boolean => {
    const file = readManifest(join(folders.manifests, name));
    return (
      file.kind === "invalid" &&
      MANIFEST_NAME.test(name) &&
      file.changedAt > (targets[0]?.at ?? 0) &&
      !targets.some(({ target }) => target.livePath === file.path)
    );
  };
  if (manifestNames(folders.manifests).some(isBrokenAndLatest)) return [];
  const views = await Promise.all(targets.map(({ target }) => viewOf(target, "")));
  const awaited = views.filter(
    ({ pending, phase }, index) => index === 0 || pending || phase === "Trial" || phase === "FallingBack",
  );
  return awaited.map(({ name }) => name);
}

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
  return (await Promise.all(targets.map(({ layout }) => isBeingGuarded(layout)))).includes(false);
}
