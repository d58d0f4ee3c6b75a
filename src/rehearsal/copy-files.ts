/**
 * The files of copies in the manifests folder, for a rehearsal or a surge. The process that runs a copy holds a lock on
 * its file, so a file that nobody holds was left by a kill. A lock on the folder covers the moment between writing a
 * file and locking it.
 */
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { PRIVATE_FILE, removeDurably, writeAtomically } from "../fs/atomic.ts";
import { namesIn } from "../fs/files.ts";
import { isOccupied, occupy, type Release } from "../fs/lock.ts";
import { validManifest } from "../fs/manifests.ts";
import type { Pod } from "../manifest/pod.ts";

/** With the hidden names that it has while it is written, and for its staged files. */
const COPY_FILE = /^\.?startup-monitor-(rehearsal|surge)-[0-9a-f]{8}\.(yaml|yaml\.tmp|files)$/;
const LOCK_WAIT_SECONDS = 60;

export function isCopyFile(fileName: string): boolean {
  return COPY_FILE.test(fileName);
}

export function newCopyName(purpose: "rehearsal" | "surge" = "rehearsal"): string {
  return `startup-monitor-${purpose}-${randomBytes(4).toString("hex")}`;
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
export function withCopy<Plan extends { pod: Pod }, Result>(
  folder: string,
  plan: (otherCopies: Pod[]) => Promise<Plan>,
  watch: (plan: Plan) => Promise<Result>,
): Promise<Result> {
  const path = (planned: Plan): string => join(folder, `${planned.pod.metadata.name}.yaml`);
  const write = async (): Promise<Held<Plan>> => {
    const planned = await plan(copyFilesIn(folder).flatMap((name) => validManifest(join(folder, name))?.pod ?? []));
    writeAtomically(path(planned), JSON.stringify(planned.pod, null, 2), PRIVATE_FILE);
    return { path: path(planned), value: planned };
  };
  return holding(folder, write, watch);
}

/** Lends a copy a folder of files that are not in their place yet. The kubelet does not read its hidden name. */
export function withStagedFolder<Result>(
  folder: string,
  fill: (staged: string) => void,
  use: (staged: string) => Promise<Result>,
): Promise<Result> {
  const path = join(folder, `.${newCopyName()}.files`);
  const make = async (): Promise<Held<string>> => {
    mkdirSync(path, { mode: 0o755 });
    fill(path);
    return { path, value: path };
  };
  return holding(folder, make, use);
}

interface Held<Value> {
  path: string;
  value: Value;
}

async function holding<Value, Result>(
  folder: string,
  make: () => Promise<Held<Value>>,
  use: (value: Value) => Promise<Result>,
): Promise<Result> {
  let held: Held<Value> | undefined;
  let release: Release | undefined;
  const remove = (): void => {
    if (held) rmSync(held.path, { force: true, recursive: true });
    release?.();
  };
  process.once("exit", remove);
  try {
    const { path, value } = await withFolderLock(folder, async () => {
      held = await make();
      release = await occupy(held.path, LOCK_WAIT_SECONDS);
      return held;
    });
    const result = await use(value);
    // Then the kubelet has killed the copy, which is no crash.
    if (!existsSync(path)) throw new Error(`another program removed ${path}`);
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
