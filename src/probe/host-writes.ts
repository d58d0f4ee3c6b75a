/** Whether a program that we do not know has touched its data, by the times of its files. */
import { lstatSync, opendirSync, type Stats, statSync } from "node:fs";
import { basename, join } from "node:path";
import { isThrowawayFile } from "../components/other-program.ts";
import type { HostFiles } from "../fs/host-files.ts";

/** The walk holds up the loop. */
const MAX_ENTRIES = 20_000;
const THROWAWAY_FOLDER = /^(logs?|run|tmp)$/;
/** A new file and its folder get their times from two readings of the kernel's coarse clock. */
const TICK_MS = 10;

interface Walk {
  since: number;
  entriesLeft: number;
}

/** Logs, pid files, lock files and sockets do not count. Undefined where not all of it can be seen. */
export function hasWrittenSince(folders: string[], since: number, host: HostFiles): boolean | undefined {
  const walk = { since, entriesLeft: MAX_ENTRIES };
  const answers = folders.map((folder) => isVolumeWritten(host.locate(folder), walk));
  if (answers.includes(true)) return true;
  return answers.includes(undefined) ? undefined : false;
}

function isVolumeWritten(path: string | undefined, walk: Walk): boolean | undefined {
  if (path === undefined) return undefined;
  try {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats !== undefined && isWritten(path, stats, walk);
  } catch {
    return undefined;
  }
}

function isWritten(path: string, stats: Stats, walk: Walk): boolean {
  if (!stats.isDirectory()) return !isThrowaway(basename(path), stats) && hasChanged(stats, walk);
  // A folder's time also moves when a log is made in it. If that was not its last change, data may have been removed.
  let isExplained = !hasChanged(stats, walk) || stats.birthtimeMs >= walk.since;
  for (const name of namesIn(path, walk)) {
    const entry = lstatSync(join(path, name));
    const throwaway = isThrowaway(name, entry);
    if (!throwaway && entry.birthtimeMs >= walk.since) return true;
    if (isWritten(join(path, name), entry, walk)) return true;
    isExplained ||= throwaway && Math.abs(entry.birthtimeMs - stats.ctimeMs) <= TICK_MS;
  }
  return !isExplained;
}

function* namesIn(path: string, walk: Walk): Generator<string> {
  const folder = opendirSync(path);
  try {
    for (let entry = folder.readSync(); entry; entry = folder.readSync()) {
      if (--walk.entriesLeft < 0) throw new Error("too many files");
      yield entry.name;
    }
  } finally {
    folder.closeSync();
  }
}

function isThrowaway(name: string, stats: Stats): boolean {
  if (stats.isDirectory()) return THROWAWAY_FOLDER.test(name);
  return stats.isFile() || stats.isSymbolicLink() ? isThrowawayFile(name) : true;
}

function hasChanged({ ctimeMs, mtimeMs }: Stats, { since }: Walk): boolean {
  // Some file systems keep only whole seconds.
  const from = ctimeMs % 1000 === 0 ? Math.floor(since / 1000) * 1000 : since;
  return Math.max(ctimeMs, mtimeMs) >= from;
}

/** Where a file system keeps no time of birth, Node gives 0. */
export function madeAt(folder: string, host: HostFiles): number | "never" | undefined {
  const path = host.locate(folder);
  if (path === undefined) return undefined;
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats ? stats.birthtimeMs || undefined : "never";
  } catch {
    return undefined;
  }
}
