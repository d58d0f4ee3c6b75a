/** What the loop needs from the folders below it. */
import type { Pod } from "../manifest/pod.ts";
import type { FileEvidence } from "../policy/changed-files.ts";
import type { ClusterResult } from "../policy/cluster-result.ts";
import type { Instant } from "../policy/deadline.ts";
import type { Disk } from "../policy/disk.ts";
import type { Answer, KubeletState, Obstacle, PodInstance } from "../policy/evidence.ts";
import type { Facts, Step } from "../policy/facts.ts";
import type { TargetRecord } from "../policy/record.ts";
import type { Status } from "../policy/status.ts";

/** One static pod's files. The core assumes no file name, label or UID: the target knows those. */
export interface Target {
  /** `requested` is a revision that a person has asked for, which is then among those that are read. */
  read(requested?: number): Disk;
  /** Runs `write` under the installer lock. Returns false, having done nothing, while another process holds it. */
  exclusively(write: () => void): Promise<boolean>;
  /** Never fails: a record that cannot be written is kept in memory. */
  save(record: TargetRecord): void;
  /** Keeps a record in memory until the lock can be had. */
  remember(record: TargetRecord): void;
  apply(step: Step): void;
  /** By reason, for the metrics. */
  fallbackCounts(): Record<string, number>;
  /** Where the files that the pod reads are tracked. */
  fileEvidence?(facts: Facts): FileEvidence | undefined;
}

export interface Question {
  /** The pod's start is in the logs, so the API need not say which revision answers. */
  proven: boolean;
  /** The pod that the manifest has made, where that is known. */
  uid?: string;
  timeoutMs: number;
  /** A fallback may yet depend on the program's version. */
  wantsVersion?: boolean;
  /** The pod has had its verdict and was well at the last turn, so no verdict rests on a healthy answer. */
  isRoutine?: boolean;
}

export interface ClusterQuestion {
  pod: Pod;
  /** That of last-known-good. */
  good?: Pod;
  /** Differs for each revision, and for its fallback. */
  revision: string;
  /** Differs for each pod and each restart. Absent in a turn that has not listed the pods. */
  start?: string;
  /** When the live manifest's pod last started a container, where that is known. */
  startedAt?: number;
}

/** Gathers the evidence about one target. None of its methods rejects. */
export interface Observer {
  now(): Instant;
  /** Gives nothing where neither the runtime nor the kubelet's logs can be read. */
  pods(pod: Pod): Promise<PodInstance[] | undefined>;
  probe(pod: Pod, question: Question): Promise<Answer>;
  /** `made` is the pod that the manifest has made, if it has. */
  obstacles(pod: Pod, context: { made?: PodInstance; fallbackPod?: Pod }): Promise<Obstacle[]>;
  kubelet(): Promise<KubeletState>;
  /** Whether a pod that answers its probes is of use to the cluster. Only guard asks. */
  cluster?(question: ClusterQuestion): Promise<ClusterResult[] | undefined>;
  /** When a folder of the node was made. Undefined where that cannot be seen. */
  madeAt?(folder: string): number | "never" | undefined;
  /** Whether anything but logs and sockets has changed in these host folders. Undefined where that cannot be seen. */
  hasWritten(folders: string[], since: number): boolean | undefined;
}

export interface Transition {
  status: Status;
  /** The pod that the live manifest describes, or failing that the one it replaced. */
  pod?: Pod;
  /** The static pod's UID, where the logs or the manifest tell it. */
  podUid?: string;
  fallbacks: Record<string, number>;
}

/** Hears each change of phase. It returns at once and never throws. */
export type Announce = (transition: Transition) => void;

type LogLine = (fields: object, message: string) => void;

export interface Log {
  debug: LogLine;
  info: LogLine;
  warn: LogLine;
  error: LogLine;
}
