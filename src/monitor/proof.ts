import { gracePeriodMs, type Pod } from "../manifest/pod.ts";
import { isPortClosed } from "./answer.ts";
import { hasDeadSidecar } from "./diagnose.ts";
import type { Trial } from "./trial.ts";
import type { Turn } from "./turn.ts";

/** The kubelet's own delay in noticing a manifest and stopping a pod. */
const STOP_MARGIN_MS = 5000;
const RESCAN_MS = 20_000;

/** Whether the pod passes its probes, and the answer is known to be its own and not the replaced pod's. */
export function isHealthy({ trial, facts, evidence }: Turn): boolean {
  const { answer, live } = facts;
  if (answer?.kind !== "healthy" || live.kind === "invalid" || facts.shadow) return false;
  const proven = answer.identified || trial.origin.trusted || evidence?.proof === true;
  return proven && !hasDeadSidecar(live.pod, evidence);
}

/** Trusts the answers from now on, once no start can show whose they are and the replaced pod must have gone. */
export function withTrust(turn: Turn, replaced: Pod | undefined): Trial {
  const { trial, facts } = turn;
  if (trial.origin.trusted || !facts.answer) return trial;
  const stopMs = gracePeriodMs(replaced) + STOP_MARGIN_MS;
  const trusted = facts.logs ? wasSpared(turn, stopMs) : hasGone(turn, stopMs);
  return trusted ? { ...trial, origin: { ...trial.origin, trusted } } : trial;
}

/** Whether a healthy answer lacks nothing to count but the time in which another's pod would have been stopped. */
export function awaitsOnlyTime({ trial, facts, memory, evidence }: Turn): boolean {
  const unprovable = !facts.logs || (trial.origin.unsure === true && !evidence);
  return unprovable && !memory.streak && !facts.shadow && facts.answer?.kind === "healthy";
}

/** Without logs, the replaced pod is known to have gone once its port has closed or its grace has run out. */
function hasGone({ trial, facts: { answer, now, wayBack }, memory }: Turn, stopMs: number): boolean {
  const first = !wayBack && trial.id === 1;
  return isPortClosed(answer) || first || now.ms - (memory.watchingSince ?? now.ms) >= stopMs;
}

/** A pod that may be the manifest's own is that, if it goes on answering long after the kubelet would have stopped it. */
function wasSpared(turn: Turn, stopMs: number): boolean {
  const { now } = turn.facts;
  return awaitsOnlyTime(turn) && now.ms - (turn.memory.answeringSince ?? now.ms) >= RESCAN_MS + stopMs;
}
