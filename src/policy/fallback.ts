/** A fallback is a goal. At every turn the disk is compared with it, and what differs is owed, until the pod answers. */
import { cause } from "../manifest/cause.ts";
import { blamedFiles, rejectedFilesOf } from "./changed-files.ts";
import { riskOfFallback, riskOfRestore } from "./data-risk.ts";
import { type Deadline, deadlineIn, isFromEarlierBoot, pausedWhile, timeLeft } from "./deadline.ts";
import { type LiveFallback, type Revision, revisionIn } from "./disk.ts";
import type { Facts, Judging, Move, Settings, Step, Turn } from "./facts.ts";
import { type Health, runningContainers } from "./health.ts";
import { type Goal, goalOf, isAtRest, isSwapped, REASON, type Trial } from "./states.ts";
import {
  amend,
  beginAfterVerdict,
  beginFallback,
  finishFallback,
  giveUpOnFallback,
  resumeTrial,
} from "./transitions.ts";
import { lateFailure, outsideCause } from "./verdict.ts";

const MIN_FALLBACK_MS = 60_000;

/** The one way into a fallback. */
export function fallBack(record: Judging, to: Revision, how: Pick<Goal, "cause" | "force">, facts: Facts): Move {
  const { running, files } = facts;
  const risk = how.force ? undefined : riskOfFallback(record, to, facts);
  if (risk) return { record, refusal: `not going back to revision ${to.number}: ${risk}` };
  const failedPod = running.kind === "previous" ? undefined : running.uid;
  const goal = { to: to.number, digest: to.digest, ...how, rejectedFiles: rejectedFilesOf(files), failedPod };
  return { record: beginFallback(record, goal, facts), steps: keepLogs(record.current, facts) };
}

export function rollBack(record: Judging, { to, force }: NonNullable<Facts["rollback"]>, facts: Facts): Move {
  const { state, revision } = record.current;
  const target = revisionIn(facts, to);
  if (!target) return { record, refusal: `revision ${to} has no valid manifest` };
  // A monitor judges one revision, so its trial goes on even where an earlier fallback is live.
  const goesOn = !isAtRest(state) && (!isSwapped(state) || facts.installation !== undefined) && revision !== to;
  const how = { cause: cause(REASON.manual, `rolled back by hand to revision ${to}`), force: force || undefined };
  const move = fallBack(goesOn ? record : beginAfterVerdict(record, facts), target, how, facts);
  return move.refusal ? { ...move, record } : move;
}

/** What the goal wants and the disk does not show. A write that fails, or that a kill cuts short, is asked for again. */
export function reconcile({ state, revision }: Trial, { live, files, monotonic }: Facts, settings: Settings): Step[] {
  const goal = goalOf(state);
  if (!goal || isAtRest(state)) return [];
  const { to, cause } = goal;
  const rejectedFiles = rejectedFilesOf(files, goal.rejectedFiles ?? {});
  const restore: Step[] = rejectedFiles ? [{ kind: "restore-files", revision, to, rejectedFiles }] : [];
  // The files go first, so that the old manifest never meets the new ones.
  if (!isSwapped(state)) return [...restore, { kind: "swap", revision, to, cause }];
  if (restore.length > 0 || live.kind !== "fallback" || live.rescueStage || !settings.nudge) return restore;
  // A pod that met a file before it was restored would wait out its back-off. A nudge makes a new one.
  const restoredAt = goal.rejectedFiles && files?.changed.length === 0 ? files.writtenAt : undefined;
  const wasRestoredLate = restoredAt !== undefined && monotonic(live.changedAt) < restoredAt;
  return wasRestoredLate ? [{ kind: "nudge", count: live.nudges + 1 }] : [];
}

/** A kill or a full disk has held up the swap, and the pod has run on. If the verdict no longer holds, the trial resumes. */
export function reconsider({ facts, settings }: Turn, record: Judging, goal: Goal, health: Health): Judging {
  const { fallbackTarget, files, now } = facts;
  const resumed = (): Judging => resumeTrial(record, deadlineIn(settings.timeoutMs, now), facts);
  if (fallbackTarget?.number !== goal.to || wasRewritten(record.current, facts)) return resumed();
  if (!goal.force && riskOfFallback(record, fallbackTarget, facts)) return resumed();
  // A pod whose files may have gone back already says nothing about the revision that failed.
  const involvesFiles = goal.rejectedFiles !== undefined || Boolean(files?.changed.length);
  const mayWork = (health.passingMs !== undefined && health.stable) || health.unproven;
  if (goal.cause.reason !== REASON.manual && mayWork && !involvesFiles) return resumed();
  // An earlier release did not record which files it had rejected.
  const rejectedFiles = goal.rejectedFiles ?? rejectedFilesOf(files);
  return amend(record, { state: { phase: "FallingBack", fallback: { ...goal, rejectedFiles } } });
}

/** Under a rescue no start becomes a revision of its own, so a file that breaks the revived pod joins the goal. */
export function withBlamedFiles(record: Judging, facts: Facts): Judging {
  const { state } = record.current;
  const { files } = facts;
  if (!files || !("fallback" in state) || record.rescue?.stage !== "revive") return record;
  const errors = runningContainers(facts).flatMap(({ runs }) => runs.at(-1)?.lastError?.line ?? []);
  const blamed = rejectedFilesOf({ ...files, changed: errors.flatMap((error) => blamedFiles(error, files)) });
  if (!blamed || riskOfRestore(record, facts)) return record;
  const rejectedFiles = { ...state.fallback.rejectedFiles, ...blamed };
  return amend(record, { state: { ...state, fallback: { ...state.fallback, rejectedFiles } } });
}

/** Waits for the revision that was swapped in to answer. One healthy answer is enough. */
export function waitForFallback(turn: Turn, record: Judging, goal: Goal, live: LiveFallback, health: Health): Move {
  const { facts, settings } = turn;
  const { answer, now } = facts;
  const { state, revision } = record.current;
  const cannotBeSeen = answer?.kind === "unprobeable" && !facts.pods;
  const hasAnswered = health.passingMs !== undefined && (answer?.kind === "healthy" || health.stable);
  if (hasAnswered || cannotBeSeen) {
    const steps: Step[] = live.nudges > 0 && live.pod.metadata.uid ? [{ kind: "nudge", count: 0 }] : [];
    return { record: finishFallback(record, goal, facts), steps };
  }
  if (state.phase !== "FallingBack") return { record };

  const waits = outsideCause(facts, health) !== undefined;
  const recorded = state.deadline && !isFromEarlierBoot(state.deadline, now) ? state.deadline : undefined;
  const deadline = pausedWhile(waits, recorded ?? fallbackDeadline(facts, settings), now);
  const failure = waits || health.unproven || timeLeft(deadline, now) > 0 ? undefined : lateFailure(turn, health);
  if (!failure) return { record: amend(record, { state: { ...state, deadline } }) };
  // A rescue has revived it under a UID that is its own, so the kubelet has nothing to replace.
  const runsRevived = answer?.kind === "healthy" && facts.baseline?.revision === goal.to && !live.rescueStage;
  if (runsRevived) return { record: finishFallback(record, goal, facts) };
  const { reason, message } = failure;
  const original = `Revision ${revision} failed with ${goal.cause.reason}: ${goal.cause.message}`;
  const why = cause(reason, `the fallback to revision ${goal.to} has not come up: ${message}. ${original}`);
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
