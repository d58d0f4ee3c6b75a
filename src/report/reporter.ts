import type { Transition } from "../monitor/interfaces.ts";
import type { FileStatus } from "../tracked/file-status.ts";
import type { Finding } from "../tracked/finding.ts";

/** A target's latest transition, and what is known of its files. */
export interface Report extends Transition {
  files?: FileStatus;
  /** Makes it news of a file, and not of a transition. */
  finding?: Finding;
}

/** What the hook and the notify URL are sent. A finding is one more field, so that every message has a status. */
export function payloadOf({ status, finding }: Report): string {
  return JSON.stringify({ ...status, finding });
}

/** One place that hears of transitions. It delivers once, and throws if that failed; retries are not its business. */
export interface Reporter {
  name: string;
  /** After an outage: every transition and finding in order, or only the state that holds now. */
  wants: "each" | "latest";
  /** Delivers the same state again after so long, for what can drift or must show a sign of life. */
  repeatMs?(transition: Transition): number | undefined;
  deliver(report: Report): Promise<void>;
  /** For one that would otherwise go on telling of a pod that has gone. */
  forget?(name: string): void;
}

/** A failure that trying again would not fix. */
export class Undeliverable extends Error {}

export interface ObjectName {
  namespace: string;
  name: string;
}
