import type { Instant } from "./deadline.ts";
import type { Ending, PodLog, Run } from "./facts.ts";
import { allContainers, lastingContainers, type Pod, probedContainers } from "./pod.ts";
import type { Origin } from "./trial.ts";

const CLOCK_SLACK_MS = 5000;
const AGES_MS = 1e15;

/** What the kubelet's logs show of the pod that the live manifest made. */
export interface Evidence {
  uid: string;
  /** The containers that have started since the manifest appeared. */
  started: Started[];
  /** Every probed container has started, so the replaced pod has gone. */
  proof: boolean;
  /** Changes with each start of any container. */
  instance: string;
  /** The starts are in the replaced pod's folder, and may be that pod's. */
  doubtful: boolean;
}

export interface Started {
  container: string;
  /** An init container that the pod has moved on from. */
  completed: boolean;
  starts: number;
  runs: Run[];
}

/** Fixes what came before the manifest, once, so that later steps of the wall clock change nothing. */
export function anchored(origin: Origin, logs: PodLog[] | undefined, now: Instant): Origin {
  if (origin.before || !logs) return origin;
  // A time in the future was stamped before the clock was set back, so it is older than any other.
  const corrected = (time: number): number => (time > now.wall + CLOCK_SLACK_MS ? time - AGES_MS : time);
  const isEarlier = (time: number): boolean => corrected(time) < origin.since;
  const earlier = logs
    .map((log) => withRuns(log, (run) => isEarlier(run.startedAt)))
    .filter((log) => isEarlier(log.createdAt) || Object.keys(log.containers).length > 0);
  const lastRestarts = (log: PodLog): Record<string, number> =>
    Object.fromEntries(Object.entries(log.containers).map(([name, runs]) => [name, lastRestart(runs)]));
  return {
    ...origin,
    before: Object.fromEntries(earlier.map((log) => [log.uid, lastRestarts(log)])),
    lastStart: Math.max(origin.since, ...earlier.flatMap(startTimes)),
    replacedPod: newest(earlier, corrected)?.uid,
  };
}

/** `notPod` is a pod known to be another manifest's, however it behaves. */
export function gather(pod: Pod, origin: Origin, logs: PodLog[] | undefined, notPod?: string): Evidence | undefined {
  const pinned = pod.metadata.uid;
  const lastBefore = (log: PodLog, container: string): number => {
    const last = origin.before?.[log.uid]?.[container] ?? -1;
    // A pod that comes back after its logs were deleted counts its restarts from zero again.
    const isRecount = ({ restart, startedAt }: Run): boolean =>
      restart <= last && startedAt > (origin.lastStart ?? startedAt);
    return log.containers[container]?.some(isRecount) ? -1 : last;
  };
  const candidates = (logs ?? [])
    .filter((log) => (pinned ? log.uid === pinned : log.uid !== notPod))
    .map((log) => withRuns(log, (run, container) => run.restart > lastBefore(log, container)))
    .filter((log) => !origin.before?.[log.uid] || Object.keys(log.containers).length > 0);
  const log = newest(candidates.filter(({ uid }) => uid !== origin.replacedPod)) ?? newest(candidates);
  if (!log) return undefined;

  const hasStarted = ({ name }: { name: string }): boolean => Object.hasOwn(log.containers, name);
  const pastInit = pod.spec.containers.some(hasStarted);
  const started = allContainers(pod)
    .filter(hasStarted)
    .map((container): Started => {
      const runs = log.containers[container.name] ?? [];
      return {
        container: container.name,
        completed: pastInit && !lastingContainers(pod).includes(container),
        starts: lastRestart(runs) - lastBefore(log, container.name),
        runs,
      };
    });
  return {
    uid: log.uid,
    started,
    proof: probedContainers(pod).every(hasStarted),
    instance: `${log.uid} ${started.map(({ starts }) => starts)}`,
    doubtful: !pinned && log.uid === origin.replacedPod,
  };
}

export function lastEnding({ runs }: Started): Ending | undefined {
  return runs.findLast((run) => run.ending)?.ending;
}

function withRuns(log: PodLog, keep: (run: Run, container: string) => boolean): PodLog {
  const containers = Object.entries(log.containers)
    .map(([name, runs]) => [name, runs.filter((run) => keep(run, name))] as const)
    .filter(([, runs]) => runs.length > 0);
  return { ...log, containers: Object.fromEntries(containers) };
}

function startTimes(log: PodLog): number[] {
  return Object.values(log.containers).flatMap((runs) => runs.map((run) => run.startedAt));
}

function lastRestart(runs: Run[]): number {
  return runs.at(-1)?.restart ?? -1;
}

function newest(logs: PodLog[], corrected: (time: number) => number = Number): PodLog | undefined {
  const lastActive = (log: PodLog): number => {
    const starts = startTimes(log);
    return Math.max(...(starts.length > 0 ? starts : [log.createdAt]).map((time) => corrected(time)));
  };
  return logs.toSorted((a, b) => lastActive(a) - lastActive(b)).at(-1);
}
