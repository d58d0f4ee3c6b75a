import { rmSync } from "node:fs";
import { join } from "node:path";
import { ensureFolder, PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { namesIn } from "../fs/files.ts";
import type { Layout } from "./layout.ts";

const TRIALS_KEPT = 5;

/** File name to the ends of that log. */
export type LogExcerpts = Map<string, string>;

export function keptLogsFolder(layout: Layout, trial: number): string {
  return join(layout.keptLogs, `trial-${trial}`);
}

/** The kubelet deletes a failed pod's logs with the pod. They may hold secrets, so the copy is for root alone. */
export function keepLogs(layout: Layout, trial: number, excerpts: LogExcerpts): void {
  if (excerpts.size === 0) return;
  const folder = keptLogsFolder(layout, trial);
  const trialOf = (name: string): number => Number(name.replace("trial-", ""));
  const others = namesIn(layout.keptLogs).toSorted((a, b) => trialOf(b) - trialOf(a));
  for (const old of others.slice(TRIALS_KEPT - 1)) rmSync(join(layout.keptLogs, old), { recursive: true });
  for (const path of [layout.own, layout.keptLogs, folder]) ensureFolder(path);
  for (const [name, text] of excerpts) writeAtomically(join(folder, name), text, PRIVATE_FILE);
}
