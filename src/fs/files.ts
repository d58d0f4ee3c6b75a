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
const CACHED_FILES = 64;

/** Wraps a parser of files, so that a file that is read every second is parsed only when it changes. */
export function cachedByStamp<T>(load: (path: string, stats: fs.Stats) => T): (path: string, stats: fs.Stats) => T {
  const cache = new Map<string, { stamp: string; value: T }>();
  return (path, stats) => {
    const stamp = `${stampOf(stats)}:${stats.size}`;
    const cached = cache.get(path);
    if (cached?.stamp === stamp) return cached.value;
    const settled = Math.abs(Date.now() - stats.ctimeMs) > CLOCK_TICK_MS;
    const value = load(path, stats);
    if (cache.size >= CACHED_FILES) cache.clear();
    if (settled) cache.set(path, { stamp, value });
    return value;
  };
}
