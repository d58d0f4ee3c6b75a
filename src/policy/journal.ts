import type { Disk } from "./facts.ts";
import type { Baseline } from "./running.ts";
import { fallbackOf, isSwapped, type Trial } from "./states.ts";

/** All that is remembered about one target. */
export interface Journal {
  current?: Trial;
  /** Newest first. */
  past: Trial[];
  /** Fallbacks by reason, since the journal began. */
  fallbacks: Record<string, number>;
  baseline?: Baseline;
  probing?: Probing;
}

/** How the watcher asks the pod, so that `status` and `wait` ask it in the same way. */
export interface Probing {
  url?: string;
  nodeIp?: string;
  /** `restarts` is for a pod with no probe that can be run, which is healthy for as long as it keeps running. */
  judgedBy?: "probes" | "restarts";
}

export const EMPTY_JOURNAL: Journal = { past: [], fallbacks: {} };
const PAST_TRIALS_KEPT = 20;

export function allTrials(journal: Journal): Trial[] {
  return journal.current ? [journal.current, ...journal.past] : journal.past;
}

/** The current trial, if it is about what is on the disk now and not about an earlier attempt. */
export function liveTrial({ journal: { current }, live, installation }: Disk): Trial | undefined {
  if (live.kind === "foreign" || current?.revision !== live.revision) return undefined;
  const { state } = current;
  const reinstalled = installation !== undefined && installation.stamp !== current.installation;
  const matches = {
    fallback: () => fallbackOf(state) !== undefined && !(reinstalled && state.phase === "FellBack"),
    invalid: () => !reinstalled && !isSwapped(state) && state.phase !== "Healthy",
    revision: () => !reinstalled && !isSwapped(state) && "digest" in live && live.digest === current.digest,
  };
  return matches[live.kind]() ? current : undefined;
}

/** Stores a trial as the current one. Another that was current becomes history. */
export function withCurrent(journal: Journal, trial: Trial): Journal {
  const recorded = allTrials(journal).find(({ id }) => id === trial.id);
  const reason = fallbackOf(recorded?.state) ? undefined : fallbackOf(trial.state)?.cause.reason;
  const { fallbacks } = journal;
  return {
    ...journal,
    current: trial,
    past: allTrials(journal)
      .filter((other) => other !== recorded)
      .slice(0, PAST_TRIALS_KEPT),
    fallbacks: reason ? { ...fallbacks, [reason]: (Number(fallbacks[reason]) || 0) + 1 } : fallbacks,
  };
}

export function withoutCurrent(journal: Journal): Journal {
  return { ...journal, current: undefined, past: allTrials(journal).slice(0, PAST_TRIALS_KEPT) };
}

/** The trials whose manifests were given to the kubelet as pods, newest first. */
export function triedManifests(journal: Journal): Trial[] {
  return allTrials(journal).filter(({ digest, state }) => digest !== undefined && !fallbackOf(state)?.exact);
}

/** The latest trials, back to the last one that was accepted or undone. */
export function unfinishedTrials(journal: Journal): Trial[] {
  const trials = triedManifests(journal);
  const finished = trials.findIndex(({ state }) => state.phase === "Healthy" || fallbackOf(state));
  return finished < 0 ? trials : trials.slice(0, finished);
}

/** What last-known-good is by the record, for when its link cannot be written. */
export function recordedGood(journal: Journal): number | undefined {
  const good = ({ state, revision }: Trial): number | undefined =>
    state.phase === "Healthy" ? revision : fallbackOf(state)?.exact ? undefined : fallbackOf(state)?.to;
  return allTrials(journal)
    .map(good)
    .find((revision) => revision !== undefined);
}

/** Of these trials, the revisions below `revision` that were seen to work and have not failed since. */
export function workedBefore(revision: number, journal: Journal, trials = allTrials(journal)): number[] {
  // A manifest that guard found may have been ready, and been edited before it could be accepted.
  return trials
    .filter(
      ({ state, arrival, progress }) => state.phase === "Healthy" || (arrival === "found" && progress === "Ready"),
    )
    .map((trial) => trial.revision)
    .filter((older) => older < revision && !hasFailed(journal, older));
}

/** Revisions that last-known-good does not show yet, as after a kill. A fallback or rollback since then overrules them. */
export function workedSince(good: number | undefined, revision: number, journal: Journal): number[] {
  const trials = triedManifests(journal).filter((trial) => trial.revision < revision);
  const undone = trials.findIndex(({ state }) => fallbackOf(state));
  return workedBefore(revision, journal, undone < 0 ? trials : trials.slice(0, undone)).filter(
    (older) => older > (good ?? -1),
  );
}

/** Whether the last trial of this revision went badly. */
export function hasFailed(journal: Journal, revision: number): boolean {
  const state = allTrials(journal).find((trial) => trial.revision === revision)?.state;
  return state !== undefined && state.phase !== "Trial" && state.phase !== "Healthy";
}
