import { flagsOf } from "./command-line.ts";
import type { Pod } from "./pod.ts";

/** The flags that were added, removed or given another value, with their dashes. A value may be a secret. */
export function changedFlags(before: Pod, after: Pod): string[] {
  const [old, current] = [before, after].map(({ spec }) => new Map(spec.containers.flatMap((c) => [...flagsOf(c)])));
  const names = new Set([...(old?.keys() ?? []), ...(current?.keys() ?? [])]);
  return [...names].filter((name) => old?.get(name) !== current?.get(name)).map((name) => `--${name}`);
}
