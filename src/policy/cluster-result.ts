/** What a cluster check shows. Probes show that a process is up, and these that it is of use. `src/probe/cluster` runs them. */
import type { Cause } from "../manifest/cause.ts";

/** A check that cannot be run has no result. */
export interface ClusterResult {
  check: string;
  /** A digest of those that it was run with, where a person may have replaced them. */
  credentials?: string;
  /** What it shows when it passes, as in "the kubelet can read its Node". */
  shows: string;
  outcome: "passed" | "undecided" | ClusterFailure;
  /** A person may want it to fail, so that is only pointed out. */
  mayBeMeant?: true;
}

export interface ClusterFailure extends Cause {
  /** The flags that can bring it about, without their dashes. */
  flags?: RegExp;
}

/** By their keys, the checks that have passed under a revision that was good. `stopped` is one that has failed since. */
export type ClusterNotes = Record<string, "passes" | "stopped">;

/** With other credentials it is another check, of which nothing is known yet. */
export function keyOf({ check, credentials }: ClusterResult): string {
  return credentials ? `${check} ${credentials}` : check;
}

export function failureIn({ outcome }: ClusterResult): ClusterFailure | undefined {
  return typeof outcome === "string" ? undefined : outcome;
}
