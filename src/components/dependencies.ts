import type { Pod } from "../manifest/pod.ts";
import { knownComponentOf } from "./component-of.ts";

/** Whether `pod` cannot be healthy while `other`, on the same node, is down. */
export function dependsOn(pod: Pod, other: Pod): boolean {
  const needed = knownComponentOf(other);
  return (needed && knownComponentOf(pod)?.dependsOn?.(needed)) ?? false;
}
