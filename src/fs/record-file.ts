import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import * as z from "zod/mini";
import { checked } from "../manifest/shape.ts";
import { ensureFolder, PRIVATE_FILE, writeAtomically } from "./atomic.ts";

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
    return parseRecord(path, { [FIRST_FORMAT]: schema });
  } catch {
    return undefined;
  }
}

export function writeRecord(path: string, record: object, formatVersion = FIRST_FORMAT): void {
  ensureFolder(dirname(path));
  writeAtomically(path, `${JSON.stringify({ formatVersion, ...record }, null, 2)}\n`, PRIVATE_FILE);
}
