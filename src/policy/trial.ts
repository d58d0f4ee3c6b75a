/** Judges a revision that is on trial, and chooses what follows a failure. */
import { withFix } from "../components/fixes.ts";
import { type Cause, cause } from "../manifest/cause.ts";
import { approvalFinding, refusedApproval, withApprovalTimed } from "./approval.ts";
import { withBlame, withFileEvidence, withFilesLeft } from "./changed-files.ts";
import { awaitedCheck, clusterFailure } from "./cluster.ts";
import { startsSoFar } from "./crashes.ts";
import { lacksOnlyLatestStart } from "./data-proof.ts";
import { riskOfFallback } from "./data-risk.ts";
import { type Deadline, deadlineIn, isFromEarlierBoot, pausedWhile, timeLeft } from "./deadline.ts";
import { findingOf, withForeseen } from "./diagnose.ts";
import { comingEmptyCluster, emptyCluster } from "./empty-cluster.ts";
import type { Facts, Judging, Move, Turn } from "./facts.ts";
import { fallBack, keepLogs, wasRewritten } from "./fallback.ts";
import { filesAtFault, isAboutRepairedFile, requestedFiles } from "./fallback-files.ts";
import { type Health, minReadyMs } from "./health.ts";
import { removeIfNew } from "./new-pod.ts";
import { isBeingHurried } from "./nudge.ts";
import { awaitsRescue } from "./rescue.ts";
import { awaitedApproval, type Finding, REASON, type State, type Trial } from "./states.ts";
import { proofOfOwnPodMs } from "./superseded-pod.ts";
import { accept, amend, leaveInPlace } from "./transitions.ts";
import { certainFailure, isIgnoredByKubelet, lateFailure, outsideCause } from "./verdict.ts";

/** A revision that keeps rebooting the node, or a job that keeps touching its file, must not earn time for ever. */
const RENEWALS = 2;
/** For a pod that happens to be down when its watcher comes back, after the deadline. No more than the trial had. */
const SECOND_LOOK_MS = 60_000;
const FIRST_LINES_MS = 20_000;

type Allowance = { remaining: Deadline } & Partial<Pick<Trial, "renewals" | "reboots">>;
type OnTrial = Extract<State, { phase: "Trial" }>;

export function acceptIfHealthy(turn: Turn, record: Judging, health: Health): Judging | undefined {
  return isHealthy(turn, record, health) && !record.current.approval ? accept(record, turn.facts) : undefined;
}

function isHealthy(turn: Turn, record: Judging, health: Health): boolean {
  const { facts } = turn;
  const { passingMs, stable } = health;
  const neededMs = Math.max(minReadyMs(turn), proofOfOwnPodMs(record.current, facts));
  const hasPassedProbes = stable && passingMs !== undefined && passingMs >= neededMs;
  const isOfUse = hasPassedProbes && !awaitedCheck(record, facts, health) && !emptyCluster(record, facts);
  // The pod that counts is the one that the manifest's own bytes make.
  return isOfUse && !isBeingHurried(facts) && record.current.restart !== "owed";
}

export function judge(turn: Turn, given: Judging, state: OnTrial, health: Health): Move {
  const { facts, settings } = turn;
  const { now } = facts;
  const accepted = acceptIfHealthy(turn, given, health);
  if (accepted) return { record: accepted };

  const { remaining, ...counts } = timeAllowed(turn, given.current, state.deadline);
  const record = withApprovalTimed(amend(given, counts), now, isHealthy(turn, given, health));
  const isPassing = health.passingMs !== undefined;
  const objection =
    refusedApproval(record.current, now) ??
    (isPassing ? emptyCluster(record, facts) : comingEmptyCluster(turn, record));
  if (objection) return fail(turn, record, objection);

  const outside = outsideCause(facts, health);
  const isIgnored = settings.whenKubeletIgnores === "wait" && isIgnoredByKubelet(facts, health);
  const waits = outside !== undefined || isIgnored || (isPassing && awaitedApproval(record.current) !== undefined);
  const deadline = pausedWhile(waits, remaining, now);
  const overdueMs = -timeLeft(deadline, now);
  const isOverdue = !waits && overdueMs >= 0 && !awaitsRescue(turn, record, overdueMs);
  const excusing = isFromEarlierBoot(state.deadline, now) ? { ...turn, excusedStarts: startsSoFar(facts) } : turn;
  const failure =
    certainFailure(excusing, record, health) ??
    (isOverdue || settings.earlyFallback ? clusterFailure(record, facts, health) : undefined) ??
    (isOverdue ? lateFailure(turn, health) : undefined);
  const isStale = failure && !isOverdue && isAboutRepairedFile(failure.message, facts);
  if (failure && !isStale && !isAwaitingProof(turn, record)) return fail(turn, record, withForeseen(failure, facts));

  const finding = outside ? { message: outside } : findingToRecord(turn, record, state, health);
  return { record: amend(record, { state: { phase: "Trial", deadline, finding } }) };
}

export function fail({ facts, settings }: Turn, record: Judging, found: Cause): Move {
  const { current } = record;
  const { fallbackTarget: target, files, live } = facts;
  // A manifest that makes no pod has read no file.
  const evidence = found.reason === REASON.invalid ? undefined : files;
  // The fix comes last, or a flag that it names would pass for one that the error is about.
  const explained = (why: Cause): Cause => (live.kind === "revision" ? withFix(why, live.pod) : why);
  const failure = explained(withFilesLeft(found, evidence));
  const leave = (why: Cause): Move => ({ record: leaveInPlace(record, why, facts), steps: keepLogs(current, facts) });
  const leaveBecause = (why: string): Move => leave(cause(failure.reason, `${failure.message}; left in place: ${why}`));
  // No other revision would fare better against a copy of the file, or be any easier to judge.
  const isPointless = failure.reason === REASON.shadowed || failure.reason === REASON.noProbe;
  // Clients may write to the new cluster at any moment, and the cause says how to go back all the same.
  if (isPointless || failure.reason === REASON.emptyCluster || settings.onFailure === "report") return leave(failure);
  const removal = removeIfNew(record, explained(found), facts);
  if (removal) return removal;

  // Under the same manifest only files can go back: those that the error is about, or that a command has written.
  const isSameManifest = current.arrival !== "installed" && target !== undefined && target.digest === current.digest;
  const blamed = isSameManifest ? filesAtFault(found.message, facts) : [];
  const restoring = [...new Set([...blamed, ...requestedFiles(current, facts)])];
  if (isSameManifest && restoring.every(({ obstacle }) => obstacle)) return leave(failure);
  if (current.noFallback && !isSameManifest) return leaveBecause(current.noFallback);
  if (!target) return leaveBecause("there is no older revision");
  const move = fallBack(record, target, { cause: explained(withBlame(found, evidence)), restoring }, facts);
  if (!move.refusal) return move;
  const override = "`startup-monitor rollback --force` goes back anyway";
  const original = explained(withFilesLeft(cause(found.reason, `${found.message} (${found.reason})`), evidence));
  return leave(cause(REASON.unsafe, `${original.message}; ${move.refusal}; ${override}`));
}

/** After a reboot or a rewrite of its manifest, the pod may have to start again. */
function timeAllowed({ facts, settings, timers }: Turn, trial: Trial, deadline: Deadline): Allowance {
  const { now } = facts;
  const { renewals, reboots = 0 } = trial;
  const whole = deadlineIn(settings.timeoutMs, now);
  if (isFromEarlierBoot(deadline, now)) {
    const left = deadlineIn(deadline.kind === "paused" ? deadline.left : 0, now);
    return { remaining: reboots < RENEWALS || facts.interrupted ? whole : left, reboots: reboots + 1 };
  }
  if (facts.interrupted) return { remaining: whole };
  if (renewals >= RENEWALS || trial.wasRescuedInVain) return { remaining: deadline };
  if (wasSavedAgain(trial, facts)) return { remaining: whole, renewals: renewals + 1 };
  const hasPassedUnwatched = timeLeft(deadline, now) <= 0 && !timers.heldLastTurn("watching");
  if (!hasPassedUnwatched) return { remaining: deadline };
  const hadMs = Math.abs(now.wall - trial.began + timeLeft(deadline, now));
  return { remaining: deadlineIn(Math.min(hadMs, SECOND_LOOK_MS), now), renewals: renewals + 1 };
}

function wasSavedAgain(trial: Trial, facts: Facts): boolean {
  return wasRewritten(trial, facts) && !isBeingHurried(facts);
}

/**
 * A failure is often seen just as a container starts, before its log shows whether it gets to its data.
 * Where no earlier start did, and the fallback depends on it, the verdict waits a little.
 */
export function isAwaitingProof({ facts, timers }: Turn, record: Judging): boolean {
  const { unproven } = record.data;
  const target = facts.fallbackTarget;
  if (!unproven || !target || !lacksOnlyLatestStart(unproven)) return false;
  if (riskOfFallback(record, target, facts) === undefined) return false;
  timers.elapsed("proofOverdue", timers.hasLasted("awaitingProof", FIRST_LINES_MS));
  // A turn reads the log before it probes, and a probe can hang for most of the wait. So the log is read once more.
  return !timers.heldLastTurn("proofOverdue");
}

/** The record is rewritten when the reason changes, not for each new wording of it. */
function findingToRecord(turn: Turn, record: Judging, state: OnTrial, health: Health): Finding | undefined {
  if (health.passingMs !== undefined) {
    const awaited = awaitedCheck(record, turn.facts, health);
    return approvalFinding(record.current) ?? (awaited && { message: `waiting to see that ${awaited.shows}` });
  }
  const { reason, message } = findingOf(turn);
  if (reason === undefined) return { message };
  return reason === state.finding?.reason ? state.finding : withFileEvidence({ reason, message }, turn.facts.files);
}
