import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Folders, guardLayout } from "../fs/layout.ts";
import { isOccupied } from "../fs/lock.ts";
import { manifestNames, readManifest, validManifest } from "../fs/manifests.ts";
import { guardedTargets } from "../guard/records.ts";
import { MANIFEST_NAME } from "../guard/roster.ts";
import { survey } from "./survey.ts";
import { openTarget, targetNames } from "./targets.ts";

const GUARD_NOTICES_MS = 3000;

/** What `wait` answers for when it is given no name: the target that changed last, and all that await a verdict. */
export async function awaitedTargets(folders: Folders): Promise<string[]> {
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
  const views = await Promise.all(targets.map(({ target }) => survey(target, "")));
  const awaited = views.filter(
    ({ pending, phase }, index) => index === 0 || pending || phase === "Trial" || phase === "FallingBack",
  );
  return awaited.map(({ name }) => name);
}

/** A file that has only just come to the folder is not a target yet. */
export async function untilGuardHasLooked(folders: Folders): Promise<void> {
  while (hasNewcomer(folders) && (await isOccupied(guardLayout(folders).own))) await sleep(100);
}

function hasNewcomer(folders: Folders): boolean {
  const guarded = guardedTargets(folders).map(({ record }) => record.file);
  return manifestNames(folders.manifests).some((file) => {
    const manifest = guarded.includes(file) ? undefined : validManifest(join(folders.manifests, file));
    return manifest !== undefined && Math.abs(Date.now() - manifest.changedAt) < GUARD_NOTICES_MS;
  });
}
