/** How a pod's program bears on the timing of a trial. */
import type { Pod } from "../manifest/pod.ts";
import { componentOf } from "./component-of.ts";

export function defaultMinReadyMs(pod: Pod): number {
  return componentOf(pod).minReadyMs ?? 10_000;
}

/** A fresh kubelet deletes no pod until this one answers. */
export function kubeletWaitsFor(pod: Pod): boolean {
  return componentOf(pod).kubeletWaitsForIt ?? false;
}
