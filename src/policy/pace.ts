import type { Facts } from "./facts.ts";
import { runningContainers } from "./health.ts";
import { isAtRest, type State } from "./states.ts";

export const PACE_MS = { resting: 3000, patient: 2000, usual: 1000, hurried: 250 };
/** A program that cannot work at all has usually exited by then. */
const QUICK_CRASH_MS = 5000;

/** How soon the next turn could learn something that matters. */
export function paceOf(state: State, facts: Facts): number {
  const { answer, pods, running } = facts;
  if (isAtRest(state) && answer && answer.kind !== "unhealthy") return PACE_MS.resting;
  if (state.phase === "FallingBack") return PACE_MS.hurried;
  if (state.phase !== "Trial") return PACE_MS.usual;
  // The start that follows a first crash comes within a second, and its end may settle the trial.
  const hasCrashed = runningContainers(facts).some(
    ({ starts, runs }) =>
      starts <= 2 &&
      runs.some(({ lastError, status }) => lastError?.kind === "usage" || status?.kind === "exited") &&
      runs.some(({ startedAt }) => facts.now.wall - startedAt < QUICK_CRASH_MS),
  );
  // While the previous pod stops, each moment is part of an outage.
  if (hasCrashed || (running.kind === "previous" && answer?.kind === "unhealthy" && facts.kubelet === "up"))
    return PACE_MS.hurried;
  // With no list of pods no verdict comes early, and a server that says no is the dearest to ask.
  return !pods && answer?.kind === "unhealthy" && answer.contact === "answered" ? PACE_MS.patient : PACE_MS.usual;
}
