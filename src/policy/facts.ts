/** What `decide` is given, and what it gives back. */
import type { DataSettings } from "../components/data.ts";
import type { Cause } from "../manifest/cause.ts";
import type { Pod } from "../manifest/pod.ts";
import type { FileEvidence } from "./changed-files.ts";
import type { ClusterResult } from "./cluster-result.ts";
import type { Instant, Monotonic } from "./deadline.ts";
import type { Disk, Live } from "./disk.ts";
import type { Answer, KubeletState, Obstacle, PodInstance } from "./evidence.ts";
import type { Baseline, Rescue, TargetRecord } from "./record.ts";
import type { Running } from "./running.ts";
import type { Trial } from "./states.ts";
import type { Since, Timers } from "./timers.ts";

export interface Facts extends Disk {
  live: Live;
  now: Instant;
  monotonic: Monotonic;
  /** Absent where neither the runtime nor the kubelet's logs can be read. */
  pods?: PodInstance[];
  baseline?: Baseline;
  running: Running;
  /** Absent where there was no pod to ask. */
  answer?: Answer;
  /** Absent where the pod does not answer, or nothing checks the cluster. */
  cluster?: ClusterResult[];
  obstacles: Obstacle[];
  kubelet: KubeletState;
  /** Absent where no files are tracked, or the pod is well. */
  files?: FileEvidence;
  /** Whether the new pod of a program that we do not know has written to a host folder. Absent where that is not known. */
  hasWritten?: boolean;
  /** When etcd's data directory got its data, where a verdict may depend on that and the file system tells. */
  dataMadeAt?: number | "never";
  /** The name of a pod that this one needs, and that is down. */
  dependencyDown?: string;
  installerBusy: boolean;
  /** Nobody was judging until now: guard was paused, or the manifest was moved away. */
  interrupted: boolean;
  /** The watcher has looked at the manifest all along since its last turn, so it has seen each save. */
  sawEverySave: boolean;
  /** The data settings of those saves that were replaced before they had a turn. Any of them may have run. */
  passedOver: DataSettings[];
  /** A person's request. */
  rollback?: { to: number; force: boolean; withFiles?: boolean };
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

/** A manifest to write: a fallback, or a revision as it was saved. */
export type Wanted =
  { kind: "swap"; revision: number; to: number; cause: Cause } | { kind: "write"; revision: number; nudges?: number };

export type Step =
  | Wanted
  | { kind: "keep-logs"; pod: Pod; uid: string; trial: number }
  | { kind: "restore-files"; revision: number; to: number; rejectedFiles: Record<string, string> }
  | { kind: "put-back"; wanted: Wanted }
  | { kind: "remove" }
  | { kind: "begin-restart" }
  | { kind: "mark-good"; revision: number }
  /** A count of 0 takes the mark off again. */
  | { kind: "nudge"; count: number }
  | { kind: "rescue"; wanted: Wanted; rescue: Rescue };

/** What is remembered between turns, and may be forgotten: losing it costs only time. */
export interface Memory {
  since: Since;
  /** For each container, its latest start and when that was on the monotonic clock. */
  starts: Record<string, { restart: number; since: number }>;
  /** For each container, the starts that are not its fault. */
  excusedStarts: Record<string, number>;
}

export const NO_MEMORY: Memory = { since: {}, starts: {}, excusedStarts: {} };

/** What the parts of the policy pass each other during one turn. `starts` are those of the turn before. */
export interface Turn extends Omit<Memory, "since"> {
  facts: Facts;
  settings: Settings;
  timers: Timers;
}

/** A record that has a trial. */
export type Judging = TargetRecord & { current: Trial };

/** The record to store, and then the steps to take. */
export interface Move {
  record: Judging;
  steps?: Step[];
  /** Why a rollback was not begun. */
  refusal?: string;
}

export interface Decision extends Move {
  steps: Step[];
  memory: Memory;
  /** States that began and ended within this turn. Listeners hear of them too. */
  passed: Trial[];
  /** The record with what this turn has seen, and nothing that it has decided. */
  observed?: Judging;
}
