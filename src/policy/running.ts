/** Which pod is running: the live manifest's, the one before it, or either. `baseline.ts` keeps the evidence. */
import { allContainers, lastingContainers, type Pod } from "../manifest/pod.ts";
import type { LiveFallback, LiveRevision } from "./disk.ts";
import type { PodInstance, Run } from "./evidence.ts";
import type { Baseline } from "./record.ts";
import { hasStartedSince, startsSince } from "./starts.ts";
import type { RestartStage } from "./states.ts";

export type Running =
  /** Made from the live manifest. It has no UID where it has run all along and no list shows it. */
  | { kind: "new"; uid?: string; containers: ContainerRuns[] }
  /** The kubelet has not made the live manifest's pod yet. */
  | { kind: "previous"; uid: string }
  /** It has a UID where there is a pod that may be either. */
  | { kind: "unknown"; why: string; uid?: string };

/** A container that has started at least once. */
export interface ContainerRuns {
  name: string;
  /** An init container that the pod has moved on from. */
  completed: boolean;
  /** Since the manifest was written. */
  starts: number;
  runs: Run[];
}

export function whichPodRuns(
  baseline: Baseline,
  live: LiveRevision | LiveFallback,
  pods: PodInstance[] | undefined,
  restart?: RestartStage,
): Running {
  const { pod: uid, madeFrom: identity } = baseline;
  const pod = pods?.find((each) => each.uid === uid);
  const awaitsRestart = restart === "owed" || (restart === "begun" && !(pod && hasStartedSince(baseline, pod)));
  if (awaitsRestart && pod) return { kind: "previous", uid: pod.uid };
  if (identity === live.identity) {
    return { kind: "new", uid: pod?.uid, containers: pod ? containersOf(live.pod, pod, baseline) : [] };
  }
  if (!pods || uid === undefined) return { kind: "unknown", why: "neither the runtime nor the pod logs show the pod" };
  if (identity === undefined) return { kind: "unknown", why: "the pod was made while nothing was watching", uid };
  // To the kubelet, the new manifest may be the same pod.
  if (pod && hasStartedSince(baseline, pod)) return { kind: "unknown", why: "the previous pod has restarted", uid };
  return { kind: "previous", uid };
}

function containersOf(manifest: Pod, pod: PodInstance, baseline: Baseline): ContainerRuns[] {
  const runsOf = ({ name }: { name: string }): Run[] =>
    (Object.hasOwn(pod.containers, name) && pod.containers[name]) || [];
  const pastInit = manifest.spec.containers.some((container) => runsOf(container).length > 0);
  return allContainers(manifest)
    .filter((container) => runsOf(container).length > 0)
    .map((container) => ({
      name: container.name,
      completed: pastInit && !lastingContainers(manifest).includes(container),
      starts: startsSince(baseline.starts?.[pod.uid]?.[container.name], runsOf(container)),
      runs: runsOf(container),
    }));
}
