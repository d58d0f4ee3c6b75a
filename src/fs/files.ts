import * as fs from "node:fs";

const ABSENT = ["ENOENT", "ENOTDIR", "ELOOP"];

export function errorCode(error: unknown): string {
  return (error as NodeJS.ErrnoException | undefined)?.code ?? "";
}

/** Runs a read whose file may not be there. Any other failure is still an error. */
export function unlessAbsent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (ABSENT.includes(errorCode(error))) return undefined;
    throw error;
  }
}

export function namesIn(folder: string): string[] {
  return unlessAbsent(() => fs.readdirSync(folder)) ?? [];
}

/** Differs after any write, rename or re-creation. */
export function stampOf(stats: fs.Stats | undefined): string | undefined {
  return stats && `${stats.ino}:${stats.ctimeMs}`;
}

/** For a symlink, those of the link itself. */
export function ownStats(path: string): fs.Stats | undefined {
  return unlessAbsent(() => fs.lstatSync(path, { throwIfNoEntry: false }));
}

/** Even for root. A file system that has no limit reports a total of zero. */
export function isFull(folder: string): boolean {
  const { blocks, bfree, bavail, files, ffree } = fs.statfsSync(folder);
  // ext4 counts as free a reserve that not even root may use: 2% of the disk, and at most 4096 blocks.
  const hasNoBlocks = blocks > 0 && bavail === 0 && bfree <= Math.min(blocks / 50, 4096);
  return hasNoBlocks || (files > 0 && ffree === 0);
}

export function readRange(path: string, position: number, length: number): Buffer {
  const fd = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  try {
    const buffer = Buffer.allocUnsafe(length);
    return buffer.subarray(0, fs.readSync(fd, buffer, 0, length, position));
  } finally {
    fs.closeSync(fd);
  }
}

/** Two writes within one tick of the kernel's coarse clock can leave a file's times the same. */
const CLOCK_TICK_MS = 25;
/** A cached file that has not been asked for in one such period is dropped in the next. */
const CACHE_PERIOD_MS = 20_000;

/** Wraps a parser of files, so that a file that is read every second is parsed only when it changes. */
export function cachedByStamp<T>(
  load: (path: string, stats: fs.Stats) => T,
  maxAgeMs = Number.POSITIVE_INFINITY,
): (path: string, stats: fs.Stats) => T {
  let recent = new Map<string, { stamp: string; loadedAt: number; value: T }>();
  let earlier = recent;
  let periodBegan = performance.now();
  return (path, stats) => {
    const now = performance.now();
    if (now - periodBegan > CACHE_PERIOD_MS) [earlier, recent, periodBegan] = [recent, new Map(), now];
    const stamp = `${stampOf(stats)}:${stats.size}`;
    const cached = recent.get(path) ?? earlier.get(path);
    const isFresh = cached?.stamp === stamp && now - cached.loadedAt < maxAgeMs;
    const isSettled = isFresh || Math.abs(Date.now() - stats.ctimeMs) > CLOCK_TICK_MS;
    const entry = isFresh ? cached : { stamp, loadedAt: now, value: load(path, stats) };
    if (isSettled) recent.set(path, entry);
    return entry.value;
  };
}

/** The time now, for a name that sorts by it. */
export function timeForFileName(): string {
  return new Date().toISOString().replaceAll(":", "");
}
