import type { Facts } from "./facts.ts";
import { runningContainers } from "./health.ts";
import { isAtRest, type State } from "./states.ts";

export const PACE_MS = { resting: 3000, patient: 2000, usual: 1000, hurried: 250 };
/** A program that cannot work at all has usually exited by then. */
const QUICK_CRASH_MS = 5000;

/** How soon the next turn could learn something that matters. */
export function paceOf(state: State, facts: Facts): number {
  const { answer, running } = facts;
  if (isAtRest(state) && answer && answer.kind !== "unhealthy") return PACE_MS.resting;
  if (state.phase === "FallingBack") return PACE_MS.hurried;
  if (state.phase !== "Trial") return PACE_MS.usual;
  const justStarted = runningContainers(facts).filter(({ runs }) =>
    runs.some(({ startedAt }) => facts.now.ms - facts.monotonic(startedAt) < QUICK_CRASH_MS),
  );
  // The start that follows a first crash comes within a second, and its end may settle the trial.
  const hasCrashed = justStarted.some(
    ({ starts, runs }) =>
      starts <= 2 && runs.some(({ lastError, status }) => lastError?.kind === "usage" || status?.kind === "exited"),
  );
  // While the previous pod stops, each moment is part of an outage.
  if (hasCrashed || (running.kind === "previous" && answer?.kind === "unhealthy" && facts.kubelet === "up"))
    return PACE_MS.hurried;
  // A server that is up and says no is the dearest to ask, and only time brings its verdict.
  const saysNo = answer?.kind === "unhealthy" && answer.contact === "answered";
  return saysNo && justStarted.length === 0 ? PACE_MS.patient : PACE_MS.usual;
}
