/**
 * flock(2), which OpenShift's installer takes too. Node has no call for it, so the program `flock` locks a descriptor
 * that it inherits. The lock belongs to the open file, and lasts until we close it or die.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, openSync } from "node:fs";
import { dirname } from "node:path";
import { plainText } from "../text.ts";
import { ensureFolder } from "./atomic.ts";
import { errorCode, unlessAbsent } from "./files.ts";

// The flags that util-linux and BusyBox have in common.
const [EXCLUSIVE, SHARED, NO_WAIT] = ["-x", "-s", "-n"];

export type Release = () => void;

/** Gives nothing if another process still holds the lock after `waitSeconds`. */
export async function acquire(path: string, waitSeconds: number): Promise<Release | undefined> {
  ensureFolder(dirname(path), 0o755);
  return lockOrClose(openSync(path, constants.O_RDONLY | constants.O_CREAT, 0o600), EXCLUSIVE, waitSeconds);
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
  return fd === undefined ? undefined : lockOrClose(fd, EXCLUSIVE, waitSeconds);
}

export async function isOccupied(folder: string): Promise<boolean> {
  const fd = unlessAbsent(() => openSync(folder, "r"));
  if (fd === undefined) return false;
  const release = await lockOrClose(fd, SHARED, 0);
  release?.();
  return !release;
}

async function lockOrClose(fd: number, mode: string, waitSeconds: number): Promise<Release | undefined> {
  let locked = false;
  try {
    // The first try has no time limit, so that a slow machine is not taken for a lock that is held.
    locked = (await flock(fd, [mode, NO_WAIT])) || (waitSeconds > 0 && (await flock(fd, [mode], waitSeconds * 1000)));
    return locked ? () => closeSync(fd) : undefined;
  } catch (error) {
    throw errorCode(error) === "ENOENT" ? new Error("the program flock is not on PATH: install util-linux") : error;
  } finally {
    if (!locked) closeSync(fd);
  }
}

/** BusyBox's has no flag for a timeout, and ends with 1 on any failure. Only a lock that is held makes it do so silently. */
async function flock(fd: number, flags: string[], timeout?: number): Promise<boolean> {
  const child = spawn("flock", [...flags, "3"], { stdio: ["ignore", "ignore", "pipe", fd] });
  const timer = timeout === undefined ? undefined : setTimeout(() => child.kill("SIGKILL"), timeout);
  let complaint = "";
  child.stderr?.on("data", (chunk) => {
    complaint += chunk;
  });
  const [code, signal] = await once(child, "close").finally(() => clearTimeout(timer));
  if (code === 0 || child.killed || (code === 1 && !complaint)) return code === 0;
  throw new Error(`flock ended with ${signal ?? `exit code ${code}`}: ${plainText(complaint)}`);
}
