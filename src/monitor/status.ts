import type { Cause } from "../manifest/cause.ts";
import { type Instant, isFromEarlierBoot, timeLeft } from "./deadline.ts";
import { isFallback, type Phase, phaseOf, type State, type Trial } from "./trial.ts";

/** A trial as `status --output=json`, hooks and reports all give it. Its fields are public. */
export interface Status {
  name: string;
  node: string;
  phase: Phase;
  /** The revision that was judged. */
  revision: number;
  lastKnownGood?: number;
  fallbackTo?: number;
  reason?: string;
  message?: string;
  secondsLeft?: number;
  /** From the start of the trial until the fallback answered. */
  secondsToRecover?: number;
  /** When the phase began. */
  time: string;
}

export interface Subject {
  name: string;
  node: string;
  lastKnownGood?: number;
}

export function statusOf(trial: Trial, { name, node, lastKnownGood }: Subject, now?: Instant): Status {
  const { state } = trial;
  const recovery = Math.max(0, Math.round((trial.changed - trial.began) / 100) / 10);
  return {
    name,
    node,
    phase: phaseOf(state),
    revision: trial.revision,
    lastKnownGood,
    fallbackTo: isFallback(state) ? state.to : undefined,
    ...causeOf(state),
    secondsLeft: now && secondsLeft(state, now),
    secondsToRecover: state.kind === "returned" ? recovery : undefined,
    time: timestamp(trial.changed),
  };
}

/** RFC 3339 in whole seconds, as the Kubernetes API writes times. */
export function timestamp(wall: number): string {
  return new Date(wall).toISOString().replace(/\.\d+Z$/, "Z");
}

function causeOf(state: State): Cause | undefined {
  if (state.kind === "accepted") return undefined;
  if (state.kind === "trying") return state.finding;
  return (state.kind === "returning" && state.overdue) || state.cause;
}

function secondsLeft(state: State, now: Instant): number | undefined {
  const timed = state.kind === "trying" || (state.kind === "returning" && !state.overdue);
  if (!timed || isFromEarlierBoot(state.deadline, now)) return undefined;
  return Math.max(0, Math.ceil(timeLeft(state.deadline, now) / 1000));
}
