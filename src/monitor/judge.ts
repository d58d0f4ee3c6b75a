import { type Cause, cause } from "../manifest/cause.ts";
import { deadlineIn, isFromEarlierBoot, pausedWhile, timeLeft } from "./deadline.ts";
import { diagnose, hopelessCrash, INVALID, SHADOWED } from "./diagnose.ts";
import type { Memory } from "./facts.ts";
import { fail } from "./fail.ts";
import { awaitsOnlyTime, isHealthy, withTrust } from "./proof.ts";
import type { Stranded, Trial, Trying } from "./trial.ts";
import type { Decision, Turn } from "./turn.ts";

/** Long enough for any writer that takes no lock to finish, and for an editor's backup to go away. */
const SETTLE_MS = 3000;
/** A revision that keeps rebooting the node must not earn time for ever. */
const REBOOTS_FORGIVEN = 2;

/** Judges a revision that is in place: on trial, or failed with no way back. */
export function judge(given: Turn, state: Trying | Stranded): Decision {
  const { facts, policy } = given;
  const { now } = facts;
  if (isUnshadowed(given, state)) return retry(given);
  const trusted = withTrust(given, facts.wayBack?.pod);
  const healthy = isHealthy({ ...given, trial: trusted });
  const memory = remember(given, healthy);
  const trial: Trial = { ...trusted, wasReady: trusted.wasReady || healthy };
  const turn: Turn = { ...given, trial, memory };

  if (memory.streak && now.ms - memory.streak.since >= policy.minReadyMs) {
    return { trial: { ...trial, state: { kind: "accepted" } }, memory: {}, steps: [] };
  }
  if (state.kind === "stranded") return { trial, memory, steps: [] };
  const restarted = healthy && given.memory.streak !== undefined && memory.streak !== given.memory.streak;
  return tryFurther(turn, state, restarted);
}

function isUnshadowed({ facts, memory }: Turn, state: Trying | Stranded): boolean {
  if (facts.shadow) return false;
  if (state.kind === "stranded") return state.cause.reason === SHADOWED;
  return facts.now.ms - (memory.shadowedSince ?? facts.now.ms) >= SETTLE_MS;
}

/** The revision has not had its trial yet: whatever ran until now may have been the other file's pod. */
function retry({ trial, facts, policy }: Turn): Decision {
  const origin = { since: facts.folderChangedAt, rewritten: facts.live.changedAt, trusted: trial.adopted === true };
  const state: Trying = { kind: "trying", deadline: deadlineIn(policy.timeoutMs, facts.now) };
  return { trial: { ...trial, origin, state }, memory: {}, steps: [] };
}

function remember({ memory, facts, evidence }: Turn, healthy: boolean): Memory {
  const { live, now } = facts;
  const instance = evidence?.instance ?? "";
  const streak = memory.streak?.instance === instance ? memory.streak : { since: now.ms, instance };
  const abandoned = live.kind === "invalid" && !live.missing && !facts.installerBusy;
  return {
    watchingSince: memory.watchingSince,
    streak: healthy ? streak : undefined,
    answeringSince: facts.answer?.kind === "healthy" ? (memory.answeringSince ?? now.ms) : undefined,
    invalidSince: abandoned ? (memory.invalidSince ?? now.ms) : undefined,
    shadowedSince: facts.shadow ? (memory.shadowedSince ?? now.ms) : undefined,
  };
}

function tryFurther(turn: Turn, state: Trying, restarted: boolean): Decision {
  const { facts, policy, memory } = turn;
  const { now } = facts;
  const rebooted = isFromEarlierBoot(state.deadline, now);
  const trial = rebooted ? { ...turn.trial, reboots: turn.trial.reboots + 1 } : turn.trial;
  const granted = deadlineIn(trial.reboots <= REBOOTS_FORGIVEN ? policy.timeoutMs : 0, now);
  const held = facts.held || awaitsKubelet(turn);
  // The time for which the manifest did not parse was no use to its pod.
  const mended = state.finding?.reason === INVALID && facts.live.kind !== "invalid";
  const deadline = pausedWhile(held, rebooted || mended ? granted : state.deadline, now);
  const finding = memory.streak ? undefined : diagnose(turn);

  const early = policy.earlyFallback ? earlyVerdict(turn, finding) : undefined;
  const expired = !held && timeLeft(deadline, now) <= 0 && !awaitsOnlyTime(turn);
  const late = restarted ? cause("CrashLooping", "a container restarted before the pod had stayed healthy") : finding;
  const failure = early ?? (expired ? late : undefined);
  if (failure) return fail({ ...turn, trial }, failure);

  // The record is rewritten when the reason changes, not for each new wording of it.
  const kept = finding?.reason === state.finding?.reason ? state.finding : finding;
  return { trial: { ...trial, state: { kind: "trying", deadline, finding: kept } }, memory, steps: [] };
}

function earlyVerdict(turn: Turn, finding: Cause | undefined): Cause | undefined {
  const { facts, memory } = turn;
  const since = memory.invalidSince ?? memory.shadowedSince;
  if (since !== undefined) return facts.now.ms - since >= SETTLE_MS ? finding : undefined;
  return hopelessCrash(turn);
}

/**
 * The old pod runs on and no new one has come: the kubelet is down, or to it the edit changes nothing. To undo that
 * would be an outage for no gain, so a resident watcher keeps the trial open until the kubelet acts.
 */
function awaitsKubelet({ facts, policy, memory, evidence }: Turn): boolean {
  const oldPodAnswers = facts.answer?.kind === "healthy" && !memory.streak && !facts.shadow;
  return policy.resident && oldPodAnswers && facts.logs !== undefined && !evidence;
}
