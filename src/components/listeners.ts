import { isResolved } from "../manifest/unresolved.ts";
import type { Program } from "./program.ts";

export const LOOPBACK = "127.0.0.1";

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
  return host === undefined || ["0.0.0.0", "::", "", numeric(address)].includes(numeric(host));
}

/** Where a process on the node reaches the listener. */
export function dialledHost({ host }: Listener): string {
  return !host || ["0.0.0.0", "::"].includes(host) ? LOOPBACK : host;
}

function portOf(text: string): number {
  return /^\d+$/.test(text) && Number(text) > 0 && Number(text) < 65_536 ? Number(text) : Number.NaN;
}
