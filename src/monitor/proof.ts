import { hasDeadSidecar } from "./diagnose.ts";
import type { Evidence } from "./evidence.ts";
import type { Facts } from "./facts.ts";
import { gracePeriodMs, type Pod } from "./pod.ts";
import { isAtRest, type Trial } from "./trial.ts";
import type { Turn } from "./turn.ts";

/** The kubelet's own delay in noticing a manifest and stopping a pod. */
const STOP_MARGIN_MS = 5000;
const RESCAN_MS = 20_000;

/** Whether the pod passes its probes, and the answer is known to be its own and not the replaced pod's. */
export function isHealthy(trial: Trial, facts: Facts, evidence: Evidence | undefined): boolean {
  const { answer, live } = facts;
  if (answer?.kind !== "healthy" || live.kind === "invalid" || facts.shadow) return false;
  const proven = answer.identified || trial.origin.trusted || evidence?.proof === true;
  return proven && !hasDeadSidecar(live.pod, evidence);
}

/** Without logs, the replaced pod is known to have gone once its port has closed or its grace has run out. */
export function withTrust({ trial, facts, memory, policy }: Turn, replaced: Pod | undefined): Trial {
  const { answer, now } = facts;
  if (trial.origin.trusted || !answer) return trial;
  const trusting: Trial = { ...trial, origin: { ...trial.origin, trusted: true } };
  if (facts.logs) return policy.resident && ranUnseen(trial, facts, replaced) ? trusting : trial;
  const closed = answer.kind === "unhealthy" && answer.contact === "refused";
  const outlived = now.ms - (memory.watchingSince ?? now.ms) >= gracePeriodMs(replaced) + STOP_MARGIN_MS;
  const first = !facts.wayBack && trial.id === 1;
  return closed || outlived || first ? trusting : trial;
}

/**
 * An edit that was made while guard was away may have been touched since, and then its own pod looks like an older
 * one. That pod came after the last verdict, and still runs long after the kubelet would have replaced it.
 */
function ranUnseen({ origin }: Trial, { logs, journal, now, answer }: Facts, replaced: Pod | undefined): boolean {
  const running = logs?.find(({ uid }) => uid === origin.replacedPod);
  const [verdict] = journal.past;
  if (!running || !verdict || !isAtRest(verdict.state) || running.createdAt <= verdict.changed) return false;
  const spared = now.wall - origin.since >= RESCAN_MS + gracePeriodMs(replaced) + STOP_MARGIN_MS;
  return spared && answer?.kind === "healthy" && logs?.every(({ uid }) => origin.before?.[uid]) === true;
}
