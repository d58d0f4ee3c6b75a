/**
 * The kubelet calls the API server before it makes a pod, and that call hangs while etcd is down. If the manifest
 * changes meanwhile, it makes the superseded manifest's pod after all, and then stops it. That pod appears after the
 * write, as the live manifest's does, so only its short life tells them apart.
 */
import { gracePeriodMs } from "../manifest/pod.ts";
import type { LiveFallback } from "./disk.ts";
import type { Facts } from "./facts.ts";
import { replacedRevision, runningContainers } from "./health.ts";
import type { Trial } from "./states.ts";

/** The kubelet signals such a pod within a second or two of its start. */
const STOP_BEGINS_MS = 3000;

/** How long a pod must pass its probes to show that it is not a superseded one, which may use all of its grace. */
export function proofOfOwnPodMs({ mayMeetSupersededPod }: Trial, facts: Facts): number {
  const isIdentified = facts.answer?.kind === "healthy" && facts.answer.identified;
  if (!mayMeetSupersededPod || isIdentified) return 0;
  return STOP_BEGINS_MS + gracePeriodMs(replacedRevision(facts)?.pod);
}

/** An earlier nudge's pod runs the right revision, so it is enough to see that it is not stopped at once. */
export function mayBeEarlierNudge({ nudges, pod }: LiveFallback, facts: Facts): boolean {
  if (nudges === 0 || pod.metadata.uid) return false;
  const starts = runningContainers(facts).flatMap(({ runs }) => runs.slice(-1));
  return starts.some(({ startedAt }) => facts.now.ms - facts.monotonic(startedAt) < STOP_BEGINS_MS);
}
