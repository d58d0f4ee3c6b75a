import { cause } from "../manifest/cause.ts";
import { deadlineIn, isFromEarlierBoot, pausedWhile, timeLeft } from "./deadline.ts";
import { diagnose } from "./diagnose.ts";
import type { LiveFallback, Step } from "./facts.ts";
import { fallbackTimeoutMs } from "./follow.ts";
import { isHealthy, withTrust } from "./proof.ts";
import { rescue } from "./rescue.ts";
import type { Returning } from "./trial.ts";
import type { Decision, Turn } from "./turn.ts";

/**
 * A replacement pod waits 12 to 15 s unless its manifest changes. Without a pinned UID each change is a new pod,
 * which needs time to show its log folder before the next change would stop it.
 */
const NUDGE_EVERY_MS = { pinned: 450, unpinned: 1900, never: Number.POSITIVE_INFINITY };

/** Waits for the revision that was swapped in to answer, and helps the kubelet to start it. */
export function seeThrough(given: Turn, state: Returning): Decision {
  const { facts, policy, evidence } = given;
  const { live, now } = facts;
  if (live.kind !== "fallback") return { trial: given.trial, memory: given.memory, steps: [] };
  const trial = withTrust(given, facts.judged);
  const serving = facts.answer?.kind === "healthy" || (facts.answer?.kind === "unhealthy" && facts.answer.serving);
  const turn: Turn = { ...given, trial, memory: serving ? { ...given.memory, servedAt: now.ms } : given.memory };

  const rescuing = rescue(turn, state, live);
  if (rescuing) return rescuing;

  // One healthy answer completes a fallback. A pod that cannot be probed has no answer to wait for.
  if (isHealthy(turn) || facts.answer?.kind === "unprobeable") {
    const { to, verbatim } = state;
    const steps: Step[] = live.nudges > 0 && live.pod.metadata.uid ? [{ kind: "nudge", count: 0 }] : [];
    return { trial: { ...trial, state: { kind: "returned", to, cause: state.cause, verbatim } }, memory: {}, steps };
  }

  const renewed = isFromEarlierBoot(state.deadline, now) ? deadlineIn(fallbackTimeoutMs(policy), now) : state.deadline;
  const deadline = pausedWhile(facts.held, renewed, now);
  const next: Returning = { ...state, deadline };
  if (!state.overdue && !facts.held && timeLeft(deadline, now) <= 0) {
    const { reason, message } = diagnose(turn);
    const original = `Revision ${trial.revision} failed with ${state.cause.reason}: ${state.cause.message}`;
    next.overdue = cause(reason, `the fallback to revision ${state.to} has not come up: ${message}. ${original}`);
  }
  const nudging = !evidence && isNudgeDue(turn, next, live);
  return {
    trial: { ...trial, state: next },
    memory: nudging ? { ...turn.memory, nudgedAt: now.ms } : turn.memory,
    steps: nudging ? [{ kind: "nudge", count: live.nudges + 1 }] : [],
  };
}

function isNudgeDue({ facts, policy, memory }: Turn, state: Returning, live: LiveFallback): boolean {
  // Only the logs can tell when to stop.
  if (!facts.logs || facts.shadow || state.overdue || state.verbatim) return false;
  const manner = policy.nudge === "pinned" && !live.pod.metadata.uid ? "unpinned" : policy.nudge;
  return facts.now.ms - (memory.nudgedAt ?? memory.watchingSince ?? facts.now.ms) >= NUDGE_EVERY_MS[manner];
}
