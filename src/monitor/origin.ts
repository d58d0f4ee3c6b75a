import type { PodInstance, Run } from "../policy/evidence.ts";
import type { Instant } from "./deadline.ts";
import type { Origin } from "./trial.ts";

const CLOCK_SLACK_MS = 5000;
const AGES_MS = 1e15;

/**
 * Fixes what came before the manifest, once, so that later steps of the wall clock change nothing.
 * The manifest may have been there since `earliest`, in which case a pod made after that may be its own.
 */
export function anchored(origin: Origin, logs: PodInstance[] | undefined, now: Instant, earliest?: number): Origin {
  if (origin.before || !logs) return origin;
  // A time in the future was stamped before the clock was set back, so it is older than any other.
  const corrected = (time: number): number => (time > now.wall + CLOCK_SLACK_MS ? time - AGES_MS : time);
  const isEarlier = (time: number): boolean => corrected(time) < origin.since;
  const earlier = logs
    .map((log) => withRuns(log, (run) => isEarlier(run.startedAt)))
    .filter((log) => isEarlier(log.createdAt) || hasRuns(log));
  const lastRestarts = (log: PodInstance): Record<string, number> =>
    Object.fromEntries(Object.entries(log.containers).map(([name, runs]) => [name, lastRestart(runs)]));
  const replaced = newest(earlier, corrected);
  // The pod that was taken to run on is not the last one to have started.
  const usurped = replaced && origin.pod !== undefined && origin.pod !== replaced.uid;
  const trusted = origin.trusted && !usurped;
  const recent = replaced && earliest !== undefined && corrected(replaced.createdAt) > earliest;
  return {
    ...origin,
    before: Object.fromEntries(earlier.map((log) => [log.uid, lastRestarts(log)])),
    stamps: earlier.flatMap((log) => [log.createdAt, ...startTimes(log)]),
    replacedPod: replaced?.uid,
    trusted,
    unsure: origin.unsure || (!trusted && (usurped || recent)) || undefined,
  };
}

/** The pods that were made, or have had a start, since the origin. Each keeps only its runs since then. */
export function logsSince(origin: Origin, logs: PodInstance[]): PodInstance[] {
  return logs
    .map((log) => withRuns(log, (run, container) => run.restart > lastRestartBefore(origin, log, container)))
    .filter((log) => !origin.before?.[log.uid] || hasRuns(log));
}

export function lastRestartBefore(origin: Origin, log: PodInstance, container: string): number {
  const last = origin.before?.[log.uid]?.[container] ?? -1;
  // A pod that comes back after its logs were deleted counts its restarts from zero again.
  const isRecount = ({ restart, startedAt }: Run): boolean =>
    restart <= last && origin.stamps?.includes(startedAt) === false;
  return log.containers[container]?.some(isRecount) ? -1 : last;
}

export function lastRestart(runs: Run[]): number {
  return runs.at(-1)?.restart ?? -1;
}

export function newest(logs: PodInstance[], corrected: (time: number) => number = Number): PodInstance | undefined {
  const lastActive = (log: PodInstance): number => {
    const starts = startTimes(log);
    return Math.max(...(starts.length > 0 ? starts : [log.createdAt]).map((time) => corrected(time)));
  };
  return logs.toSorted((a, b) => lastActive(a) - lastActive(b)).at(-1);
}

export function hasRuns(log: PodInstance): boolean {
  return Object.keys(log.containers).length > 0;
}

function withRuns(log: PodInstance, keep: (run: Run, container: string) => boolean): PodInstance {
  const containers = Object.entries(log.containers)
    .map(([name, runs]) => [name, runs.filter((run) => keep(run, name))] as const)
    .filter(([, runs]) => runs.length > 0);
  return { ...log, containers: Object.fromEntries(containers) };
}

function startTimes(log: PodInstance): number[] {
  return Object.values(log.containers).flatMap((runs) => runs.map((run) => run.startedAt));
}
