import { type Container, flagsOf, type Pod } from "./pod.ts";

const COMPONENTS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"] as const;

/** The control-plane component that a pod runs. */
export interface Program {
  name: (typeof COMPONENTS)[number];
  container: Container;
  /** Its flags, without their dashes. */
  settings: Map<string, string>;
}

export function programOf(pod: Pod): Program | undefined {
  const name = COMPONENTS.find((component) => component === pod.metadata.name);
  const container = pod.spec.containers.find((each) => each.name === name) ?? pod.spec.containers[0];
  return name && container && { name, container, settings: flagsOf(container) };
}
