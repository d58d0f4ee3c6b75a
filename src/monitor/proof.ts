import { hasDeadSidecar } from "./diagnose.ts";
import type { Evidence } from "./evidence.ts";
import type { Facts } from "./facts.ts";
import { gracePeriodMs, type Pod } from "./pod.ts";
import type { Trial } from "./trial.ts";
import type { Turn } from "./turn.ts";

/** The kubelet's own delay in noticing a manifest and stopping a pod. */
const STOP_MARGIN_MS = 5000;

/** Whether the pod passes its probes, and the answer is known to be its own and not the replaced pod's. */
export function isHealthy(trial: Trial, facts: Facts, evidence: Evidence | undefined): boolean {
  const { answer, live } = facts;
  if (answer?.kind !== "healthy" || live.kind === "invalid" || facts.shadow) return false;
  const proven = answer.identified || trial.origin.trusted || evidence?.proof === true;
  return proven && !hasDeadSidecar(live.pod, evidence);
}

/** Without logs, the replaced pod is known to have gone once its port has closed or its grace has run out. */
export function withTrust({ trial, facts, memory }: Turn, replaced: Pod | undefined): Trial {
  const { answer, now } = facts;
  if (facts.logs || trial.origin.trusted || !answer) return trial;
  const closed = answer.kind === "unhealthy" && answer.contact === "refused";
  const outlived = now.ms - (memory.watchingSince ?? now.ms) >= gracePeriodMs(replaced) + STOP_MARGIN_MS;
  const first = !facts.wayBack && trial.id === 1;
  return closed || outlived || first ? { ...trial, origin: { ...trial.origin, trusted: true } } : trial;
}
