/** All that the policy knows of a target from one turn to the next. Nothing is worked out from its history. */
import type { DataSettings } from "../components/data.ts";
import type { Cause } from "../manifest/cause.ts";
import type { ClusterNotes } from "./cluster-result.ts";
import type { Run } from "./evidence.ts";
import { isAtRest, type Request, type Trial } from "./states.ts";

export interface TargetRecord {
  current?: Trial;
  /** The latest save, where the kubelet could not use it. It is put back, and `current` goes on. */
  unusable?: Trial;
  /** The digest of a manifest that a command has written where there was none. `new-pod.ts` removes it if it fails. */
  added?: string;
  /** What a command has asked for. The next trial takes it over, if that is of this manifest. */
  requested?: Request & { digest: string };
  /** When etcd made a data directory because it found none, which tells that directory from any later one. */
  emptyDataMadeAt?: number;
  /** Last-known-good. Its link is made to match. */
  good?: number;
  /** The revisions that were good before it, newest first. */
  previous: number[];
  data: DataMark;
  /** By digest, the manifests that have failed since they last worked. */
  failures: Record<string, Failure>;
  /** The highest trial and revision that have been recorded. */
  lastTrial: number;
  lastRevision: number;
  /** What a change must not break. */
  cluster?: ClusterNotes;
  baseline?: Baseline;
  rescue?: Rescue;
  probing?: Probing;
}

export const EMPTY_RECORD: TargetRecord = {
  previous: [],
  data: { used: [], versions: {} },
  failures: {},
  lastTrial: 0,
  lastRevision: -1,
};

/** In place of a record that cannot be read. Nothing is known of what has run. */
export const LOST_RECORD: TargetRecord = { ...EMPTY_RECORD, data: { ...EMPTY_RECORD.data, gap: { hasClue: false } } };

/** How data may have been written. `data-mark.ts` keeps it up to date. */
export interface DataMark {
  used: Writer[];
  /** The live manifest's settings, for as long as it can still be proven that it wrote nothing. */
  unproven?: Unproven;
  /**
   * An edit may have run unseen. What people save afterwards is the only clue to it, so all of that counts as used.
   * A file that the kubelet cannot use is no clue.
   */
  gap?: { hasClue: boolean };
  /** The highest revision that the mark accounts for. */
  upTo?: number;
  /** By revision, the version that its program announced. */
  versions: Record<string, string>;
}

export interface Writer {
  /** Absent for a save that was replaced before it could be stored. */
  revision?: number;
  settings: DataSettings;
}

export interface Unproven extends Writer {
  revision: number;
  boot: string;
  /** How many of its program's starts were seen to end short of the data. The kubelet deletes their logs. */
  harmlessStarts: number;
  lastStart?: { pod: string; restart: number };
  /** A rescue runs it under this pod's UID, from this start on. */
  borrowed?: { pod: string; restart: number };
  /** Its command line is refused, so every start is harmless, whether or not anybody sees it. */
  cannotStart?: boolean;
}

export interface Failure {
  /** How often it has been undone. A rollback by hand does not count, nor does an approval that was not given. */
  undone: number;
  /** The wall-clock time and the cause of its latest failure. */
  at: number;
  cause: Cause;
}

/** The pods as they were when the manifest was written. `baseline.ts` compares them with the present ones. */
export interface Baseline {
  /** The manifest's ctime, and its identity unless a copy overruled it. */
  writtenAt: number;
  identity?: string;
  /** By pod UID and container, the last start that is not this manifest's. Absent until the pods have been listed. */
  starts?: Record<string, Record<string, Start>>;
  /** The pod that was made last. */
  pod?: string;
  /** The identity of the manifest that it was made from, and its revision, where those are known. */
  madeFrom?: string;
  revision?: number;
  /** How far the wall clock was ahead of the monotonic one at the last look, which shows a step that nobody saw. */
  clock?: { boot: string; offset: number };
}

export type Start = Pick<Run, "restart" | "startedAt">;

/** How far `rescue.ts` has got. */
export interface Rescue {
  stage: "stop" | "forget" | "revive";
  round: string;
  /** The trial that it serves. */
  trial: number;
  /** The pod that the kubelet will not stop, and the revision that it was made from. */
  pod: string;
  revision: number;
}

/** How the watcher asks the pod, so that `status` and `wait` ask it in the same way. */
export interface Probing {
  url?: string;
  nodeIp?: string;
  /** `restarts` is for a pod with no probe that can be run, which is healthy for as long as it keeps running. */
  judgedBy?: "probes" | "restarts";
}

export function requestFor({ requested }: TargetRecord, digest: string | undefined): Request | undefined {
  return requested?.digest === digest ? requested : undefined;
}

/** What people and listeners are told. An unusable save has the last word unless it came in mid-trial. */
export function latestTrial({ current, unusable }: TargetRecord): Trial | undefined {
  if (!unusable || !current) return current;
  const cameAtRest = isAtRest(current.state) && current.changed <= unusable.began;
  return cameAtRest || !isAtRest(unusable.state) ? unusable : current;
}
