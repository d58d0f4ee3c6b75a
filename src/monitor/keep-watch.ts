import { cause } from "../manifest/cause.ts";
import { newTrial } from "./follow.ts";
import { liveRevision, type Trial } from "./trial.ts";
import type { Decision, Turn } from "./turn.ts";

/** Longer than a missed probe or two. */
const RELAPSE_AFTER_MS = 10_000;

/** After a verdict, a resident watcher reports a pod that turns unhealthy. It rewrites nothing: no edit is to blame. */
export function keepWatch({ trial, memory, facts, policy }: Turn): Decision {
  const { answer, live, now } = facts;
  if (!policy.resident || facts.held || answer?.kind !== "unhealthy") return { trial, memory: {}, steps: [] };
  const unhealthySince = memory.unhealthySince ?? now.ms;
  if (now.ms - unhealthySince < Math.min(RELAPSE_AFTER_MS, policy.timeoutMs)) {
    return { trial, memory: { unhealthySince }, steps: [] };
  }
  const why = cause(answer.cause.reason, `unhealthy with no edit: ${answer.cause.message}`);
  const relapse: Trial = {
    ...newTrial(facts, liveRevision(trial), now),
    digest: live.kind === "trial" ? live.digest : facts.wayBack?.digest,
    noWayBack: "no edit caused this",
    origin: { since: now.wall, rewritten: live.changedAt, trusted: true },
    state: { kind: "stranded", cause: why, final: false },
  };
  return { trial: relapse, memory: {}, steps: [] };
}
