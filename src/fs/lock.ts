/**
 * flock(2), which OpenShift's installer takes too. Node has no call for it, so util-linux's `flock` locks a descriptor
 * that it inherits. The lock belongs to the open file, and lasts until we close it or die.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode, unlessAbsent } from "./files.ts";

const BUSY_EXIT_CODE = 75;

export type Release = () => void;

/** Gives nothing if another process still holds the lock after `waitSeconds`. */
export async function acquire(path: string, waitSeconds: number): Promise<Release | undefined> {
  mkdirSync(dirname(path), { recursive: true });
  return lockOrClose(openSync(path, constants.O_RDONLY | constants.O_CREAT, 0o600), "--exclusive", waitSeconds);
}

/** Runs a command's writes under the installer lock. */
export async function withLock<T>(path: string, write: () => T | Promise<T>): Promise<T> {
  const waitSeconds = 120;
  const release = await acquire(path, waitSeconds);
  if (!release) throw new Error(`another process has held ${path} for ${waitSeconds} s: let it finish, or end it`);
  try {
    return await write();
  } finally {
    release();
  }
}

/** Shows that a watcher runs. Unlike a process id, a lock is seen from any container and cannot go stale. */
export async function occupy(folder: string, waitSeconds: number): Promise<Release | undefined> {
  const fd = unlessAbsent(() => openSync(folder, "r"));
  return fd === undefined ? undefined : lockOrClose(fd, "--exclusive", waitSeconds);
}

export async function isOccupied(folder: string): Promise<boolean> {
  const fd = unlessAbsent(() => openSync(folder, "r"));
  if (fd === undefined) return false;
  const release = await lockOrClose(fd, "--shared", 0);
  release?.();
  return !release;
}

async function lockOrClose(fd: number, mode: string, waitSeconds: number): Promise<Release | undefined> {
  let locked = false;
  try {
    const flags = [mode, "--timeout", String(waitSeconds), "--conflict-exit-code", String(BUSY_EXIT_CODE), "3"];
    const [code] = await once(spawn("flock", flags, { stdio: ["ignore", "ignore", "ignore", fd] }), "exit");
    if (code !== 0 && code !== BUSY_EXIT_CODE) throw new Error(`flock failed with exit code ${code}`);
    locked = code === 0;
    return locked ? () => closeSync(fd) : undefined;
  } catch (error) {
    throw errorCode(error) === "ENOENT" ? new Error("the program flock is not on PATH: install util-linux") : error;
  } finally {
    if (!locked) closeSync(fd);
  }
}
