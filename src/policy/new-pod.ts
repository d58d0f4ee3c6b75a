/** A pod that a command has added has no revision to go back to. Before it there was no pod, so that is what comes back. */
import { whyNotAtFault } from "../components/data.ts";
import { type Cause, cause } from "../manifest/cause.ts";
import { refusedApproval } from "./approval.ts";
import { deadlineIn } from "./deadline.ts";
import type { Facts, Judging, Move, Step, Turn } from "./facts.ts";
import { keepLogs } from "./fallback.ts";
import { type Health, mayWork } from "./health.ts";
import { beginRemoval, resumeTrial } from "./transitions.ts";

const REMOVE: Step = { kind: "remove" };

/** Gives nothing for any other pod, nor for one that only waits for others, as etcd does for its quorum. */
export function removeIfNew(record: Judging, failure: Cause, facts: Facts): Move | undefined {
  const { current, added, good } = record;
  const { live, answer } = facts;
  if (live.kind !== "revision" || live.digest !== added || good !== undefined) return undefined;
  if (answer?.kind === "unhealthy" && whyNotAtFault(live.pod, answer)) return undefined;
  const why = cause(failure.reason, `${failure.message}; the pod was new, so its manifest was removed`);
  return { record: beginRemoval(record, why, facts), steps: [...keepLogs(current, facts), REMOVE] };
}

/** A kill or a failed write has held up the removal. It stays owed, unless the pod may have come up meanwhile. */
export function finishRemoval({ facts, settings }: Turn, record: Judging, health: Health): Move {
  if (!mayWork(health) || refusedApproval(record.current, facts.now)) return { record, steps: [REMOVE] };
  const resumed = resumeTrial(record, deadlineIn(settings.timeoutMs, facts.now), facts);
  return { record: { ...resumed, added: record.current.digest } };
}
