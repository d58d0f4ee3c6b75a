/**
 * The files that a revision's pod started with. Its folder holds `files.json`, and in `files/` a copy of each file
 * that is no secret. A copy is named after its digest and is written first, so the list never names a wrong one.
 */
import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import * as z from "zod/mini";
import { ensureFolder, PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { ownStats, readRange, unlessAbsent } from "../fs/files.ts";
import { readRecord, writeRecord } from "../store/record-file.ts";
import type { TrackedFile } from "./inventory.ts";
import { digestOfBytes, MAX_FILE_BYTES, type Reading } from "./read.ts";

const place = { path: z.string(), realPath: z.string() };
const permissions = { mode: z.number(), uid: z.number(), gid: z.number() };
const entrySchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("copied"), ...place, digest: z.string(), ...permissions }),
  z.object({ kind: z.literal("secret"), ...place, digest: z.string() }),
  z.object({ kind: z.literal("missing"), ...place }),
  // It changed so soon after the pod started that guard cannot tell what the pod read.
  z.object({ kind: z.literal("unknown"), ...place }),
]);
const schema = z.object({ files: z.array(entrySchema) });

export type Entry = z.infer<typeof entrySchema>;
export type CopiedEntry = Extract<Entry, { kind: "copied" }>;

export interface Snapshot {
  /** The revision's. */
  folder: string;
  entries: Entry[];
}

/** Empty for a revision that has none yet. */
export function readSnapshot(folder: string): Snapshot {
  return { folder, entries: readRecord(listIn(folder), schema)?.files ?? [] };
}

export function entryFor({ entries }: Snapshot, path: string): Entry | undefined {
  return entries.find((entry) => entry.path === path);
}

/** A file that cannot be read is not known to differ. */
export function differs(entry: Entry, reading: Reading): boolean {
  return reading.kind !== "unreadable" && (entry.kind === "unknown" || contentsId(entry) !== contentsId(reading));
}

export function contentsId(file: Entry | Reading): string {
  return "digest" in file ? file.digest : file.kind;
}

/** Records the files as they are now, in place of what the snapshot had for them. */
export function record(snapshot: Snapshot, files: TrackedFile[]): Snapshot {
  return withEntries(
    snapshot,
    files.flatMap((file) => entryOf(snapshot.folder, file) ?? []),
  );
}

/** For files that have been saved since the pod started: what the revision before had of them, or else `unknown`. */
export function carryOver(snapshot: Snapshot, files: TrackedFile[], before?: Snapshot): Snapshot {
  const carried = ({ path, reading }: TrackedFile): Entry => {
    const unknown: Entry = { kind: "unknown", path, realPath: reading.realPath };
    const entry = before && entryFor(before, path);
    if (!before || entry?.kind !== "copied") return entry ?? unknown;
    const bytes = readCopy(before.folder, entry);
    if (bytes) writeCopy(snapshot.folder, entry, bytes);
    return bytes ? entry : unknown;
  };
  return withEntries(snapshot, files.map(carried));
}

export function copyPath(folder: string, { path, digest }: { path: string; digest: string }): string {
  return join(folder, "files", `${digest.slice(0, 12)}-${basename(path).slice(-100)}`);
}

/** Nothing if the copy is gone or damaged. */
export function readCopy(folder: string, entry: CopiedEntry): Buffer | undefined {
  const bytes = unlessAbsent(() => readFileSync(copyPath(folder, entry)));
  return bytes && digestOfBytes(bytes) === entry.digest ? bytes : undefined;
}

function withEntries(snapshot: Snapshot, added: Entry[]): Snapshot {
  const { folder } = snapshot;
  if (added.length === 0) return snapshot;
  const entries = [...snapshot.entries.filter(({ path }) => !added.some((entry) => entry.path === path)), ...added];
  writeRecord(listIn(folder), { files: entries });
  return { folder, entries };
}

function entryOf(folder: string, { path, reading, secret }: TrackedFile): Entry | undefined {
  const { realPath } = reading;
  if (reading.kind === "missing") return { kind: "missing", path, realPath };
  if (reading.kind !== "file") return undefined;
  const { digest, mode, uid, gid } = reading;
  if (secret) return { kind: "secret", path, realPath, digest };
  // Only the contents that were searched for secrets may be copied.
  const bytes = readRange(reading.source, 0, MAX_FILE_BYTES);
  if (digestOfBytes(bytes) !== digest) throw new Error(`${path} is being written`);
  const entry: CopiedEntry = { kind: "copied", path, realPath, digest, mode, uid, gid };
  writeCopy(folder, entry, bytes);
  return entry;
}

function writeCopy(folder: string, entry: CopiedEntry, bytes: Buffer): void {
  if (!ownStats(folder)) throw new Error(`${folder} is gone`);
  const copy = copyPath(folder, entry);
  ensureFolder(dirname(copy));
  writeAtomically(copy, bytes, PRIVATE_FILE);
}

function listIn(folder: string): string {
  return join(folder, "files.json");
}
