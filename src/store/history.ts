/** What has happened, for `status`, `history` and the metrics. No verdict depends on it. */
import type { TargetRecord } from "../policy/record.ts";
import { goalOf, type Trial } from "../policy/states.ts";

export interface History {
  /** The trials that the record no longer holds, newest first. */
  past: Trial[];
  /** Fallbacks by reason, since the history began. */
  fallbacks: Record<string, number>;
}

export interface Stored {
  record: TargetRecord;
  history: History;
}

export const NO_HISTORY: History = { past: [], fallbacks: {} };
const PAST_TRIALS_KEPT = 20;

/** Newest first. */
export function allTrials({ record, history }: Stored): Trial[] {
  return [...trialsIn(record), ...history.past].toSorted((a, b) => b.id - a.id);
}

/** Puts a new record in the old one's place. The trials that it has dropped become history. */
export function withRecord({ record: before, history }: Stored, record: TargetRecord): Stored {
  const [old, present] = [trialsIn(before), trialsIn(record)];
  const ended = old.filter(({ id }) => !present.some((trial) => trial.id === id));
  const fallbacks = { ...history.fallbacks };
  for (const { id, state } of present) {
    const isCounted = old.some((trial) => trial.id === id && goalOf(trial.state));
    const reason = isCounted ? undefined : goalOf(state)?.cause.reason;
    if (reason) fallbacks[reason] = (Number(fallbacks[reason]) || 0) + 1;
  }
  const past = [...ended, ...history.past].toSorted((a, b) => b.id - a.id).slice(0, PAST_TRIALS_KEPT);
  return { record, history: { past, fallbacks } };
}

function trialsIn({ current, unusable }: TargetRecord): Trial[] {
  return [unusable, current].filter((trial) => trial !== undefined);
}
