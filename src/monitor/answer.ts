import type { Answer } from "../policy/evidence.ts";

export function isAnswering(answer: Answer | undefined): boolean {
  return answer !== undefined && answer.kind !== "unhealthy";
}

export function isPortClosed(answer: Answer | undefined): boolean {
  return answer?.kind === "unhealthy" && answer.contact === "refused";
}
