import { existsSync, readFileSync, rmdirSync } from "node:fs";
import { dirname } from "node:path";
import * as z from "zod/mini";
import { ensureFolder, PRIVATE_FILE, removeDurably, writeAtomically } from "../fs/atomic.ts";
import { namesIn, unlessAbsent } from "../fs/files.ts";
import { checked } from "../manifest/shape.ts";

/** Each kind of record keeps its version until its own shape changes. */
export const FIRST_FORMAT = 1;

/** Reads one of the product's own JSON files, and throws if it is absent, corrupt or of a newer format. */
export function parseRecord<T>(path: string, formats: Record<number, z.ZodMiniType<T>>): T {
  const value: unknown = JSON.parse(readFileSync(path, "utf8"));
  const schema = formats[checked(z.object({ formatVersion: z.number() }), value).formatVersion];
  if (!schema) throw new Error("formatVersion is not one that this release knows");
  return checked(schema, value);
}

/** For records whose loss costs little. */
export function readRecord<T>(path: string, schema: z.ZodMiniType<T>): T | undefined {
  try {
    // Guard looks for some of these every second, and to ask is cheaper than to catch an error.
    return existsSync(path) ? parseRecord(path, { [FIRST_FORMAT]: schema }) : undefined;
  } catch {
    return undefined;
  }
}

export function writeRecord(path: string, record: object, formatVersion = FIRST_FORMAT): void {
  ensureFolder(dirname(path));
  writeAtomically(path, textOf(record, formatVersion), PRIVATE_FILE);
}

/** Throws if `path` cannot be written. The record is then in `spare`, so that `status` and `wait` still tell the truth. */
export function writeRecordOrSpare(
  path: string,
  spare: string,
  record: object,
  formatVersion = FIRST_FORMAT,
  beforeWrite?: () => void,
): void {
  try {
    beforeWrite?.();
    writeRecord(path, record, formatVersion);
  } catch (error) {
    try {
      const isThere = unlessAbsent(() => readFileSync(spare, "utf8")) === textOf(record, formatVersion);
      if (!isThere) writeRecord(spare, record, formatVersion);
    } catch {
      // The first failure is the one to report.
    }
    throw error;
  }
  removeSpare(spare);
}

/** Its folder goes with the last one. */
export function removeSpare(path: string): void {
  removeDurably(path);
  if (namesIn(dirname(path)).length === 0) unlessAbsent(() => rmdirSync(dirname(path)));
}

function textOf(record: object, formatVersion: number): string {
  return `${JSON.stringify({ formatVersion, ...record }, null, 2)}\n`;
}
