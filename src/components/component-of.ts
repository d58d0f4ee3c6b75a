import type { Pod } from "../manifest/pod.ts";
import type { Component } from "./component.ts";
import { controller } from "./controllers.ts";
import { etcd } from "./etcd/component.ts";
import { apiServer } from "./kube-apiserver/component.ts";
import { otherProgram } from "./other-program.ts";
import { type Program, programOf } from "./program.ts";

const KNOWN: Record<Program["name"], (pod: Pod, program: Program) => Component> = {
  etcd,
  "kube-apiserver": apiServer,
  "kube-controller-manager": controller,
  "kube-scheduler": controller,
};

const components = new WeakMap<Pod, Component>();

/** An edit can hide what a pod runs, behind a new wrapper or image. `like`, another revision of the pod, then tells. */
export function componentOf(pod: Pod, like?: Pod): Component {
  const program = programOf(pod);
  const hidden = !program && like && hiddenProgram(pod, like);
  if (hidden) return KNOWN[hidden.name](pod, hidden);
  const component = components.get(pod) ?? (program ? KNOWN[program.name](pod, program) : otherProgram(pod));
  components.set(pod, component);
  return component;
}

function hiddenProgram(pod: Pod, like: Pod): Program | undefined {
  const known = programOf(like);
  if (!known) return undefined;
  const containers = pod.spec.containers.filter(({ name }) => name === known.container.name);
  const spec = containers.length > 0 ? { ...pod.spec, containers } : pod.spec;
  return programOf({ metadata: { name: known.name }, spec });
}
