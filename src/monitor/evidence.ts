import { allContainers, lastingContainers, type Pod, probedContainers } from "../manifest/pod.ts";
import type { LastError, PodInstance, Run } from "../policy/evidence.ts";
import { lastRestart, lastRestartBefore, logsSince, newest } from "./origin.ts";
import type { Origin } from "./trial.ts";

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

/** `notPod` is a pod known to be another manifest's, however it behaves. */
export function gather(
  pod: Pod,
  origin: Origin,
  logs: PodInstance[] | undefined,
  notPod?: string,
): Evidence | undefined {
  const pinned = pod.metadata.uid;
  const candidates = logsSince(origin, logs ?? []).filter(({ uid }) => (pinned ? uid === pinned : uid !== notPod));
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
        starts: lastRestart(runs) - lastRestartBefore(origin, log, container.name),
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

export function lastEnding({ runs }: Started): LastError | undefined {
  return runs.findLast((run) => run.lastError)?.lastError;
}
