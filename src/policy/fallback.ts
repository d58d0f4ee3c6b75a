/** A fallback is a goal. At every turn the disk is compared with it, and what differs is owed, until the pod answers. */
import { cause } from "../manifest/cause.ts";
import { refusedApproval } from "./approval.ts";
import { type ChangedFile, rejectedFilesOf } from "./changed-files.ts";
import { clusterFailure } from "./cluster.ts";
import { riskOfFallback, riskOfRestore } from "./data-risk.ts";
import { type Deadline, deadlineIn, isFromEarlierBoot, pausedWhile, timeLeft } from "./deadline.ts";
import { type LiveFallback, type Revision, revisionIn } from "./disk.ts";
import type { Facts, Judging, Move, Settings, Step, Turn } from "./facts.ts";
import {
  afterAnswer,
  afterCrash,
  afterTimeout,
  owedFiles,
  requestedFiles,
  restoredAt,
  withFiles,
} from "./fallback-files.ts";
import { type Health, mayWork } from "./health.ts";
import { type Goal, goalOf, isAtRest, isSwapped, REASON, type Trial } from "./states.ts";
import { mayBeEarlierNudge } from "./superseded-pod.ts";
import {
  amend,
  beginAfterVerdict,
  beginFallback,
  finishFallback,
  giveUpOnFallback,
  resumeTrial,
  widenFallback,
} from "./transitions.ts";
import { lateFailure, outsideCause } from "./verdict.ts";

const MIN_FALLBACK_MS = 60_000;

type Request = Pick<Goal, "cause" | "force"> & { restoring: ChangedFile[] };

/** The one way into a fallback. */
export function fallBack(record: Judging, to: Revision, { restoring, ...how }: Request, facts: Facts): Move {
  const { running } = facts;
  const risk = how.force ? undefined : (riskOfFallback(record, to, facts) ?? riskOfRestore(restoring, record, facts));
  if (risk) return { record, refusal: `not going back to revision ${to.number}: ${risk}` };
  const failedPod = running.kind === "previous" ? undefined : running.uid;
  const goal = withFiles({ to: to.number, digest: to.digest, ...how, failedPod }, restoring, record, facts);
  return { record: beginFallback(record, goal, facts), steps: keepLogs(record.current, facts) };
}

export function rollBack(record: Judging, request: NonNullable<Facts["rollback"]>, facts: Facts): Move {
  const { to, force } = request;
  const { live, files } = facts;
  const { state, revision } = record.current;
  const target = revisionIn(facts, to);
  if (!target) return { record, refusal: `revision ${to} has no valid manifest` };
  // A monitor judges one revision, so its trial goes on even where an earlier fallback is live.
  const goesOn = !isAtRest(state) && (!isSwapped(state) || facts.installation !== undefined) && revision !== to;
  const hasSameManifest = live.kind !== "invalid" && live.digest === target.digest;
  const written = requestedFiles(record.current, facts);
  const restoring = (files?.changed ?? []).filter(
    (file) => request.withFiles ?? (hasSameManifest && (file.inUse || written.includes(file))),
  );
  const why = cause(REASON.manual, `rolled back by hand to revision ${to}`);
  const how = { cause: why, force: force || undefined, restoring };
  const move = fallBack(goesOn ? record : beginAfterVerdict(record, facts), target, how, facts);
  return move.refusal ? { ...move, record } : move;
}

/** What the goal wants and the disk does not show. A write that fails, or that a kill cuts short, is asked for again. */
export function reconcile({ state, revision }: Trial, facts: Facts, settings: Settings): Step[] {
  const { live, monotonic } = facts;
  const goal = goalOf(state);
  if (!goal || isAtRest(state)) return [];
  const { to, cause } = goal;
  const rejectedFiles = rejectedFilesOf(owedFiles(goal, facts));
  const restore: Step[] = rejectedFiles ? [{ kind: "restore-files", revision, to, rejectedFiles }] : [];
  const swap: Step = { kind: "swap", revision, to, cause };
  // The files go first, so that the pod that the swap makes does not meet them.
  if (!isSwapped(state)) return [...restore, swap];
  if (live.kind !== "fallback" || live.rescueStage || !settings.nudge) return restore;
  // The manifest's note names the files that are restored.
  if (restore.length > 0) return live.cause.message === cause.message ? restore : [...restore, swap];
  // A pod that met a file before it was restored would wait out its back-off. A nudge makes a new one.
  const wasRestoredLate = monotonic(live.changedAt) < restoredAt(goal, facts);
  return wasRestoredLate ? [{ kind: "nudge", count: live.nudges + 1 }] : [];
}

/** A kill or a full disk has held up the swap, and the pod has run on. If the verdict no longer holds, the trial resumes. */
export function reconsider({ facts, settings }: Turn, record: Judging, goal: Goal, health: Health): Judging {
  const { fallbackTarget, files, now } = facts;
  const resumed = (): Judging => resumeTrial(record, deadlineIn(settings.timeoutMs, now), facts);
  if (fallbackTarget?.number !== goal.to || wasRewritten(record.current, facts)) return resumed();
  if (!goal.force && riskOfFallback(record, fallbackTarget, facts)) return resumed();
  // A pod whose files may have gone back already says nothing about the revision that failed.
  const involvesFiles = goal.rejectedFiles !== undefined || files?.changed.some(({ contents }) => !contents);
  const isUnwanted = goal.cause.reason === REASON.manual || refusedApproval(record.current, now) !== undefined;
  return !isUnwanted && mayWork(health) && !involvesFiles && !clusterFailure(record, facts, health)
    ? resumed()
    : record;
}

/** During a fallback no start becomes a revision of its own, so a file that breaks the pod joins the goal. */
export function withBlamedFiles(turn: Turn, record: Judging): Judging {
  const { state } = record.current;
  const isUnderWay = isSwapped(state) && !isAtRest(state) && turn.facts.answer?.kind !== "healthy";
  const wider = isUnderWay ? afterCrash(record, turn.facts) : undefined;
  return wider ? withNewGoal(turn, record, wider) : record;
}

/** With other files the pod has its time again. */
function withNewGoal({ facts, settings }: Turn, record: Judging, goal: Goal): Judging {
  return widenFallback(record, goal, fallbackDeadline(facts, settings), facts);
}

/** Waits for the revision that was swapped in to answer. One healthy answer from its pod is enough. */
export function waitForFallback(turn: Turn, record: Judging, goal: Goal, live: LiveFallback, health: Health): Move {
  const { facts, settings } = turn;
  const { answer, now } = facts;
  const { state, revision } = record.current;
  const cannotBeSeen = answer?.kind === "unprobeable" && !facts.pods;
  const hasAnswered = health.passingMs !== undefined && (answer?.kind === "healthy" || health.stable);
  if ((hasAnswered && !mayBeEarlierNudge(live, facts)) || cannotBeSeen) {
    const steps: Step[] = live.nudges > 0 && live.pod.metadata.uid ? [{ kind: "nudge", count: 0 }] : [];
    return { record: finishFallback(record, afterAnswer(goal, facts), facts), steps };
  }
  if (state.phase !== "FallingBack") return { record };

  const waits = outsideCause(facts, health) !== undefined;
  const recorded = state.deadline && !isFromEarlierBoot(state.deadline, now) ? state.deadline : undefined;
  const deadline = pausedWhile(waits, recorded ?? fallbackDeadline(facts, settings), now);
  const failure = waits || health.unproven || timeLeft(deadline, now) > 0 ? undefined : lateFailure(turn, health);
  if (!failure) return { record: amend(record, { state: { ...state, deadline } }) };
  // A rescue has revived it under a UID that is its own, so the kubelet has nothing to replace.
  const runsRevived = answer?.kind === "healthy" && facts.baseline?.revision === goal.to && !live.rescueStage;
  if (runsRevived) return { record: finishFallback(record, afterAnswer(goal, facts), facts) };
  const wider = afterTimeout(failure.message, record, facts);
  if (wider) return { record: withNewGoal(turn, record, wider) };
  const { reason, message } = failure;
  const original = `revision ${revision} had failed with ${goal.cause.reason}: ${goal.cause.message}`;
  const why = cause(reason, `${message}; the fallback to revision ${goal.to} has not come up; ${original}`);
  return { record: giveUpOnFallback(record, goal, why, facts) };
}

export function fallbackDeadline({ now }: Facts, { timeoutMs }: Settings): Deadline {
  return deadlineIn(Math.max(timeoutMs, MIN_FALLBACK_MS), now);
}

export function keepLogs({ id }: Trial, { live, running }: Facts): Step[] {
  const uid = running.kind === "new" ? running.uid : undefined;
  return uid && live.kind !== "invalid" ? [{ kind: "keep-logs", pod: live.pod, uid, trial: id }] : [];
}

/** Whether the same manifest has been written again during its trial. */
export function wasRewritten({ id }: Trial, { live, record: { current, baseline } }: Facts): boolean {
  return live.kind !== "invalid" && id === current?.id && live.changedAt !== (baseline?.writtenAt ?? live.changedAt);
}
