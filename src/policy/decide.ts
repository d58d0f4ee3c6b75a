/** One turn of the state machine. It has no I/O, clock or randomness, and each step that it asks for can be repeated. */
import { clusterFailure, withClusterNotes } from "./cluster.ts";
import { crashingContainer, latestStarts, startsBeforeTrial, startsSoFar, startsWithOlderFiles } from "./crashes.ts";
import { updatedMark } from "./data-mark.ts";
import { isFromEarlierBoot } from "./deadline.ts";
import { diagnose } from "./diagnose.ts";
import { revisionIn } from "./disk.ts";
import { withEmptyData } from "./empty-cluster.ts";
import {
  type Decision,
  type Facts,
  type Judging,
  type Memory,
  type Move,
  NO_MEMORY,
  type Settings,
  type Step,
  type Turn,
} from "./facts.ts";
import { reconcile, reconsider, rollBack, waitForFallback, withBlamedFiles } from "./fallback.ts";
import { followDisk } from "./follow-disk.ts";
import { type Health, healthOf } from "./health.ts";
import { finishRemoval } from "./new-pod.ts";
import { nudges } from "./nudge.ts";
import { finishRescue, isRevivedInVain, rescue } from "./rescue.ts";
import { withRestartProgress } from "./restart.ts";
import { goalOf, isAtRest, isRemoved, isSwapped, type Trial } from "./states.ts";
import { Timers } from "./timers.ts";
import { amend, relapse } from "./transitions.ts";
import { acceptIfHealthy, fail, isAwaitingProof, judge } from "./trial.ts";
import { followPutBack, putBack } from "./unusable.ts";
import { certainFailure, outsideCause, whyRelapsed } from "./verdict.ts";

/** Gives nothing while there is nothing to judge. */
export function decide(facts: Facts, settings: Settings, memory: Memory): Decision | undefined {
  const undoing = putBack(facts, settings);
  if (undoing) return { ...undoing, steps: undoing.steps ?? [], memory: withoutStreak(memory), passed: [] };
  const followed = followDisk(facts, settings);
  if (!followed) return undefined;

  const turn = turnOf(followed.current, facts, settings, memory);
  const health = healthOf(turn);
  const before = withEvidence(followPutBack(followed, facts), facts, health);
  const move = facts.rollback ? rollBack(before, facts.rollback, facts) : advance(turn, before, health);
  const { record } = move;
  const hasMoved = !isSameStage(record.current, before.current);
  const isRescuing = record.rescue !== undefined || before.rescue !== undefined;
  return {
    record: { ...withClusterNotes(record, facts), baseline: baselineAfter(record.current, hasMoved, health, facts) },
    steps: [
      ...(move.steps ?? []),
      ...reconcile(record.current, facts, settings),
      ...(isRescuing ? [] : nudges(turn, record)),
      ...linkToGood(record, facts),
    ],
    memory: memoryAfter(turn, before.current, hasMoved, health),
    passed: passedThrough(before, hasMoved, facts),
    refusal: move.refusal,
    observed: { ...before, baseline: facts.baseline },
  };
}

/** A turn that does not judge the pod may have missed a failed probe. */
function withoutStreak(memory: Memory): Memory {
  const { passing: _, ...since } = memory.since;
  return { ...memory, since };
}

/** What was timed for another trial, or another stage of this one, starts again. */
function turnOf(trial: Trial, facts: Facts, settings: Settings, memory: Memory): Turn {
  const isContinued = isSameStage(trial, facts.record.current) && !facts.interrupted;
  const earlier = isContinued ? memory : { ...NO_MEMORY, excusedStarts: startsBeforeTrial(trial, facts) };
  const timers = new Timers(earlier.since, facts.now.ms);
  timers.elapsed("watching");
  const excusedStarts = { ...startsWithOlderFiles(facts), ...earlier.excusedStarts };
  return { facts, settings, timers, starts: earlier.starts, excusedStarts };
}

/** Notes what this turn shows, before anything is decided on it. */
function withEvidence(given: Judging, facts: Facts, health: Health): Judging {
  const record = withEmptyData(withReadiness(withRestartProgress(given, facts), facts, health), facts);
  return { ...record, data: updatedMark(record, facts) };
}

function withReadiness(record: Judging, facts: Facts, health: Health): Judging {
  const { live, answer } = facts;
  const { state } = record.current;
  const signs = [answer?.kind === "healthy", health.passingMs !== undefined];
  // For a pod with no probe, to run at all is no proof. After a relapse no other pod is in question, so either will do.
  const hasRelapsed = state.phase === "Failed" && state.kind === "Relapsed";
  const isReady = live.kind === "revision" && (hasRelapsed ? signs.some(Boolean) : signs.every(Boolean));
  return isReady ? amend(record, { wasReady: true }) : record;
}

function advance(turn: Turn, given: Judging, health: Health): Move {
  const { facts } = turn;
  const { live } = facts;
  const record = withBlamedFiles(turn, given);
  const { state } = record.current;
  if (isRemoved(state)) return finishRemoval(turn, record, health);
  const rescuing = rescue(turn, record);
  if (rescuing) return failureUnderRescue(turn, rescuing, health) ?? rescuing;

  const goal = goalOf(state);
  if (state.phase === "Trial") return judge(turn, record, state, health);
  if (isAtRest(state)) {
    // Nothing is rewritten for a relapse, since no edit is to blame.
    const why = whyRelapsed(turn, record.current, health);
    return { record: why ? withReadiness(relapse(record, why, facts), facts, health) : record };
  }
  if (!goal) return { record: acceptIfHealthy(turn, record, health) ?? record };
  if (live.kind !== "fallback") return { record: reconsider(turn, record, goal, health) };
  return waitForFallback(turn, record, goal, live, health);
}

/** A manifest that fails once it has been revived is judged there, since no other pod will run it. */
function failureUnderRescue(turn: Turn, { record, steps }: Move, health: Health): Move | undefined {
  const isRevived = record.rescue?.stage === "revive" && !steps;
  if (!isRevived || goalOf(record.current.state)) return undefined;
  const isOverdue = isRevivedInVain(turn, record.current) && !outsideCause(turn.facts, health);
  const failure =
    certainFailure(turn, record, health) ??
    clusterFailure(record, turn.facts, health) ??
    (isOverdue ? diagnose(turn) : undefined);
  if (!failure) return undefined;
  if (record.current.state.phase !== "Trial") return finishRescue(turn, record);
  return isAwaitingProof(turn, record) ? undefined : fail(turn, record, failure);
}

function linkToGood({ good }: Judging, facts: Facts): Step[] {
  const isOwed = good !== undefined && good !== facts.linked && revisionIn(facts, good) !== undefined;
  return isOwed ? [{ kind: "mark-good", revision: good }] : [];
}

/** A verdict settles whose the running pod is, also where only time could show it. */
function baselineAfter({ state }: Trial, hasMoved: boolean, health: Health, facts: Facts): Facts["baseline"] {
  const { baseline, live } = facts;
  const isProven = health.hasOutlasted || (hasMoved && isAtRest(state));
  if (!baseline || !isProven || live.kind === "invalid") return baseline;
  return { ...baseline, madeFrom: live.identity, revision: goalOf(state)?.to ?? live.revision };
}

function memoryAfter(turn: Turn, { state }: Trial, hasMoved: boolean, health: Health): Memory {
  const { facts, timers } = turn;
  const hasRebooted = state.phase === "Trial" && isFromEarlierBoot(state.deadline, facts.now);
  const isWell = isAtRest(state) && health.passingMs !== undefined && health.stable;
  const isFirstLookAtRest = isAtRest(state) && !timers.heldLastTurn("watching") && !crashingContainer(turn);
  const isExcused = hasRebooted || isWell || isFirstLookAtRest || outsideCause(facts, health) !== undefined;
  const excusedStarts = isExcused ? startsSoFar(facts) : turn.excusedStarts;
  return hasMoved
    ? { ...NO_MEMORY, excusedStarts }
    : { since: timers.since, starts: latestStarts(turn), excusedStarts };
}

function passedThrough({ current, unusable }: Judging, hasMoved: boolean, facts: Facts): Trial[] {
  const wasJustPutBack = unusable !== undefined && unusable !== facts.record.unusable;
  return [...(wasJustPutBack ? [unusable] : []), ...(hasMoved && current.state.phase === "Trial" ? [current] : [])];
}

function isSameStage(trial: Trial, other: Trial | undefined): boolean {
  return (
    trial.id === other?.id &&
    trial.state.phase === other.state.phase &&
    isSwapped(trial.state) === isSwapped(other.state)
  );
}
