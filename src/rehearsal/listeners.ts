import type { Program } from "../components/program.ts";
import { API_SERVER, ETCD } from "../manifest/pod.ts";
import { isResolved } from "../manifest/unresolved.ts";

export const LOOPBACK = "127.0.0.1";

/** An address that a component listens on. */
export interface Listener {
  /** The flag that gives its port. */
  flag: string;
  scheme: string;
  /** Absent where only the kubelet knows it. */
  host?: string;
  port: number;
}

const SECURE_PORTS = { [API_SERVER]: "6443", "kube-controller-manager": "10257", "kube-scheduler": "10259" };

/** With their defaults. */
export const ETCD_LISTEN_FLAGS = {
  "listen-client-urls": "http://localhost:2379",
  "listen-peer-urls": "http://localhost:2380",
  "listen-client-http-urls": "",
  "listen-metrics-urls": "",
};

/** One whose port is no number has NaN for it. */
export function listenersOf({ name, settings }: Program): Listener[] {
  if (name === ETCD) {
    return Object.entries(ETCD_LISTEN_FLAGS).flatMap(([flag, fallback]) =>
      listOf(settings.get(flag) ?? fallback).map((url) => ({ flag, ...addressOf(url) })),
    );
  }
  const host = settings.get("bind-address")?.trim() || "0.0.0.0";
  const port = portOf(settings.get("secure-port") ?? SECURE_PORTS[name]);
  return [{ flag: "secure-port", scheme: "https", host: isResolved(host) ? host : undefined, port }];
}

export function listOf(value: string | undefined): string[] {
  return value ? value.split(",").map((item) => item.trim()) : [];
}

/** `URL` would drop port 443, and refuse a host that is unresolved. */
export function addressOf(url: string): Omit<Listener, "flag"> {
  const [, scheme = "", host = "", port = ""] = url.match(/^(\w+):\/\/([^/]*):(\d+)$/) ?? [];
  return { scheme, host: isResolved(host) ? host.replace(/^\[|\]$/g, "") : undefined, port: portOf(port) };
}

export function urlOf(scheme: string, host: string, port: number): string {
  return `${scheme}://${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** Whether a connection to this address of the node arrives at the listener. */
export function accepts({ host }: Listener, address: string): boolean {
  const numeric = (name: string): string => (name === "localhost" ? LOOPBACK : name);
  return host === undefined || ["0.0.0.0", "::", "", numeric(address)].includes(numeric(host));
}

function portOf(text: string): number {
  return /^\d+$/.test(text) && Number(text) > 0 && Number(text) < 65_536 ? Number(text) : Number.NaN;
}
