/**
 * Puts a revision's files back. For each file that differs:
 *
 * 1. Record its present contents in the snapshot of the revision that is being left.
 * 2. Write the good contents beside it, with its owner and mode.
 * 3. Check that nobody has saved it or moved its link since step 1, and rename. This is the commit.
 *
 * After a kill each file is wholly old or wholly new, and running again finishes the rest. The manifest is written
 * last. Its new pod mounts everything afresh, and so sees the rename even of a file that is mounted on its own.
 */
import * as fs from "node:fs";
import { hiddenSibling, PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { messageOf } from "../text.ts";
import type { Inventory, TrackedFile } from "./inventory.ts";
import { digestOfBytes } from "./read.ts";
import { type CopiedEntry, contentsId, differs, type Entry, readCopy, record, type Snapshot } from "./snapshot.ts";

/** A file that is not as a snapshot has it. */
export interface Difference {
  file: TrackedFile;
  entry: Entry;
  /** Why it cannot be restored. */
  obstacle?: string;
}

/** A reason to leave a file alone that only the caller knows. */
export type Veto = (entry: CopiedEntry) => string | undefined;

/** `files` are those of the live manifest, which may no longer name all that the snapshot has. */
export function differencesFrom(good: Snapshot, files: TrackedFile[], inventory: Inventory, veto: Veto): Difference[] {
  return good.entries
    .filter(({ path }) => !inventory.isIgnored(path))
    .flatMap((entry) => {
      const file = files.find(({ path }) => path === entry.path) ?? inventory.fileAt(entry.path);
      if (!differs(entry, file.reading)) return [];
      return [
        { file, entry, obstacle: obstacleTo(good, entry, file, veto) ?? inventory.whyUnwritable(entry.realPath) },
      ];
    });
}

/** Restores what it can, and never throws: a file must not block a manifest's fallback. Returns what failed. */
export function restore(differences: Difference[], good: Snapshot, rejected: Snapshot, inventory: Inventory): string[] {
  const problems: string[] = [];
  let kept = rejected;
  for (const { file, entry, obstacle } of differences) {
    if (obstacle !== undefined || entry.kind !== "copied") continue;
    try {
      kept = keepRejected(kept, file, problems);
      replace(file, entry, readCopy(good.folder, entry), inventory);
    } catch (error) {
      problems.push(`cannot restore ${file.path}: ${messageOf(error)}`);
    }
  }
  return problems;
}

/** Trouble with the resource folder must not block a restore, so what it cannot hold stays beside the file. */
function keepRejected(snapshot: Snapshot, file: TrackedFile, problems: string[]): Snapshot {
  try {
    return record(snapshot, [file]);
  } catch (error) {
    const { reading } = file;
    if (reading.kind !== "file") return snapshot;
    const bytes = fs.readFileSync(reading.source);
    if (digestOfBytes(bytes) !== reading.digest) throw error;
    const beside = hiddenSibling(reading.realPath, `edit-${Date.now()}`);
    writeAtomically(beside, bytes, PRIVATE_FILE);
    problems.push(`cannot store the rejected ${file.path} (${messageOf(error)}); it is in ${beside}`);
    return snapshot;
  }
}

function obstacleTo(good: Snapshot, entry: Entry, { reading, secret }: TrackedFile, veto: Veto): string | undefined {
  if (secret || entry.kind === "secret") return "secrets are never restored";
  if (entry.kind === "missing") return "it did not exist before";
  if (entry.kind === "unknown") return "it had changed before guard first read it";
  if (reading.kind === "special") return "it is no longer a regular file";
  if (reading.realPath !== entry.realPath) return `it now leads to ${reading.realPath}`;
  if (!readCopy(good.folder, entry)) return "its copy is missing or damaged";
  return veto(entry);
}

function replace(file: TrackedFile, entry: CopiedEntry, bytes: Buffer | undefined, inventory: Inventory): void {
  if (!bytes) throw new Error("its copy is missing or damaged");
  const { mode, uid, gid } = file.reading.kind === "file" ? file.reading : entry;
  writeAtomically(entry.realPath, bytes, { mode, owner: { uid, gid } }, () => {
    const written = fs.lstatSync(hiddenSibling(entry.realPath, "tmp"));
    if (written.uid !== uid || written.gid !== gid) throw new Error("keeping its owner needs CAP_CHOWN");
    const latest = inventory.read(file.path);
    if (latest.realPath !== entry.realPath || contentsId(latest) !== contentsId(file.reading)) {
      throw new Error("it has just been saved again");
    }
  });
}
