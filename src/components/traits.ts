/** How a pod's program bears on the timing of a trial. */
import type { Pod } from "../manifest/pod.ts";
import type { FailedProbe } from "./component.ts";
import { componentOf } from "./component-of.ts";

export function defaultMinReadyMs(pod: Pod): number {
  return componentOf(pod).minReadyMs ?? 10_000;
}

/** A fresh kubelet deletes no pod until the API answers, which needs this one. */
export function kubeletWaitsFor(pod: Pod): boolean {
  return componentOf(pod).kubeletWaitsForIt ?? false;
}

/** Whether a probe that goes on failing in this way will never pass. */
export function isLastingFault(pod: Pod, probe: FailedProbe): boolean {
  return probe.status === 401 || probe.status === 403 || componentOf(pod).isLastingFault?.(probe) === true;
}
