/** The flags that move a component's listeners to spare ports, and cut its ways to the cluster. */
import { locate } from "../manifest/mounts.ts";
import { API_SERVER, ETCD } from "../manifest/pod.ts";
import type { Component } from "./isolation.ts";
import { ETCD_LISTEN_FLAGS, LOOPBACK, listenersOf, listOf, urlOf } from "./listeners.ts";

/** Where a copy writes: a volume in memory. */
export const SCRATCH = "/startup-monitor-rehearsal";
export const NO_API_SERVER = `${LOOPBACK}:1`;

/** A flag with no value is removed. */
export type Overrides = Record<string, string | undefined>;

export interface Wiring {
  /** The spare port that stands for one of the component's own. Port 0 stands for one that only the copy has. */
  sparePort(port: number): number;
  /** Where etcd takes clients, for etcd's copy. */
  etcdHost?: string;
  /** The URL of the etcd that kube-apiserver's copy gets. */
  etcdUrl?: string;
}

/** Flags that name what a component writes. */
export const OUTPUT_FLAGS = ["audit-log-path", "cert-dir", "debug-socket-path", "log-file", "log-dir", "log-outputs"];

/** The copy would send these its own requests as if they were the cluster's. */
export const REPORTING_FLAGS = ["audit-webhook-config-file", "tracing-config-file"];

const ETCD_JOINING = /^(discovery|force-new-cluster$|wal-dir$)/;

export function isolatingFlags(component: Component, wiring: Wiring): Overrides {
  const own = { [ETCD]: etcdFlags, [API_SERVER]: apiServerFlags }[component.name as string] ?? controllerFlags;
  return { ...redirectedOutput(component), ...own(component, wiring) };
}

/** Where the copy says whether it is up, whatever its manifest's probes ask. */
export function healthUrl(component: Component, { sparePort }: Wiring): URL {
  if (component.name === ETCD) return new URL("/health", urlOf("http", LOOPBACK, sparePort(0)));
  const server = urlOf("https", LOOPBACK, sparePort(securePort(component)));
  return new URL(component.name === API_SERVER ? "/readyz" : "/healthz", server);
}

function apiServerFlags(component: Component, wiring: Wiring): Overrides {
  const { settings } = component;
  const { etcdUrl } = wiring;
  if (!etcdUrl) throw new Error("a copy of kube-apiserver needs an etcd of its own");
  const bound = settings.get("bind-address") ?? "";
  const overrides = listOf(settings.get("etcd-servers-overrides")).map((each) => each.replace(/#.*/, `#${etcdUrl}`));
  return {
    ...servingFlags(component, wiring),
    // It defaults to the bind address, which is moved.
    ...(!settings.has("advertise-address") &&
      /^(?!0\.|127\.|::1?$)[\da-f.:]+$/i.test(bound) && { "advertise-address": bound }),
    "etcd-servers": etcdUrl,
    "etcd-servers-overrides": overrides.join(",") || undefined,
    ...Object.fromEntries(REPORTING_FLAGS.map((flag) => [flag, undefined])),
  };
}

/** For the controller manager and the scheduler. `--master` outranks a kubeconfig, also one that `--config` names. */
function controllerFlags(component: Component, wiring: Wiring): Overrides {
  const allowed = listOf(component.settings.get("authorization-always-allow-paths"));
  return {
    ...servingFlags(component, wiring),
    master: `https://${NO_API_SERVER}`,
    "authentication-kubeconfig": undefined,
    "authorization-kubeconfig": undefined,
    "authentication-skip-lookup": "true",
    // The API would let anyone ask these.
    "authorization-always-allow-paths": [...new Set([...allowed, "/healthz", "/livez", "/readyz"])].join(","),
  };
}

function servingFlags(component: Component, { sparePort }: Wiring): Overrides {
  return { "bind-address": LOOPBACK, "secure-port": String(sparePort(securePort(component))) };
}

function securePort(component: Component): number {
  return listenersOf(component)[0]?.port ?? Number.NaN;
}

/** A new cluster of one member, with no data. */
function etcdFlags(component: Component, { sparePort, etcdHost = LOOPBACK }: Wiring): Overrides {
  const moved = (flag: string): string[] => {
    const listeners = listenersOf(component).filter((listener) => listener.flag === flag);
    const host = flag === "listen-client-urls" ? etcdHost : LOOPBACK;
    return [...new Set(listeners.map(({ scheme, port }) => urlOf(scheme, host, sparePort(port))))];
  };
  const [peer] = moved("listen-peer-urls");
  const joining = [...component.settings.keys()].filter((flag) => ETCD_JOINING.test(flag));
  return {
    ...Object.fromEntries(joining.map((flag) => [flag, undefined])),
    ...Object.fromEntries(Object.keys(ETCD_LISTEN_FLAGS).map((flag) => [flag, moved(flag).join(",") || undefined])),
    "listen-metrics-urls": [...moved("listen-metrics-urls"), urlOf("http", LOOPBACK, sparePort(0))].join(","),
    "advertise-client-urls": moved("listen-client-urls").join(","),
    "initial-advertise-peer-urls": peer,
    name: "rehearsal",
    "initial-cluster": `rehearsal=${peer}`,
    "initial-cluster-state": "new",
    "initial-cluster-token": "rehearsal",
    "data-dir": `${SCRATCH}/data`,
  };
}

/** Only what would reach the host. A path that the real pod could not write either is left to fail in its own words. */
function redirectedOutput(component: Component): Overrides {
  const reachesHost = (flag: string): boolean =>
    listOf(component.settings.get(flag)).some((path) => isOnWritableMount(component, path));
  return Object.fromEntries(
    OUTPUT_FLAGS.filter(reachesHost).map((flag) => [flag, flag.endsWith("-dir") ? SCRATCH : `${SCRATCH}/${flag}`]),
  );
}

/** Whether the real pod can write to the host at this path of its container. */
export function isOnWritableMount({ pod, container }: Component, path: string): boolean {
  const { volume } = locate(pod, container, path);
  const mounts = container.volumeMounts?.filter(({ name }) => name === volume?.name) ?? [];
  return !volume?.emptyDir && mounts.some(({ readOnly }) => !readOnly);
}

/** Ours go first, where no flag that lacks its value can swallow them. Every other mention goes: lists add up. */
export function withOverrides([program = "", ...words]: string[], overrides: Overrides): string[] {
  const isOverridden = (word = ""): boolean =>
    Object.hasOwn(overrides, word.match(/^--?([^=]+)/)?.[1]?.replaceAll("_", "-") ?? "");
  const isItsValue = (word: string, before = ""): boolean =>
    isOverridden(before) && !before.includes("=") && !word.startsWith("-");
  const kept = words.filter((word, index) => !isOverridden(word) && !isItsValue(word, words[index - 1]));
  const ours = Object.entries(overrides).flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`));
  return [program, ...ours, ...kept];
}
