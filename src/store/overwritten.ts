import { rmSync } from "node:fs";
import { join } from "node:path";
import { ensureFolder, PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { namesIn, timeForFileName } from "../fs/files.ts";
import type { Layout } from "./layout.ts";

const FILES_KEPT = 20;

/** Keeps a hand edit that a write has displaced and that no revision holds. Gives its path. */
export function keepOverwritten({ own, overwritten }: Layout, bytes: Buffer): string {
  const path = join(overwritten, `${timeForFileName()}.yaml`);
  for (const folder of [own, overwritten]) ensureFolder(folder);
  writeAtomically(path, bytes, PRIVATE_FILE);
  for (const old of namesIn(overwritten).toSorted().slice(0, -FILES_KEPT)) rmSync(join(overwritten, old));
  return path;
}
