/** What is recorded of a revision. `decide.ts` draws the transitions, and is the only place that makes a state. */
import type { Cause } from "../manifest/cause.ts";
import type { Rescue } from "../manifest/fallback.ts";
import type { Deadline } from "./deadline.ts";

export type State =
  | { phase: "Trial"; deadline: Deadline; finding?: Finding }
  | { phase: "Healthy" }
  /** The intention is recorded before the swap. It gets its deadline once the swap is seen on the disk. */
  | { phase: "FallingBack"; fallback: Fallback; deadline?: Deadline }
  | { phase: "FellBack"; fallback: Fallback }
  /** There is no safe fallback, or none is wanted. */
  | { phase: "Failed"; kind: "LeftInPlace"; cause: Cause }
  /** The fallback has not answered in time. */
  | { phase: "Failed"; kind: "FallbackDown"; cause: Cause; fallback: Fallback }
  /** It was healthy, and no change explains why it is not. */
  | { phase: "Failed"; kind: "Relapsed"; cause: Cause };

export type Phase = State["phase"];

/** What a trial is waiting for. It has a reason only once something is wrong. */
export interface Finding {
  reason?: string;
  message: string;
}

export interface Fallback {
  to: number;
  /** Of that revision's manifest. */
  digest?: string;
  cause: Cause;
  /** An edit that never ran is undone by putting the previous file back byte for byte, so its pod need not restart. */
  exact?: boolean;
  failedPod?: string;
  rescue?: Rescue;
}

/** `found` is a manifest that guard did not see arrive, or that came during a pause. */
export type Arrival = "installed" | "edited" | "retried" | "found";

/** How far a revision's program got, as far as its data is concerned. */
export type Progress = "None" | "Unknown" | "Served" | "Ready";

/** One attempt at one revision. */
export interface Trial {
  /** Counts up, so that two attempts at the same revision are told apart. */
  id: number;
  revision: number;
  arrival: Arrival;
  /** The stamp of the monitor's own manifest, which an installer rewrites for each attempt. */
  installation?: string;
  /** Of the manifest; absent when that does not parse. */
  digest?: string;
  /** Wall-clock times: when the trial began, and when its phase last changed. */
  began: number;
  changed: number;
  /** How often a reboot or a rewrite of the manifest has given it a new deadline. */
  renewals: number;
  progress: Progress;
  /** How many of its program's starts were seen to end short of its data. The kubelet deletes their logs. */
  harmlessStarts?: number;
  /** The version that its program announced. */
  version?: string;
  /** That of the pod which it replaced, whose own trial may not be on record. */
  replacedVersion?: string;
  /** Why a failure must not be undone, where that is known from the start. */
  noFallback?: string;
  state: State;
}

/** The reasons that the policy gives by itself. A probe gives the others. */
export const REASON = {
  crashLooping: "CrashLooping",
  neverStarted: "NeverStartedUp",
  notReady: "NotReady",
  etcd: "EtcdUnhealthy",
  invalid: "InvalidManifest",
  shadowed: "Shadowed",
  noProbe: "NoProbe",
  unsafe: "FallbackUnsafe",
  manual: "Manual",
} as const;

export function fallbackOf(state: State | undefined): Fallback | undefined {
  return state && "fallback" in state ? state.fallback : undefined;
}

export function isSwapped(state: State): boolean {
  return state.phase === "FallingBack" ? state.deadline !== undefined : "fallback" in state;
}

/** A verdict after which the node is in order. */
export function isAtRest({ phase }: State): boolean {
  return phase === "Healthy" || phase === "FellBack";
}

/** The revision that the record says is in the manifests folder. */
export function liveRevision({ state, revision }: Trial): number {
  return (isSwapped(state) ? fallbackOf(state)?.to : undefined) ?? revision;
}
