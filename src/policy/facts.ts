/** What `decide` is given, and what it gives back. */
import type { Cause } from "../manifest/cause.ts";
import type { Rescue } from "../manifest/fallback.ts";
import type { Pod } from "../manifest/pod.ts";
import type { FileEvidence } from "./changed-files.ts";
import type { Instant } from "./deadline.ts";
import type { Answer, KubeletState, Obstacle, PodInstance } from "./evidence.ts";
import type { Journal } from "./journal.ts";
import type { Baseline, Running } from "./running.ts";
import type { Arrival, Trial } from "./states.ts";
import type { Timers } from "./timers.ts";

export interface Revision {
  number: number;
  pod: Pod;
  digest: string;
}

interface LiveManifest {
  /** The revision that it is, or that it is the fallback for. */
  revision: number;
  /** The file's ctime. */
  changedAt: number;
}

interface LivePod extends LiveManifest {
  pod: Pod;
  digest: string;
  /** The same for two manifests of which the kubelet makes the same pod. */
  identity: string;
}

/** `refusal` is why the kubelet will not run it, though it parses. */
export type LiveRevision = LivePod & { kind: "revision"; arrival: Arrival; refusal?: string };
export type LiveFallback = LivePod & {
  kind: "fallback";
  to: number;
  cause: Cause;
  nudges: number;
  rescueStage?: string;
};
export type LiveInvalid = LiveManifest & { kind: "invalid"; problem: string; missing: boolean; arrival?: Arrival };
export type Live = LiveRevision | LiveFallback | LiveInvalid;

export interface Disk {
  journal: Journal;
  /** `foreign` is a manifest that is not this watcher's to judge, or not yet. */
  live: Live | { kind: "foreign"; why: string };
  /** The monitor's own manifest, which an installer writes just before the live one. */
  installation?: { stamp: string; writtenAt: number };
  lastKnownGood?: number;
  /** Absent too while the node is at rest, and nothing needs it. */
  fallbackTarget?: Revision;
  /** What an edit replaced, where the target can put that back exactly. */
  beforeEdit?: Revision;
  /** The stored manifests of the live revision, and of those that led up to it. */
  revisions: Revision[];
  /** Another file that defines the same pod, and that the kubelet prefers. */
  shadow?: string;
  /** Differs whenever someone has written the manifest or the record. */
  stamp: string;
}

export interface Facts extends Disk {
  live: Live;
  now: Instant;
  /** Absent where neither the runtime nor the kubelet's logs can be read. */
  pods?: PodInstance[];
  baseline?: Baseline;
  running: Running;
  /** Absent where there was no pod to ask. */
  answer?: Answer;
  obstacles: Obstacle[];
  kubelet: KubeletState;
  /** Absent where no files are tracked, or the pod is well. */
  files?: FileEvidence;
  /** The name of a pod that this one needs, and that is down. */
  dependencyDown?: string;
  installerBusy: boolean;
  /** Nobody was judging until now: guard was paused, or the manifest was moved away. */
  interrupted: boolean;
  /** A person's order. */
  rollback?: { to: Revision; force: boolean };
}

export interface Settings {
  timeoutMs: number;
  /** By default it depends on the program. */
  minReadyMs?: number;
  imagePullTimeoutMs?: number;
  earlyFallback: boolean;
  onFailure: "fallback" | "report";
  /** Whether a fallback may be rewritten to hurry the kubelet. */
  nudge: boolean;
  /** What to do at the timeout while the previous pod still serves. To undo the change would cost an outage. */
  whenKubeletIgnores: "wait" | "fail";
}

export type Step =
  | { kind: "keep-logs"; pod: Pod; uid: string; trial: number }
  | { kind: "restore-files"; revision: number; to: number }
  | { kind: "swap"; revision: number; to: number; cause: Cause; exact?: boolean }
  | { kind: "mark-good"; revision: number }
  /** A count of 0 takes the mark off again. */
  | { kind: "nudge"; count: number }
  | { kind: "rescue"; revision: number; to: number; cause: Cause; failedPod: string; rescue: Rescue };

/** What is remembered between turns, and may be forgotten: losing it costs only time. */
export interface Memory {
  /** When each condition began to hold, on the monotonic clock. */
  since: Record<string, number>;
  /** For each container, the starts that are not its fault. */
  excusedStarts: Record<string, number>;
}

export const NO_MEMORY: Memory = { since: {}, excusedStarts: {} };

/** What the parts of the policy pass each other during one turn. */
export interface Turn {
  facts: Facts;
  settings: Settings;
  timers: Timers;
  excusedStarts: Memory["excusedStarts"];
}

/** The record to store, and then the steps to take. */
export interface Decision {
  journal: Journal;
  steps: Step[];
  memory: Memory;
  /** States that began and ended within this turn. Listeners hear of them too. */
  passed: Trial[];
  /** Why a rollback was not begun. */
  refusal?: string;
}

export function storedPod({ revisions }: Pick<Disk, "revisions">, revision: number | undefined): Pod | undefined {
  return revisions.find(({ number }) => number === revision)?.pod;
}
