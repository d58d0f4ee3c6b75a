import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import * as z from "zod/mini";
import { checked } from "../manifest/shape.ts";
import { ensureFolder, PRIVATE_FILE, writeAtomically } from "./atomic.ts";

const FORMAT_VERSION = 1;
const versioned = z.object({ formatVersion: z.literal(FORMAT_VERSION, "is not one that this release knows") });

/** Reads one of the product's own JSON files, and throws if it is absent, corrupt or of a newer format. */
export function parseRecord<T>(path: string, schema: z.ZodMiniType<T>): T {
  const value: unknown = JSON.parse(readFileSync(path, "utf8"));
  checked(versioned, value);
  return checked(schema, value);
}

/** For records whose loss costs little. */
export function readRecord<T>(path: string, schema: z.ZodMiniType<T>): T | undefined {
  try {
    return parseRecord(path, schema);
  } catch {
    return undefined;
  }
}

export function writeRecord(path: string, record: object): void {
  ensureFolder(dirname(path));
  writeAtomically(path, `${JSON.stringify({ formatVersion: FORMAT_VERSION, ...record }, null, 2)}\n`, PRIVATE_FILE);
}
