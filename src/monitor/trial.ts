import type { Cause } from "../manifest/cause.ts";
import type { Deadline } from "./deadline.ts";

/** The record of one attempt at one revision. It outlives the process. */
export interface Trial {
  /** Counts up, so that two attempts at the same revision are told apart. */
  id: number;
  revision: number;
  /** The stamp of the monitor's own manifest, which an installer rewrites for each attempt. */
  installation?: string;
  /** The pod that is judged; absent when its manifest does not parse. */
  digest?: string;
  /** Wall-clock times: when the trial began, and when its phase last changed. */
  began: number;
  changed: number;
  reboots: number;
  /** How often the same pod was written again, and got a new deadline for that. */
  rewrites?: number;
  wasReady: boolean;
  /** Guard found the manifest in place, and did not see it arrive. */
  adopted?: boolean;
  /** Why a failure must not be undone, where that is known from the start. */
  noWayBack?: string;
  origin: Origin;
  state: State;
}

/** The node as it was when the live manifest appeared. Only what came later is evidence. */
export interface Origin {
  /** The manifest's ctime as first seen. */
  since: number;
  /** Pod UID to container name to its last restart number before then. Absent until the logs are first read. */
  before?: Record<string, Record<string, number>>;
  /** The times of those pods and starts. They are matched and never ordered, so the clock may step. */
  stamps?: number[];
  /** The pod that the manifest replaced. */
  replacedPod?: string;
  /** The pod that the manifest made, as last seen. */
  pod?: string;
  /** The manifest's ctime, where it has been written again and no other pod came in between. */
  rewritten?: number;
  /** The pod that seems to have been replaced may be the manifest's own, or may be a revision that left no record. */
  unsure?: boolean;
  /** No other pod can be the one that answers. */
  trusted: boolean;
}

export type State = Trying | Accepted | Stranded | Swapping | Returning | Returned;

export interface Trying {
  kind: "trying";
  deadline: Deadline;
  finding?: Cause;
}

export interface Accepted {
  kind: "accepted";
}

/** Failed, and left in place. */
export interface Stranded {
  kind: "stranded";
  cause: Cause;
  /** There is no older revision at all, so a per-revision monitor has nothing left to do. */
  final: boolean;
}

export interface Fallback {
  to: number;
  cause: Cause;
  /** The old file was put back as it was, which says nothing about last-known-good. */
  verbatim?: boolean;
}

/** The intention to swap, recorded before the swap is made. */
export interface Swapping extends Fallback {
  kind: "swapping";
  failedPod?: string;
}

/** The swap is on the disk, and the old revision has not answered yet. */
export interface Returning extends Fallback {
  kind: "returning";
  deadline: Deadline;
  failedPod?: string;
  /** Set once the deadline has passed. */
  overdue?: Cause;
  rescue?: Rescue;
}

export interface Rescue {
  stage: "stop" | "forget" | "revive";
  /** Ends the revived containers' names, which must be new in each round. */
  round: string;
}

export interface Returned extends Fallback {
  kind: "returned";
}

/** The reason of a fallback that a person asked for. */
export const MANUAL = "Manual";

export type Phase = "Trial" | "Healthy" | "FallingBack" | "FellBack" | "Failed";

export function phaseOf(state: State): Phase {
  switch (state.kind) {
    case "trying":
      return "Trial";
    case "accepted":
      return "Healthy";
    case "stranded":
      return "Failed";
    case "swapping":
      return "FallingBack";
    case "returning":
      return state.overdue ? "Failed" : "FallingBack";
    case "returned":
      return "FellBack";
  }
}

export function isFallback(state: State): state is Swapping | Returning | Returned {
  return state.kind === "swapping" || isSwapped(state);
}

export function isSwapped(state: State): state is Returning | Returned {
  return state.kind === "returning" || state.kind === "returned";
}

/** A verdict after which the node is in order. */
export function isAtRest(state: State): state is Accepted | Returned {
  return state.kind === "accepted" || state.kind === "returned";
}

/** The revision that the record says is in the manifests folder. */
export function liveRevision(trial: Trial): number {
  return isSwapped(trial.state) ? trial.state.to : trial.revision;
}
