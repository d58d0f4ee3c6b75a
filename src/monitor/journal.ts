import { isFallback, type Trial } from "./trial.ts";

/** All that is remembered about one target. */
export interface Journal {
  current?: Trial;
  /** Newest first. */
  past: Trial[];
  /** Fallbacks by reason, since the journal began. */
  fallbacks: Record<string, number>;
}

export const EMPTY_JOURNAL: Journal = { past: [], fallbacks: {} };
const PAST_TRIALS_KEPT = 20;

export function allTrials(journal: Journal): Trial[] {
  return journal.current ? [journal.current, ...journal.past] : journal.past;
}

export function nextTrialId(journal: Journal): number {
  return Math.max(0, ...allTrials(journal).map((trial) => trial.id)) + 1;
}

export function withCurrent(journal: Journal, trial: Trial): Journal {
  const { current } = journal;
  const continued = current?.id === trial.id;
  const counted = continued && isFallback(current.state);
  return {
    current: trial,
    past: current && !continued ? archived(journal, current) : journal.past,
    fallbacks: counted ? journal.fallbacks : tallied(journal, trial),
  };
}

export function withoutCurrent(journal: Journal): Journal {
  return journal.current ? { past: archived(journal, journal.current), fallbacks: journal.fallbacks } : journal;
}

/** The trials that led straight up to this one, and were neither accepted nor undone. */
export function unfinishedBefore(trial: Trial, journal: Journal): Trial[] {
  // A file put back verbatim only interrupted the trial around it.
  const earlier = allTrials(journal).filter(
    ({ id, state }) => id !== trial.id && !(isFallback(state) && state.verbatim),
  );
  const finished = earlier.findIndex(({ state }) => state.kind === "accepted" || isFallback(state));
  return (finished < 0 ? earlier : earlier.slice(0, finished)).filter(({ adopted }) => !adopted);
}

/** Whether the last trial of this revision went badly. */
export function hasFailed(journal: Journal, revision: number): boolean {
  const state = allTrials(journal).find((trial) => trial.revision === revision)?.state;
  return state !== undefined && (isFallback(state) || state.kind === "stranded");
}

/** Notes a trial that began and ended while the current one went on. */
export function withPast(journal: Journal, trial: Trial): Journal {
  return { ...journal, past: archived(journal, trial), fallbacks: tallied(journal, trial) };
}

function archived(journal: Journal, trial: Trial): Trial[] {
  return [trial, ...journal.past].slice(0, PAST_TRIALS_KEPT);
}

function tallied({ fallbacks }: Journal, { state }: Trial): Journal["fallbacks"] {
  if (!isFallback(state)) return fallbacks;
  const { reason } = state.cause;
  return { ...fallbacks, [reason]: (Number(fallbacks[reason]) || 0) + 1 };
}
