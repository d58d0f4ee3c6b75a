import type { Evidence } from "./evidence.ts";
import type { Facts, Memory, Policy, Step } from "./facts.ts";
import type { Trial } from "./trial.ts";

/** What `decide` is given. */
export interface Turn {
  trial: Trial;
  memory: Memory;
  facts: Facts;
  /** Absent until the logs show a pod that came after the live manifest. */
  evidence?: Evidence;
  policy: Policy;
}

/** What it returns: the record to store, and then the steps to take. */
export interface Decision {
  trial: Trial;
  memory: Memory;
  steps: Step[];
}
