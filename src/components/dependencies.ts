import type { Pod } from "../manifest/pod.ts";
import { knownComponentOf } from "./component-of.ts";
import { COMPONENTS } from "./program.ts";

/** Whether `pod` cannot be healthy while `other`, on the same node, is down. */
export function dependsOn(pod: Pod, other: Pod): boolean {
  const needed = knownComponentOf(other);
  return (needed && knownComponentOf(pod)?.dependsOn?.(needed)) ?? false;
}

/** The control plane from etcd on, and then the other pods. */
export function inStartOrder<T extends { pod: Pod }>(items: T[]): T[] {
  const rank = ({ pod }: T): number => {
    const component = knownComponentOf(pod);
    return component ? COMPONENTS.indexOf(component.name) : COMPONENTS.length;
  };
  return items.toSorted((a, b) => rank(a) - rank(b));
}
