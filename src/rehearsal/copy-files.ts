/**
 * The files of copies in the manifests folder. The process that runs a copy holds a lock on its file, so a file that
 * nobody holds was left by a kill. A lock on the folder covers the moment between writing a file and locking it.
 */
import { randomBytes } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { PRIVATE_FILE, removeDurably, writeAtomically } from "../fs/atomic.ts";
import { namesIn } from "../fs/files.ts";
import { isOccupied, occupy } from "../fs/lock.ts";
import { validManifest } from "../fs/manifests.ts";
import type { Pod } from "../manifest/pod.ts";

/** With the hidden name that it has while it is written. */
const COPY_FILE = /^\.?startup-monitor-rehearsal-[0-9a-f]{8}\.yaml(\.tmp)?$/;
const LOCK_WAIT_SECONDS = 60;

export function isCopyFile(fileName: string): boolean {
  return COPY_FILE.test(fileName);
}

export function newCopyName(): string {
  return `startup-monitor-rehearsal-${randomBytes(4).toString("hex")}`;
}

/** Removes the copies whose process has died, and gives their files' names. */
export async function removeLeftoverCopies(folder: string): Promise<string[]> {
  if (copyFilesIn(folder).length === 0) return [];
  return withFolderLock(folder, async () => {
    const removed: string[] = [];
    for (const name of copyFilesIn(folder)) {
      if (await isOccupied(join(folder, name))) continue;
      removeDurably(join(folder, name));
      removed.push(name);
    }
    return removed;
  });
}

/** Runs the pod that `plan` gives until `watch` is done. Plans are made one at a time, and see the other copies. */
export async function withCopy<Plan extends { pod: Pod }, Result>(
  folder: string,
  plan: (otherCopies: Pod[]) => Promise<Plan>,
  watch: (plan: Plan) => Promise<Result>,
): Promise<Result> {
  let path: string | undefined;
  let release: (() => void) | undefined;
  const remove = (): void => {
    if (path) rmSync(path, { force: true });
    release?.();
  };
  process.once("exit", remove);
  try {
    const planned = await withFolderLock(folder, async () => {
      const made = await plan(copyFilesIn(folder).flatMap((name) => validManifest(join(folder, name))?.pod ?? []));
      path = join(folder, `${made.pod.metadata.name}.yaml`);
      writeAtomically(path, JSON.stringify(made.pod, null, 2), PRIVATE_FILE);
      release = await occupy(path, LOCK_WAIT_SECONDS);
      return made;
    });
    const result = await watch(planned);
    // The kubelet has killed it, which is no crash.
    if (path && !existsSync(path)) throw new Error(`another program removed ${path}`);
    return result;
  } finally {
    process.off("exit", remove);
    remove();
  }
}

function copyFilesIn(folder: string): string[] {
  return namesIn(folder).filter(isCopyFile);
}

async function withFolderLock<T>(folder: string, act: () => Promise<T>): Promise<T> {
  const release = await occupy(folder, LOCK_WAIT_SECONDS);
  if (!release) throw new Error(`cannot lock ${folder}: it is absent, or another check is stuck`);
  try {
    return await act();
  } finally {
    release();
  }
}
