import type { Pod } from "../manifest/pod.ts";
import type { Answer, PodInstance } from "../policy/evidence.ts";
import type { Instant } from "./deadline.ts";
import type { Disk, Step } from "./facts.ts";
import type { Journal } from "./journal.ts";
import type { Status } from "./status.ts";

/** One static pod's files. The core assumes no file name, label or UID: the target knows those. */
export interface Target {
  read(): Disk;
  /** Runs `write` under the installer lock. Returns false, having done nothing, while another process holds it. */
  exclusively(write: () => void): Promise<boolean>;
  /** Never fails: a journal that cannot be written is kept in memory. */
  save(journal: Journal): void;
  /** Keeps a journal in memory until the lock can be had. */
  remember(journal: Journal): void;
  apply(step: Step): void;
}

export interface Question {
  /** The pod's start is in the logs, so the API need not say which revision answers. */
  proven: boolean;
  timeoutMs: number;
}

export interface Senses {
  now(): Instant;
  logs(pod: Pod): PodInstance[] | undefined;
  probe(pod: Pod, question: Question): Promise<Answer>;
}

export interface Transition {
  status: Status;
  /** The pod that the live manifest describes, or failing that the one it replaced. */
  pod?: Pod;
  /** The static pod's UID, where the logs or the manifest tell it. */
  podUid?: string;
  fallbacks: Journal["fallbacks"];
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
