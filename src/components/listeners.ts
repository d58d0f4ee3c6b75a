import { isTrue } from "../manifest/command-line.ts";
import { isResolved } from "../manifest/unresolved.ts";
import type { Program } from "./program.ts";

export const LOOPBACK = "127.0.0.1";
/** No surge pod is ever given this address, so only the real server answers there. */
export const UNFORWARDED_LOOPBACK = "127.0.0.2";
const WILDCARDS = ["0.0.0.0", "::"];

/** An address that a component listens on. */
export interface Listener {
  /** The flag that gives its port. */
  flag: string;
  /** The flag that gives its host, unless `flag` lists whole URLs. */
  hostFlag?: string;
  scheme: string;
  /** Absent where only the kubelet knows it. */
  host?: string;
  /** NaN where it is no number. */
  port: number;
  /** It listens on all addresses, and lets a surge pod's forwarder take any of them. */
  isShared?: true;
}

/** The one port of a Kubernetes server. */
export function secureListener({ settings }: Program, defaultPort: number): Listener {
  const host = settings.get("bind-address")?.trim() || "0.0.0.0";
  const port = portOf(settings.get("secure-port") ?? String(defaultPort));
  return {
    flag: "secure-port",
    hostFlag: "bind-address",
    scheme: "https",
    host: isResolved(host) ? host : undefined,
    port,
  };
}

export function withPortSharing(listener: Listener, { settings }: Program): Listener {
  const isShared = isTrue(settings.get("permit-port-sharing") ?? "") && WILDCARDS.includes(listener.host ?? "");
  return isShared ? { ...listener, isShared } : listener;
}

export function listOf(value: string | undefined): string[] {
  return value ? value.split(",").map((item) => item.trim()) : [];
}

/** `URL` would drop port 443, and refuse a host that is unresolved. */
export function addressOf(url: string): Omit<Listener, "flag"> {
  const [, scheme = "", host = "", port = ""] = url.match(/^(\w+):\/\/([^/]*):(\d+)$/) ?? [];
  return { scheme, host: isResolved(host) ? host.replace(/^\[|\]$/g, "") : undefined, port: portOf(port) };
}

export function isUnixSocket(url: string): boolean {
  return /^unixs?:./.test(url);
}

export function urlOf(scheme: string, host: string, port: number): string {
  return `${scheme}://${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** Whether a connection to this address of the node arrives at the listener. */
export function accepts({ host }: Listener, address: string): boolean {
  const numeric = (name: string): string => (name === "localhost" ? LOOPBACK : name);
  return host === undefined || [...WILDCARDS, "", numeric(address)].includes(numeric(host));
}

/** Where a process on the node reaches the listener. */
export function dialledHost({ host, isShared }: Listener): string {
  if (host && !WILDCARDS.includes(host)) return host;
  return isShared ? UNFORWARDED_LOOPBACK : LOOPBACK;
}

function portOf(text: string): number {
  return /^\d+$/.test(text) && Number(text) > 0 && Number(text) < 65_536 ? Number(text) : Number.NaN;
}
