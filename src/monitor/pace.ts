import { isAnswering } from "./answer.ts";
import { lastEnding } from "./evidence.ts";
import { isAtRest } from "./trial.ts";
import type { Turn } from "./turn.ts";

export const PACE_MS = { resting: 3000, patient: 2000, usual: 1000, hurried: 250 };

/** How soon the next turn could learn something that matters. */
export function paceOf({ trial: { state }, facts, policy, evidence }: Omit<Turn, "memory">): number {
  const { answer, logs } = facts;
  if (isAtRest(state) && policy.resident && isAnswering(answer)) return PACE_MS.resting;
  if (state.kind === "swapping" || (state.kind === "returning" && !state.overdue)) return PACE_MS.hurried;
  if (state.kind !== "trying") return PACE_MS.usual;
  // The start that follows a usage error comes within a second, and settles the trial.
  const doomed = evidence?.started.some((each) => each.starts === 1 && lastEnding(each)?.kind === "usage");
  if (doomed) return PACE_MS.hurried;
  // Without logs no verdict comes early, and a server that says no is the dearest to ask.
  return !logs && answer?.kind === "unhealthy" && answer.contact === "answered" ? PACE_MS.patient : PACE_MS.usual;
}
