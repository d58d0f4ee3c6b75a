/** Which trial the disk is in: the recorded one, or a new one. The disk outranks the record. */
import { approvalFor } from "./approval.ts";
import { skippedRevisions } from "./data-mark.ts";
import { deadlineIn } from "./deadline.ts";
import { type LiveFallback, liveTrial } from "./disk.ts";
import { hasCrashedInstead } from "./empty-cluster.ts";
import type { Facts, Judging, Settings } from "./facts.ts";
import { fallbackDeadline } from "./fallback.ts";
import { requestFor } from "./record.ts";
import { filesOnTrial, goalOf, isAtRest, isSwapped, liveRevision, REASON, type Trial } from "./states.ts";
import { begin, newTrial, noteSwap, repeatSwap, resumeTrial } from "./transitions.ts";

/** Gives nothing while there is nothing to judge. */
export function followDisk(facts: Facts, settings: Settings): Judging | undefined {
  const { live, record, now } = facts;
  if (live.kind === "fallback") return followFallback(live, facts, settings);
  const deadline = deadlineIn(settings.timeoutMs, now);
  const recorded = liveTrial(facts);
  if (recorded) {
    const same = { ...record, current: recorded };
    return isVerdictOutdated(recorded, facts) ? resumeTrial(same, deadline, facts) : same;
  }

  const ended = record.current;
  const goal = ended?.revision === live.revision && !isAtRest(ended.state) ? goalOf(ended.state) : undefined;
  // A manifest that breaks under a fallback is still that fallback's to write.
  if (live.kind === "invalid" && ended && goal) return repeatSwap({ ...record, current: ended }, goal, facts);
  const trial = newTrial(record, { phase: "Trial", deadline }, facts);
  // The monitor came a moment before the manifest, which is no trial of its own.
  const cameEarly = ended?.revision === live.revision && ended.state.phase === "Trial" && ended.digest === undefined;
  const { restart, writtenFiles, noSurge } = requestFor(record, trial.digest) ?? {};
  const earlierFiles = filesOnTrial(ended);
  return begin(record, {
    ...trial,
    restart,
    noSurge,
    writtenFiles: earlierFiles ? { ...earlierFiles, ...writtenFiles } : writtenFiles,
    id: cameEarly ? ended.id : trial.id,
    replaced: replacedRevision(facts),
    mayMeetSupersededPod: cameEarly ? ended.mayMeetSupersededPod : ended && !isAtRest(ended.state),
    approval: approvalFor(trial, facts),
    noFallback: whyNoFallback(trial, ended, facts),
  });
}

function followFallback(live: LiveFallback, facts: Facts, settings: Settings): Judging | undefined {
  const { record, rollback } = facts;
  const current = record.current?.revision === live.revision ? record.current : undefined;
  // An installer that retries has written the monitor's pod, and not yet the manifest.
  if (current?.state.phase === "FellBack" && !liveTrial(facts) && !rollback) return undefined;
  const intended = goalOf(current?.state);
  if (current && isSwapped(current.state) && intended?.to === live.to) return { ...record, current };

  const goal = { ...intended, to: live.to, digest: live.digest, cause: live.cause };
  const judging = current
    ? { ...record, current }
    : begin(record, newTrial(record, { phase: "FallingBack", fallback: goal }, facts));
  return noteSwap(judging, goal, fallbackDeadline(facts, settings), facts);
}

/** The verdict was on the file and not on its pod, and no longer holds. */
function isVerdictOutdated({ state }: Trial, facts: Facts): boolean {
  const { live, shadow } = facts;
  if ("cause" in state && state.cause.reason === REASON.emptyCluster) return hasCrashedInstead(facts);
  if ("cause" in state && state.cause.reason === REASON.shadowed) return !shadow;
  return goalOf(state)?.cause.reason === REASON.invalid && live.kind === "revision" && !live.refusal;
}

function replacedRevision(facts: Facts): number | undefined {
  const { record, live, fallbackTarget } = facts;
  const skipped = skippedRevisions(facts, live).map(({ number }) => number);
  if (skipped.length > 0) return Math.max(...skipped);
  const ended = record.current;
  if (!ended) return fallbackTarget?.number;
  const ranNothingElse = liveRevision(ended) === live.revision || (ended.digest === undefined && !goalOf(ended.state));
  return ranNothingElse ? ended.replaced : liveRevision(ended);
}

function whyNoFallback({ arrival }: Trial, before: Trial | undefined, facts: Facts): string | undefined {
  if (arrival === "found") return "guard found it in place, or it came while guard was paused";
  if (arrival === "installed" || !before) return undefined;
  return wasBrokenAnyway(before, facts) ? "the manifest before it did not work either" : undefined;
}

/** A person who is repairing a pod that no edit broke must not have each attempt undone. */
function wasBrokenAnyway({ state, arrival, noFallback, wasReady }: Trial, { files, record }: Facts): boolean {
  if (state.phase === "Trial") return noFallback !== undefined && !wasReady;
  if (state.phase !== "Failed") return false;
  // A fallback that the kubelet never started, that met other files, or that has no probe, is not known to be broken.
  const metOtherFiles = files?.changed.some(({ inUse, obstacle }) => inUse && !obstacle);
  const isUnknown =
    state.cause.reason === REASON.neverStarted || metOtherFiles || record.probing?.judgedBy === "restarts";
  if (state.kind === "FallbackDown") return !isUnknown;
  const isRecovering = state.kind === "Relapsed" && wasReady;
  const neverRan =
    state.cause.reason === REASON.shadowed || (arrival === "found" && state.cause.reason === REASON.invalid);
  return noFallback !== undefined && !isRecovering && !neverRan;
}
