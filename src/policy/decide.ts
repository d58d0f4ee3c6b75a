/**
 * The state machine. It has no I/O, clock or randomness, and each step that it asks for can be repeated.
 *
 *   a new revision ──> Trial ──healthy long enough──> Healthy ──unhealthy with no change──> Failed (Relapsed)
 *                        ├──fails──> FallingBack ──the old revision answers──> FellBack ────────────┘
 *                        │                └──it does not, in time──> Failed (FallbackDown) ──it does──> FellBack
 *                        └──fails, with no safe fallback──> Failed (LeftInPlace)
 *
 * A revision that is Relapsed or LeftInPlace becomes Healthy when it recovers. `rollback` leads from any state to
 * FallingBack. A new revision ends the trial before it, whatever its state.
 */
import { type Cause, cause } from "../manifest/cause.ts";
import { blamesRestorableFile, riskOfRestore, withFileEvidence } from "./changed-files.ts";
import { noteStarts, startsBeforeTrial, startsSoFar, startsWithOlderFiles } from "./crashes.ts";
import { type Deadline, deadlineIn, isFromEarlierBoot, pausedWhile, timeLeft } from "./deadline.ts";
import { diagnose, findingOf } from "./diagnose.ts";
import type { Decision, Facts, Memory, Revision, Settings, Step, Turn } from "./facts.ts";
import { type Health, healthOf, minReadyMs } from "./health.ts";
import { allTrials, type Journal, liveTrial, triedManifests, withCurrent } from "./journal.ts";
import { nudges } from "./nudge.ts";
import { isTooSoonToTell, riskOfFallback, riskOfUnseenEdit, withProgress } from "./progress.ts";
import { rescue } from "./rescue.ts";
import {
  type Fallback,
  fallbackOf,
  isAtRest,
  isSwapped,
  liveRevision,
  REASON,
  type State,
  type Trial,
} from "./states.ts";
import { Timers } from "./timers.ts";
import { certainFailure, isIgnoredByKubelet, lateFailure, outsideCause, relapse } from "./verdict.ts";

/** A revision that keeps rebooting the node, or a job that keeps touching its file, must not earn time for ever. */
const RENEWALS = 2;
const MIN_FALLBACK_MS = 60_000;
/** The kubelet may take a minute to find the API again, and only then replaces the rescued pod. */
const MIN_AFTER_RESCUE_MS = MIN_FALLBACK_MS + 90_000;

interface Move {
  trial: Trial;
  steps?: Step[];
  refusal?: string;
}

export function decide(given: Facts, settings: Settings, memory: Memory): Decision {
  const timers = new Timers(memory.since, given.now.ms);
  const followed = followDisk(given, settings);
  if (!followed) return { journal: given.journal, steps: [], memory, passed: [] };
  const journal = record(given, followed, timers.held("watching"));
  const isContinued = isSameStage(followed, given.journal.current) && !given.interrupted;
  if (!isContinued) timers.reset();
  const facts = { ...given, journal };
  const earlierStarts = isContinued ? memory.excusedStarts : startsBeforeTrial(followed, facts);
  const excusedStarts = { ...startsWithOlderFiles(facts), ...earlierStarts };
  const turn: Turn = { facts, settings, timers, excusedStarts };
  timers.lasted("watching");
  noteStarts(turn);

  const health = healthOf(turn);
  const move = facts.rollback ? rollBack(turn, followed, health, facts.rollback) : advance(turn, followed, health);
  const hasMoved = !isSameStage(move.trial, followed);
  const recorded = given.journal.current?.id === followed.id ? given.journal.current : followed;
  const isNewPhase = move.trial.state.phase !== recorded.state.phase;
  const trial = isNewPhase ? { ...move.trial, changed: facts.now.wall } : move.trial;
  const resumed = trial.state.phase === "FellBack" ? interruptedTrial(journal, trial) : undefined;
  const isExcused = outsideCause(facts, health) || hasRebooted(followed, facts) || isWell(followed, health);
  if (hasMoved) timers.reset();
  return {
    journal: {
      ...[trial, resumed ?? trial].reduce(withCurrent, journal),
      // The trial that goes on is still to see that its manifest was rewritten.
      baseline: resumed ? journal.baseline : baselineAfter(move.trial, hasMoved, health, facts),
    },
    steps: [...(move.steps ?? []), ...owedSteps(trial, facts)],
    memory: { since: timers.since, excusedStarts: isExcused ? startsSoFar(facts) : turn.excusedStarts },
    passed: [...(hasMoved && followed.state.phase === "Trial" ? [followed] : []), ...(resumed ? [trial] : [])],
    refusal: move.refusal,
  };
}

/** The trial that the disk is in: the recorded one or a new one. The disk outranks the record. */
function followDisk(facts: Facts, settings: Settings): Trial | undefined {
  const { live, journal, now } = facts;
  const recorded = liveTrial(facts);
  const sameRevision = journal.current?.revision === live.revision ? journal.current : undefined;
  const onTrial: State = { phase: "Trial", deadline: deadlineIn(settings.timeoutMs, now) };
  const fallback = fallbackOf(sameRevision?.state);

  if (live.kind === "fallback") {
    // An installer that retries has written the monitor's pod, and not yet the manifest.
    if (sameRevision?.state.phase === "FellBack" && !recorded && !facts.rollback) return undefined;
    if (sameRevision && isSwapped(sameRevision.state) && fallback?.to === live.to) return sameRevision;
    const swapped = { ...fallback, to: live.to, digest: live.digest, cause: live.cause };
    const deadline = fallbackDeadline(facts, settings);
    return newOr(sameRevision, facts, { phase: "FallingBack", fallback: swapped, deadline });
  }
  if (recorded) {
    // It was the file that failed and not its pod, and it was fixed before the swap was made.
    const isFixed = fallback?.cause.reason === REASON.invalid && live.kind === "revision" && !live.refusal;
    const isUnshadowed = "cause" in recorded.state && recorded.state.cause.reason === REASON.shadowed && !facts.shadow;
    return isFixed || isUnshadowed ? { ...recorded, state: onTrial } : recorded;
  }
  // A manifest that breaks under a fallback is still that fallback's to write.
  if (live.kind === "invalid" && sameRevision && fallback && !isAtRest(sameRevision.state)) {
    const state: State = { phase: "FallingBack", fallback: { ...fallback, rescue: undefined } };
    return { ...sameRevision, installation: facts.installation?.stamp, state };
  }
  const trial = newOr(undefined, facts, onTrial);
  // The monitor came a moment before the manifest, which is no trial of its own.
  const cameEarly = sameRevision?.state.phase === "Trial" && sameRevision.digest === undefined;
  return cameEarly ? { ...trial, id: sameRevision.id } : trial;
}

function advance(turn: Turn, trial: Trial, health: Health): Move {
  const { state } = trial;
  switch (state.phase) {
    case "Trial":
      return judge(turn, withProgress(trial, turn.facts, health), state, health);
    case "Healthy":
    case "FellBack":
      return watchForRelapse(turn, trial, health);
    case "FallingBack":
      return waitForFallback(turn, trial, state.fallback, health);
    case "Failed":
      if (state.kind === "FallbackDown") return waitForFallback(turn, trial, state.fallback, health);
      return acceptIfHealthy(turn, withProgress(trial, turn.facts, health), health);
  }
}

function acceptIfHealthy(turn: Turn, trial: Trial, { passingMs, stable }: Health): Move {
  const isHealthy = stable && passingMs >= minReadyMs(turn);
  return { trial: isHealthy ? { ...trial, progress: "Ready", state: { phase: "Healthy" } } : trial };
}

function judge(turn: Turn, given: Trial, state: Extract<State, { phase: "Trial" }>, health: Health): Move {
  const { facts, settings } = turn;
  const { now } = facts;
  const accepted = acceptIfHealthy(turn, given, health);
  if (accepted.trial !== given) return accepted;

  // After a reboot or a rewrite of its manifest, the pod may have to start again.
  const rebooted = hasRebooted(given, facts);
  const isRenewed = (rebooted || wasRewritten(given, facts)) && given.renewals < RENEWALS;
  const trial = isRenewed ? { ...given, renewals: given.renewals + 1 } : given;
  const isFresh = isRenewed || facts.interrupted;
  const remaining = isFresh || rebooted ? deadlineIn(isFresh ? settings.timeoutMs : 0, now) : state.deadline;

  const outside = outsideCause(facts, health);
  const waits = outside !== undefined || (settings.whenKubeletIgnores === "wait" && isIgnoredByKubelet(facts, health));
  const deadline = pausedWhile(waits, remaining, now);
  const expired = !waits && timeLeft(deadline, now) <= 0;
  const excusing = rebooted ? { ...turn, excusedStarts: startsSoFar(facts) } : turn;
  const failure = certainFailure(excusing, trial, health) ?? (expired ? lateFailure(turn, health) : undefined);
  if (failure && !isTooSoonToTell(turn, trial)) return fail(turn, trial, failure);

  const found = outside ? { message: outside } : health.passingMs < 0 ? findingOf(turn) : undefined;
  // The record is rewritten when the reason changes, not for each new wording of it.
  const isSameReason = found?.reason !== undefined && found.reason === state.finding?.reason;
  const explained = found?.reason ? withFileEvidence({ ...found, reason: found.reason }, facts.files) : found;
  const finding = isSameReason ? state.finding : explained;
  return { trial: { ...trial, state: { phase: "Trial", deadline, finding } } };
}

function fail({ facts, settings }: Turn, trial: Trial, found: Cause): Move {
  const failure = found.reason === REASON.invalid ? found : withFileEvidence(found, facts.files);
  const leave = (why: Cause): Move => ({
    trial: { ...trial, state: { phase: "Failed", kind: "LeftInPlace", cause: why } },
    steps: keepLogs(trial, facts),
  });
  const leaveBecause = (why: string): Move => leave(cause(failure.reason, `${failure.message}; left in place: ${why}`));
  // No other revision would fare better against a copy of the file, or be any easier to judge.
  const isPointless = failure.reason === REASON.shadowed || failure.reason === REASON.noProbe;
  if (isPointless || settings.onFailure === "report") return leave(failure);

  const beforeEdit = failure.reason === REASON.invalid ? facts.beforeEdit : undefined;
  const target = beforeEdit ?? facts.fallbackTarget;
  // Under the same manifest only files can go back, which must be what the error is about.
  const isSameManifest = !beforeEdit && trial.arrival !== "installed" && target?.digest === trial.digest;
  if (target && isSameManifest && !blamesRestorableFile(found.message, facts.files)) return leave(failure);
  if (trial.noFallback && !beforeEdit && !isSameManifest) return leaveBecause(trial.noFallback);
  if (!target) return leaveBecause("there is no older revision");
  const move = fallBack(facts, trial, target, { cause: failure, exact: beforeEdit && true });
  if (!move.refusal) return move;
  const override = "`startup-monitor rollback --force` goes back anyway";
  return leave(
    cause(REASON.unsafe, `${move.refusal}. ${override}. The failure is ${failure.reason}: ${failure.message}`),
  );
}

function rollBack({ facts }: Turn, given: Trial, health: Health, { to, force }: NonNullable<Facts["rollback"]>): Move {
  // A monitor judges one revision, so its trial goes on even where an earlier fallback is live.
  const goesOn =
    !isAtRest(given.state) && (!isSwapped(given.state) || facts.installation) && given.revision !== to.number;
  const trial = goesOn ? withProgress(given, facts, health) : nextTrialOf(given, facts, given.state);
  const why = cause(REASON.manual, `rolled back by hand to revision ${to.number}`);
  const move = fallBack(facts, trial, to, { cause: why }, force);
  return move.refusal ? { ...move, trial: given } : move;
}

/** The one way into a fallback. */
function fallBack(
  facts: Facts,
  trial: Trial,
  to: Revision,
  how: Pick<Fallback, "cause" | "exact">,
  force = false,
): Move {
  // An edit that never ran leaves the data to the manifest before it.
  const neverRan = how.exact && trial.progress === "None";
  const ownRisk = neverRan ? undefined : (riskOfFallback(trial, to, facts) ?? riskOfRestore(trial, facts));
  const risk = ownRisk ?? riskOfUnseenEdit(trial, to, facts);
  if (risk && !force) return { trial, refusal: `not going back to revision ${to.number}: ${risk}` };
  const failedPod = facts.running.kind === "previous" ? undefined : facts.running.uid;
  const fallback = { to: to.number, digest: to.digest, ...how, failedPod };
  return { trial: { ...trial, state: { phase: "FallingBack", fallback } }, steps: keepLogs(trial, facts) };
}

/** A kill or a full disk has held up the swap, and the pod has run on. If the verdict no longer holds, the trial resumes. */
function reconsidered({ facts, settings }: Turn, given: Trial, fallback: Fallback, health: Health): Trial {
  const { live, fallbackTarget, now } = facts;
  if (live.kind !== "revision" || fallback.exact) return given;
  const trial = withProgress(given, facts, health);
  // A pod whose files have gone back already says nothing about the revision that failed.
  const mayWork = !facts.files?.changed.length && ((health.passingMs >= 0 && health.stable) || health.unproven);
  const isUnsafe = fallbackTarget && fallBack(facts, trial, fallbackTarget, fallback).refusal;
  const isVoid = wasRewritten(trial, facts) || (fallback.cause.reason !== REASON.manual && (mayWork || isUnsafe));
  return isVoid ? { ...trial, state: { phase: "Trial", deadline: deadlineIn(settings.timeoutMs, now) } } : trial;
}

/** Waits for the revision that was swapped in to answer, and helps the kubelet to start it. */
function waitForFallback(turn: Turn, trial: Trial, fallback: Fallback, health: Health): Move {
  const { facts, settings } = turn;
  const { live, answer, now } = facts;
  const { state } = trial;
  if (live.kind !== "fallback") return { trial: reconsidered(turn, trial, fallback, health) };
  const renewed = fallbackDeadline(facts, settings);
  const rescuing = rescue(turn, fallback, live);
  if (rescuing) {
    // A rescue that has worked ends in one more restart. One that has not earns no time.
    const hasWorked = rescuing.steps.length > 0 && answer?.kind === "healthy";
    const deadline = deadlineIn(Math.max(settings.timeoutMs, MIN_AFTER_RESCUE_MS), now);
    const next = state.phase === "FallingBack" && hasWorked ? { ...state, deadline } : state;
    return { trial: { ...trial, state: { ...next, fallback: rescuing.fallback } as State }, steps: rescuing.steps };
  }

  // One healthy answer completes a fallback. After an edit that never ran, any answer is the right pod's.
  const cannotBeSeen = answer?.kind === "unprobeable" && !facts.pods;
  const runsOn = fallback.exact && (answer?.kind !== "unhealthy" || interruptedTrial(facts.journal, trial));
  const hasAnswered = health.passingMs >= 0 && (answer?.kind === "healthy" || health.stable);
  if (hasAnswered || runsOn || cannotBeSeen) {
    const steps: Step[] = live.nudges > 0 && live.pod.metadata.uid ? [{ kind: "nudge", count: 0 }] : [];
    return { trial: { ...trial, state: { phase: "FellBack", fallback } }, steps };
  }
  if (state.phase !== "FallingBack") return { trial };

  const waits = outsideCause(facts, health) !== undefined;
  const remaining = state.deadline && !isFromEarlierBoot(state.deadline, now) ? state.deadline : renewed;
  const deadline = pausedWhile(waits, remaining, now);
  if (waits || health.unproven || timeLeft(deadline, now) > 0) {
    return { trial: { ...trial, state: { ...state, deadline } }, steps: nudges(turn, fallback, live) };
  }
  const { reason, message } = diagnose(turn);
  const original = `Revision ${trial.revision} failed with ${fallback.cause.reason}: ${fallback.cause.message}`;
  const why = cause(reason, `the fallback to revision ${fallback.to} has not come up: ${message}. ${original}`);
  return { trial: { ...trial, state: { phase: "Failed", kind: "FallbackDown", cause: why, fallback } } };
}

/** Nothing is rewritten for a relapse, since no edit is to blame. The verdict before it stays in the history. */
function watchForRelapse(turn: Turn, trial: Trial, health: Health): Move {
  const why = relapse(turn, trial, health);
  if (!why) return { trial };
  const relapsed = nextTrialOf(trial, turn.facts, { phase: "Failed", kind: "Relapsed", cause: why });
  return { trial: { ...relapsed, noFallback: "no edit caused this" } };
}

/** What the record promises and the disk does not show yet. Asking each turn is what finishes an interrupted job. */
function owedSteps({ state, revision }: Trial, facts: Facts): Step[] {
  const markGood = (good: number): Step[] =>
    facts.lastKnownGood === good ? [] : [{ kind: "mark-good", revision: good }];
  const fallback = fallbackOf(state);
  if (!fallback) return state.phase === "Healthy" ? markGood(revision) : [];
  const { exact } = fallback;
  // The revision that was chosen may have been lost since.
  const to = facts.rollback || exact || isSwapped(state) ? fallback.to : (facts.fallbackTarget?.number ?? fallback.to);
  // The files go first, so that the old manifest never meets the new ones.
  const restore: Step[] = facts.files && !exact ? [{ kind: "restore-files", revision, to }] : [];
  const swap: Step[] = isSwapped(state)
    ? []
    : [...restore, { kind: "swap", revision, to, cause: fallback.cause, exact }];
  const isStored = facts.rollback || facts.fallbackTarget?.number === to;
  return [...swap, ...(isStored && !exact ? markGood(to) : [])];
}

function keepLogs({ id }: Trial, { live, running }: Facts): Step[] {
  const uid = running.kind === "new" ? running.uid : undefined;
  return uid && live.kind !== "invalid" ? [{ kind: "keep-logs", pod: live.pod, uid, trial: id }] : [];
}

/** Gives a trial this state, or begins one for the live revision. */
function newOr(trial: Trial | undefined, facts: Facts, state: State): Trial {
  const { live, journal, installation, beforeEdit, now } = facts;
  if (trial) return { ...trial, state };
  const arrival = (live.kind !== "fallback" && live.arrival) || (beforeEdit ? "edited" : "installed");
  return {
    id: Math.max(0, ...allTrials(journal).map(({ id }) => id)) + 1,
    revision: live.revision,
    arrival,
    installation: installation?.stamp,
    digest: live.kind === "revision" ? live.digest : undefined,
    began: now.wall,
    changed: now.wall,
    renewals: 0,
    progress: "None",
    noFallback: whyNoFallback(arrival, triedManifests(journal)[0]),
    state,
  };
}

/** A further record of the revision that is live after this trial's verdict. */
function nextTrialOf(trial: Trial, facts: Facts, state: State): Trial {
  const digest = facts.live.kind === "invalid" ? undefined : facts.live.digest;
  return {
    ...newOr(undefined, facts, state),
    revision: liveRevision(trial),
    arrival: trial.arrival,
    digest,
    progress: "Ready",
  };
}

function whyNoFallback(arrival: Trial["arrival"], before: Trial | undefined): string | undefined {
  if (arrival === "found") return "guard found it in place, or it came while guard was paused";
  if (arrival === "installed" || !before) return undefined;
  const { state, noFallback, progress } = before;
  const isDown = state.phase === "Failed" && state.kind === "FallbackDown";
  const isUnproven =
    state.phase === "Trial" ? progress !== "Ready" : state.phase === "Failed" && state.cause.reason !== REASON.shadowed;
  return isDown || (noFallback && isUnproven) ? "the manifest before it did not work either" : undefined;
}

/** Stores the trial that the disk is in. One that it ends may have run further than anybody saw. */
function record({ journal, running }: Facts, trial: Trial, wasWatching: boolean): Journal {
  const ended = journal.current?.id === trial.id ? undefined : journal.current;
  const isUnseen =
    ended?.state.phase === "Trial" && ended.progress === "None" && (!wasWatching || running.kind === "unknown");
  return withCurrent(isUnseen ? withCurrent(journal, { ...ended, progress: "Unknown" }) : journal, trial);
}

/** An edit that never ran only interrupts a trial or a fallback that was under way, which then goes on. */
function interruptedTrial(journal: Journal, { state }: Trial): Trial | undefined {
  const [before] = triedManifests(journal);
  const fallback = fallbackOf(state);
  return fallback?.exact && before && !isAtRest(before.state) && liveRevision(before) === fallback.to
    ? before
    : undefined;
}

/** A verdict settles whose the running pod is, also where only time could show it. */
function baselineAfter({ state }: Trial, hasMoved: boolean, health: Health, facts: Facts): Facts["baseline"] {
  const { baseline, live } = facts;
  const isProven = health.hasOutlasted || (hasMoved && isAtRest(state) && !fallbackOf(state)?.exact);
  return baseline && isProven && live.kind !== "invalid" ? { ...baseline, madeFrom: live.identity } : baseline;
}

function fallbackDeadline({ now }: Facts, { timeoutMs }: Settings): Deadline {
  return deadlineIn(Math.max(timeoutMs, MIN_FALLBACK_MS), now);
}

function hasRebooted({ state }: Trial, { now }: Facts): boolean {
  return state.phase === "Trial" && isFromEarlierBoot(state.deadline, now);
}

function wasRewritten({ began }: Trial, { live, journal }: Facts): boolean {
  const isUnseen = live.changedAt !== (journal.baseline?.writtenAt ?? live.changedAt);
  return live.kind !== "invalid" && began < live.changedAt && isUnseen;
}

function isWell({ state }: Trial, { passingMs, stable }: Health): boolean {
  return isAtRest(state) && passingMs >= 0 && stable;
}

function isSameStage(trial: Trial, other: Trial | undefined): boolean {
  return (
    trial.id === other?.id &&
    trial.state.phase === other.state.phase &&
    isSwapped(trial.state) === isSwapped(other.state)
  );
}
