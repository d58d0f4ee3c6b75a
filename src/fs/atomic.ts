/**
 * After a kill or a power cut at any instant, a path written here holds its old contents or its new ones:
 *
 * 1. Make the new file beside it, under a name with a leading dot, which the kubelet does not read.
 * 2. Flush that file, so that no name can reach the disk before its contents.
 * 3. Rename it over the path. This is the commit.
 * 4. Flush the folder, so that the rename lasts.
 *
 * Writers of one path hold a lock, so the temporary name is fixed, and the next write clears what a kill left.
 */
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode } from "./files.ts";

export const PRIVATE_FILE = 0o600;

export interface Permissions {
  mode: number;
  owner?: Owner;
}

export interface Owner {
  uid: number;
  gid: number;
}

/** Unless an owner is given, the file keeps the one that it has. A number is a mode alone. */
export function writeAtomically(
  path: string,
  contents: Buffer | string,
  permissions: Permissions | number,
  beforeCommit?: () => void,
): void {
  const { mode, owner = ownerOf(path) } = typeof permissions === "number" ? { mode: permissions } : permissions;
  commit(path, (temporary) => {
    writeFlushed(temporary, contents, mode, owner);
    beforeCommit?.();
  });
}

export function linkAtomically(path: string, destination: string): void {
  commit(path, (temporary) => fs.symlinkSync(destination, temporary));
}

/** `fill` makes the folder's contents, and flushes them. The path must not exist. */
export function makeFolderAtomically(path: string, fill: (folder: string) => void): void {
  commit(path, (temporary) => {
    fs.mkdirSync(temporary, { mode: 0o755 });
    fill(temporary);
    flush(temporary);
  });
}

export function removeDurably(path: string): void {
  if (!fs.lstatSync(path, { throwIfNoEntry: false })) return;
  fs.rmSync(path, { recursive: true });
  flush(dirname(path));
}

/** Makes a folder, for root alone, whose own name will survive a power cut. */
export function ensureFolder(path: string, mode = 0o700): void {
  if (fs.statSync(path, { throwIfNoEntry: false })?.isDirectory()) return;
  ensureFolder(dirname(path), 0o755);
  try {
    // Node's `recursive` never returns where the parent is a mount of a folder that has been deleted.
    fs.mkdirSync(path, { mode });
  } catch (error) {
    if (errorCode(error) !== "EEXIST" || !fs.statSync(path).isDirectory()) throw error;
  }
  flush(dirname(path));
}

export function writeFlushed(path: string, contents: Buffer | string, mode: number, owner?: Owner): void {
  const fd = fs.openSync(path, "wx", PRIVATE_FILE);
  try {
    fs.writeFileSync(fd, contents);
    fs.fchmodSync(fd, mode);
    // After the mode, which only the owner may set without CAP_FOWNER.
    if (owner) tryToChown(fd, owner);
    fs.fsyncSync(fd);
  } finally {
    fs.closeSync(fd);
  }
}

function ownerOf(path: string): Owner | undefined {
  try {
    return fs.statSync(path);
  } catch {
    return undefined;
  }
}

function tryToChown(fd: number, { uid, gid }: Owner): void {
  try {
    fs.fchownSync(fd, uid, gid);
  } catch {
    // It needs CAP_CHOWN. The kubelet reads a manifest whoever owns it, so the write goes on.
  }
}

export function flush(path: string): void {
  const fd = fs.openSync(path, "r");
  try {
    fs.fsyncSync(fd);
  } finally {
    fs.closeSync(fd);
  }
}

export function hiddenSibling(path: string, suffix: string): string {
  return join(dirname(path), `.${basename(path)}.${suffix}`);
}

function commit(path: string, make: (temporary: string) => void): void {
  const temporary = hiddenSibling(path, "tmp");
  const clear = (): void => fs.rmSync(temporary, { force: true, recursive: true });
  clear();
  try {
    make(temporary);
    fs.renameSync(temporary, path);
  } catch (error) {
    clear();
    throw error;
  }
  flush(dirname(path));
}
