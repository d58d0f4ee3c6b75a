import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { RealNode } from "../test/node/support/real-node.js";

export interface Change {
  ready: boolean;
  at: number;
}

/** A list that grows with each change in the API server's readiness, for as long as the node lives. */
export function watchApi(node: RealNode): Change[] {
  const watcher = fileURLToPath(new URL("watch-api.ts", import.meta.url));
  const [program, ...args] = node.inside([process.execPath, "--import", import.meta.resolve("tsx"), watcher]);
  const changes: Change[] = [];
  createInterface(spawn(program, args).stdout).on("line", (line) => changes.push(JSON.parse(line)));
  return changes;
}

/** From the first failed check to the last recovery. */
export function outageSeconds(changes: Change[]): number {
  return ((changes.at(-1)?.at ?? 0) - (changes[0]?.at ?? 0)) / 1000;
}
