/** Which of the node's addresses are forwarded. */
import { readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { unlessAbsent } from "../fs/files.ts";

/** Debian's address for the node's own name. No interface lists it. */
const HOST_NAME_LOOPBACK = "127.0.1.1";

/**
 * The real server calls itself on loopback, with a certificate that no other server has: at ::1 where the node has
 * that, and at 127.0.0.1 otherwise.
 */
export function forwardedAddresses(interfaces = networkInterfaces()): string[] {
  const all = Object.values(interfaces).flatMap((addresses = []) => addresses.map(({ address }) => address));
  const loopback = [...(all.includes("::1") ? ["127.0.0.1"] : []), HOST_NAME_LOOPBACK];
  return [...new Set([...all.filter((address) => !/^(127\.|::1$|fe80:)/.test(address)), ...loopback])];
}

/** As a load balancer may, on a virtual address. To share the port with it would take some of its connections. */
export function hasListenerOnOneAddress(port: number): boolean {
  const listening = new RegExp(`: (?!0+:)\\w+:${port.toString(16).padStart(4, "0")} 0+:0000 0A `, "i");
  const tables = ["tcp", "tcp6"].map((name) => unlessAbsent(() => readFileSync(`/proc/net/${name}`, "latin1")) ?? "");
  return tables.some((table) => listening.test(table));
}
