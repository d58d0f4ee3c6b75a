/** When a copy can be kept from the cluster with certainty. In any doubt, no copy is started. */
import { posix } from "node:path";
import { type Program, programOf } from "../components/program.ts";
import { allContainers, type Container, ETCD, type Pod } from "../manifest/pod.ts";

/** A pod, and the control-plane component that it runs. */
export interface Component extends Program {
  pod: Pod;
}

export function componentOf(pod: Pod): Component | undefined {
  const program = programOf(pod);
  return program && { ...program, pod };
}

export function wordsOf({ command = [], args = [] }: Container): string[] {
  return [...command, ...args].map(String);
}

export function runsDirectly({ name, container }: Component): boolean {
  return posix.basename(String(container.command?.[0] ?? "")) === name;
}

/** Why flags of ours might not be the last word on where the copy listens and connects. */
export function isolationDoubt(component: Component): string | undefined {
  const { name, pod, container, settings } = component;
  const [, ...words] = wordsOf(container);
  if (!container.command?.length) return `the image's entrypoint starts ${name}, and may do more than that`;
  if (!runsDirectly(component)) return `${name} is started by a wrapper or a script`;
  if (words.some((word) => /^[^=]*\$\(/.test(word)) || container.envFrom?.length) {
    return "some of its settings come from variables that only the kubelet can fill in";
  }
  const overriding = (name === ETCD ? ["config-file", "proxy"] : ["openshift-config"]).find(
    (flag) => settings.get(flag) && settings.get(flag) !== "off",
  );
  if (overriding) return `--${overriding} can overrule the flags that isolate a copy`;
  if (!pod.spec.hostNetwork) return "the pod is not on the host's network";
  const helper = otherContainers(component).find((other) => writesForComponent(other, container));
  return helper && `container ${helper.name} may prepare files for ${name}, and is not safe to run twice`;
}

/** They are left out of a copy. */
export function otherContainers({ pod, container }: Component): Container[] {
  return allContainers(pod).filter((other) => other !== container);
}

function writesForComponent(other: Container, component: Container): boolean {
  const mounted = component.volumeMounts?.map(({ name }) => name) ?? [];
  return other.volumeMounts?.some(({ name, readOnly }) => !readOnly && mounted.includes(name)) ?? false;
}
