import type { Cause } from "../manifest/cause.ts";
import type { Pod } from "../manifest/pod.ts";
import type { Answer, PodInstance } from "../policy/evidence.ts";
import type { Instant } from "./deadline.ts";
import type { Journal } from "./journal.ts";
import type { Rescue } from "./trial.ts";

export interface Revision {
  number: number;
  pod: Pod;
  digest: string;
}

/** The live manifest, as it bears on one revision. `changedAt` is its ctime. */
export type Live =
  | { kind: "trial"; revision: number; changedAt: number; pod: Pod; digest: string }
  | { kind: "invalid"; revision: number; changedAt: number; problem: string; missing: boolean }
  | LiveFallback
  | { kind: "foreign"; why: string };

export interface LiveFallback {
  kind: "fallback";
  revision: number;
  changedAt: number;
  pod: Pod;
  to: number;
  cause: Cause;
  /** How often it was rewritten to hurry the kubelet. */
  nudges: number;
  rescueStage?: string;
}

export type OwnLive = Exclude<Live, { kind: "foreign" }>;

export interface Disk {
  journal: Journal;
  live: Live;
  installation?: string;
  /** When the monitor's own manifest was written, which is just before the live one. */
  installedAt?: number;
  lastKnownGood?: number;
  /** Where a fallback would go. */
  wayBack?: Revision;
  /** The stored manifest of the revision that is judged. */
  judged?: Pod;
  /** Another file that defines the same pod, and that the kubelet prefers. */
  shadow?: string;
  /** When a file last came to the manifests folder, or left it. */
  folderChangedAt: number;
  /** Differs whenever someone has written the manifest or the record. */
  stamp: string;
}

export interface Facts extends Disk {
  now: Instant;
  live: OwnLive;
  /** Absent where the kubelet's log folder cannot be read. */
  logs?: PodInstance[];
  answer?: Answer;
  installerBusy: boolean;
  /** Something else explains an unhealthy pod for now, so its clock waits. */
  held: boolean;
}

export interface Policy {
  name: string;
  timeoutMs: number;
  minReadyMs: number;
  earlyFallback: boolean;
  onFailure: "fallback" | "report";
  /** How a fallback may be rewritten to hurry the kubelet: in place, as a new pod each time, or not at all. */
  nudge: "pinned" | "unpinned" | "never";
  /** Goes on watching after a verdict. */
  resident: boolean;
}

export type Step =
  | { kind: "keep-logs"; pod: Pod; uid: string; trial: number }
  | { kind: "swap"; revision: number; to: number; cause: Cause }
  | { kind: "mark-good"; revision: number }
  /** A count of 0 takes the mark off again. */
  | { kind: "nudge"; count: number }
  | { kind: "rescue"; revision: number; to: number; cause: Cause; failedPod: string; rescue: Rescue };

/** What is remembered between turns, and may be forgotten: losing it costs only time. */
export interface Memory {
  streak?: { since: number; instance: string };
  /** When the healthy answers began, whoever gave them. */
  answeringSince?: number;
  invalidSince?: number;
  shadowedSince?: number;
  unhealthySince?: number;
  /** When this process first saw the live manifest in its present role. */
  watchingSince?: number;
  nudgedAt?: number;
  servedAt?: number;
  stageSince?: number;
}
