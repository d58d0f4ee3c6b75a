import type { Pod } from "../manifest/pod.ts";
import type { Component, KnownComponent } from "./component.ts";
import { controller } from "./controllers.ts";
import { etcd } from "./etcd/component.ts";
import { apiServer } from "./kube-apiserver/component.ts";
import { otherProgram } from "./other-program.ts";
import { type Program, programOf } from "./program.ts";

const KNOWN: Record<Program["name"], (pod: Pod, program: Program) => KnownComponent> = {
  etcd,
  "kube-apiserver": apiServer,
  "kube-controller-manager": controller,
  "kube-scheduler": controller,
};

const known = new WeakMap<Pod, KnownComponent>();
const others = new WeakMap<Pod, Component>();

/** An edit can hide what a pod runs, behind a new wrapper or image. `like`, another revision of the pod, then tells. */
export function componentOf(pod: Pod, like?: Pod): Component {
  const component = knownComponentOf(pod);
  if (component) return component;
  const hidden = like && hiddenProgram(pod, like);
  if (hidden) return KNOWN[hidden.name](pod, hidden);
  return cached(others, pod, () => otherProgram(pod));
}

export function knownComponentOf(pod: Pod): KnownComponent | undefined {
  const program = programOf(pod);
  return program && cached(known, pod, () => KNOWN[program.name](pod, program));
}

function cached<Value>(cache: WeakMap<Pod, Value>, pod: Pod, make: () => Value): Value {
  const value = cache.get(pod) ?? make();
  cache.set(pod, value);
  return value;
}

function hiddenProgram(pod: Pod, like: Pod): Program | undefined {
  const shown = programOf(like);
  if (!shown) return undefined;
  const containers = pod.spec.containers.filter(({ name }) => name === shown.container.name);
  const spec = containers.length > 0 ? { ...pod.spec, containers } : pod.spec;
  return programOf({ metadata: { name: shown.name }, spec });
}
