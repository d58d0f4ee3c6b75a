/** One turn of the state machine. It has no I/O, clock or randomness, and each step that it asks for can be repeated. */
import { hopelessContainer, latestStarts, startsBeforeTrial, startsSoFar, startsWithOlderFiles } from "./crashes.ts";
import { updatedMark } from "./data-mark.ts";
import { isFromEarlierBoot } from "./deadline.ts";
import { crashCause } from "./diagnose.ts";
import { revisionIn } from "./disk.ts";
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
import { reconcile, reconsider, rollBack, waitForFallback } from "./fallback.ts";
import { followDisk } from "./follow-disk.ts";
import { type Health, healthOf } from "./health.ts";
import { nudges } from "./nudge.ts";
import { rescue } from "./rescue.ts";
import { goalOf, isAtRest, isSwapped, type Trial } from "./states.ts";
import { Timers } from "./timers.ts";
import { amend, relapse } from "./transitions.ts";
import { acceptIfHealthy, fail, judge } from "./trial.ts";
import { followPutBack, putBack } from "./unusable.ts";
import { outsideCause, whyRelapsed } from "./verdict.ts";

/** Gives nothing while there is nothing to judge. */
export function decide(facts: Facts, settings: Settings, memory: Memory): Decision | undefined {
  const undoing = putBack(facts, settings);
  if (undoing) return { ...undoing, steps: undoing.steps ?? [], memory, passed: [] };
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
    record: { ...record, baseline: baselineAfter(record.current, hasMoved, health, facts) },
    steps: [
      ...(move.steps ?? []),
      ...reconcile(record.current, facts, settings),
      ...(isRescuing ? [] : nudges(turn, record.current)),
      ...linkToGood(record, facts),
    ],
    memory: memoryAfter(turn, before.current, hasMoved, health),
    passed: passedThrough(before, hasMoved, facts),
    refusal: move.refusal,
  };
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
  const { live, answer } = facts;
  const isReady = live.kind === "revision" && health.passingMs !== undefined && answer?.kind === "healthy";
  const record = isReady ? amend(given, { wasReady: true }) : given;
  return { ...record, data: updatedMark(record, facts) };
}

function advance(turn: Turn, record: Judging, health: Health): Move {
  const { facts } = turn;
  const { live } = facts;
  const { state } = record.current;
  const rescuing = rescue(turn, record);
  if (rescuing) return failureUnderRescue(turn, rescuing, health) ?? rescuing;

  const goal = goalOf(state);
  if (state.phase === "Trial") return judge(turn, record, state, health);
  if (isAtRest(state)) {
    // Nothing is rewritten for a relapse, since no edit is to blame.
    const why = whyRelapsed(turn, record.current, health);
    return { record: why ? relapse(record, why, facts) : record };
  }
  if (!goal) return { record: acceptIfHealthy(turn, record, health) ?? record };
  if (live.kind !== "fallback") return { record: reconsider(turn, record, goal, health) };
  return waitForFallback(turn, record, goal, live, health);
}

/** A manifest that crashes once it has been revived need not wait for the rescue to run out. */
function failureUnderRescue(turn: Turn, { record, steps }: Move, health: Health): Move | undefined {
  const isRevived = record.rescue?.stage === "revive" && !steps;
  if (!isRevived || record.current.state.phase !== "Trial" || !turn.settings.earlyFallback) return undefined;
  const hopeless = hopelessContainer(turn, record.current, outsideCause(turn.facts, health) !== undefined);
  return hopeless && fail(turn, record, crashCause(hopeless));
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
  const isExcused = hasRebooted || isWell || outsideCause(facts, health) !== undefined;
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
