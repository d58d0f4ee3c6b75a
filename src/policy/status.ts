import { type Instant, isFromEarlierBoot, timeLeft } from "./deadline.ts";
import { type Approval, awaitedApproval, type Finding, goalOf, type Phase, type State, type Trial } from "./states.ts";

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
  /** Its pod is healthy, and it stays only if this command passes or is run. */
  awaits?: keyof Approval;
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
    phase: state.phase,
    revision: trial.revision,
    lastKnownGood,
    fallbackTo: goalOf(state)?.to,
    ...causeOf(state),
    awaits: awaitedApproval(trial),
    secondsLeft: now && secondsLeft(trial, now),
    secondsToRecover: state.phase === "FellBack" ? recovery : undefined,
    time: timestamp(trial.changed),
  };
}

/** RFC 3339 in whole seconds, as the Kubernetes API writes times. */
export function timestamp(wall: number): string {
  return new Date(wall).toISOString().replace(/\.\d+Z$/, "Z");
}

export function headline({ phase, revision, fallbackTo, reason }: Status): string {
  switch (phase) {
    case "Trial":
      return `revision ${revision} is on trial${reason ? `, and not healthy yet (${reason})` : ""}`;
    case "Healthy":
      return `revision ${revision} is healthy`;
    case "FallingBack":
      return `revision ${revision} failed (${reason}); falling back to revision ${fallbackTo}`;
    case "FellBack":
      return `fell back from revision ${revision} to revision ${fallbackTo} (${reason})`;
    case "Failed":
      return `revision ${revision} failed (${reason})`;
  }
}

function causeOf(state: State): Finding | undefined {
  if (state.phase === "Trial") return state.finding;
  return state.phase === "Failed" ? state.cause : goalOf(state)?.cause;
}

function secondsLeft(trial: Trial, now: Instant): number | undefined {
  const { state, approval } = trial;
  const own = "deadline" in state ? state.deadline : undefined;
  const deadline = awaitedApproval(trial) === "confirm" ? approval?.confirm?.deadline : own;
  if (!deadline || isFromEarlierBoot(deadline, now)) return undefined;
  return Math.max(0, Math.ceil(timeLeft(deadline, now) / 1000));
}
