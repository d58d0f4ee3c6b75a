/** The starts of a listed pod's containers, and which of them the baseline does not have. */
import type { PodInstance, Run } from "./evidence.ts";
import type { Baseline, Start } from "./record.ts";

/** The runtime and the logs give slightly different times for one start. */
const SAME_START_MS = 2000;

export function startsSince(before: Start | undefined, runs: Run[]): number {
  const last = runs.at(-1);
  if (!last) return 0;
  // A pod that comes back counts its restarts anew, from the last log that the kubelet has not deleted.
  const isRecounted = ({ restart, startedAt }: Start): boolean =>
    last.restart < restart
      ? last.startedAt > startedAt
      : runs.some((run) => run.restart === restart && Math.abs(run.startedAt - startedAt) > SAME_START_MS);
  if (before && !isRecounted(before)) return Math.max(0, last.restart - before.restart);
  const left = before && runs.findLast((run) => run.restart < before.restart && run.startedAt < before.startedAt);
  return last.restart - (left?.restart ?? -1);
}

export function hasStartedSince({ starts }: Baseline, { uid, containers }: PodInstance): boolean {
  return Object.entries(containers).some(([name, runs]) => startsSince(starts?.[uid]?.[name], runs) > 0);
}

export function hasChangedSince(baseline: Baseline, pod: PodInstance): boolean {
  return !baseline.starts?.[pod.uid] || hasStartedSince(baseline, pod);
}

export function mayBeUp(pod: PodInstance): boolean {
  return startTimes(pod).length > 0 && !pod.stopped;
}

export function timesOf(pod: PodInstance): number[] {
  return [pod.createdAt, ...startTimes(pod)];
}

export function startTimes({ containers }: PodInstance): number[] {
  return Object.values(containers).flatMap((runs) => runs.map(({ startedAt }) => startedAt));
}
