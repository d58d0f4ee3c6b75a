import type { Transition } from "../monitor/ports.ts";

/** One place that hears of transitions. It delivers once, and throws if that failed; retries are not its business. */
export interface Reporter {
  name: string;
  /** After an outage: every transition in order, or only the state that holds now. */
  wants: "each" | "latest";
  /** Delivers the same state again after so long, for what can drift or must show a sign of life. */
  repeatMs?(transition: Transition): number | undefined;
  deliver(transition: Transition): Promise<void>;
}

/** A failure that trying again would not mend. */
export class Undeliverable extends Error {}

export interface ObjectName {
  namespace: string;
  name: string;
}
