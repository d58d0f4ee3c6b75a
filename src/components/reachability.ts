/** What a manifest alone shows of whether its probes, and its clients, can reach the program. */
import { isIP } from "node:net";
import { allContainers, type Container, type Pod, probesOf } from "../manifest/pod.ts";
import type { KnownComponent } from "./component.ts";
import { knownComponentOf } from "./component-of.ts";
import { accepts } from "./listeners.ts";

export const PROBE_KINDS = ["startupProbe", "livenessProbe", "readinessProbe"] as const;
const ONLY_LOOPBACK = /^(127\.|::1$|localhost$)/;

export function probePort({ ports }: Container, port: number | string): number {
  return Number(ports?.find(({ name }) => name === port)?.containerPort ?? port);
}

/** A sentence for each probe that asks where the program will not listen. */
export function misdirectedProbes(component: KnownComponent): string[] {
  return PROBE_KINDS.flatMap((kind) => {
    const { httpGet, tcpSocket } = component.container[kind] ?? {};
    const target = httpGet ?? tcpSocket;
    const problem = target && misdirection(target, component);
    return problem ? `the ${kind} ${problem}` : [];
  });
}

function misdirection(target: { host?: string; port: number | string }, component: KnownComponent): string | undefined {
  const { name, pod, container, listeners } = component;
  const port = probePort(container, target.port);
  if (Number.isNaN(port)) return `asks port ${target.port}, and the container has no port of that name`;
  const onPort = listeners.filter((listener) => listener.port === port);
  if (onPort.length === 0) {
    const ports = [...new Set(listeners.map((listener) => listener.port))].join(", ");
    const anotherMayAnswer = allContainers(pod).length > 1;
    return anotherMayAnswer ? undefined : `asks port ${port}, but ${name} will listen on ${ports || "no port"}`;
  }
  const { host } = target;
  const bound = `${name} will listen only on ${onPort.map((listener) => listener.host).join(", ")}`;
  if (!host) {
    const isLoopbackOnly = onPort.every((listener) => ONLY_LOOPBACK.test(listener.host ?? ""));
    return isLoopbackOnly ? `has no host, so it asks the node's address, but ${bound}` : undefined;
  }
  const isAddress = isIP(host) || host === "localhost";
  return isAddress && !onPort.some((listener) => accepts(listener, host)) ? `asks ${host}, but ${bound}` : undefined;
}

/**
 * Why a pod cannot do without the node's network. `before` is a manifest of it that has worked.
 * A pod whose probes go to its own address may have been moved on purpose, unless the control plane needs it.
 */
export function lostHostNetwork(pod: Pod, before: Pod | undefined): string | undefined {
  if (pod.spec.hostNetwork || (before && !before.spec.hostNetwork)) return undefined;
  const { containers } = pod.spec;
  const hosts = containers.flatMap(probesOf).flatMap(({ httpGet, tcpSocket }) => (httpGet ?? tcpSocket)?.host || []);
  const lacks = `spec.hostNetwork is not true, so ${pod.metadata.name} is not on the node's network`;
  if (knownComponentOf(pod) && (before || hosts.length > 0)) {
    return `${lacks}, where its probes and the rest of the control plane look for it`;
  }
  const hasHostPort = containers.some(({ ports }) => ports?.some(({ hostPort }) => hostPort));
  const asked = hosts.find((host) => ONLY_LOOPBACK.test(host));
  return before && asked && !hasHostPort ? `${lacks}, and its probes ask the node's own ${asked}` : undefined;
}
