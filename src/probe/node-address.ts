/** A probe with no `host` goes to the pod's address, which on the host's network is the node's. */
import { lookup } from "node:dns/promises";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { isIP, SocketAddress } from "node:net";
import { networkInterfaces } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArguments } from "../manifest/command-line.ts";
import type { Pod } from "../manifest/pod.ts";

export const LOOPBACK = "127.0.0.1";
const REFRESH_MS = 30_000;
/** The cluster's DNS may be down with its API. */
const LOOKUP_TIMEOUT_MS = 300;

export interface NodeAddress {
  address: string;
  /** It was given as `--node-ip`, to us or to the kubelet. Otherwise a cloud provider, say, may have set another. */
  certain: boolean;
}

/** The addresses to probe, in order. The first that does not refuse the connection gives the answer. */
export function probeAddresses(pod: Pod, node: NodeAddress | undefined): string[] {
  if (node?.certain && pod.spec.hostNetwork) return [node.address];
  // A guess is no evidence against a pod on loopback. One off the host's network may have a hostPort on either.
  return [...new Set([LOOPBACK, node?.address ?? LOOPBACK])];
}

let cached: { key: string; until: number; found: Promise<NodeAddress | undefined> } | undefined;

/** It is found again now and then, since the kubelet may restart with another. */
export function nodeAddress(nodeName: string, nodeIp?: string): Promise<NodeAddress | undefined> {
  const key = `${nodeName} ${nodeIp}`;
  if (cached?.key !== key || performance.now() > cached.until) {
    cached = { key, until: performance.now() + REFRESH_MS, found: findNodeAddress(nodeName, nodeIp) };
  }
  return cached.found;
}

/** In the kubelet's order: `--node-ip`, the node's name, and the interface of the default route. */
async function findNodeAddress(nodeName: string, nodeIp: string | undefined): Promise<NodeAddress | undefined> {
  const given = canonical(nodeIp ?? kubeletNodeIp());
  if (given && isLocalAddress(given)) return { address: given, certain: true };

  const family = given === "::" ? "IPv6" : "IPv4";
  const own = ownAddresses()
    .filter(({ address }) => !/^(127\.|169\.254\.|fe80:|::1$)/.test(address))
    .toSorted((a, b) => Number(b.family === family) - Number(a.family === family));
  // With one address there is nothing to choose, and no need to ask DNS.
  const named = own.length > 1 ? await addressesOfName(nodeName) : [];
  const routed = defaultRouteInterfaces();
  const chosen =
    own.find(({ address }) => named.includes(address)) ?? own.find(({ device }) => routed.includes(device)) ?? own[0];
  return chosen && { address: chosen.address, certain: false };
}

/** Another machine must never answer for this one. */
export function isLocalAddress(address: string): boolean {
  return address.startsWith("127.") || ownAddresses().some((own) => own.address === canonical(address));
}

function ownAddresses(): { device: string; address: string; family: string }[] {
  const interfaces = Object.entries(ifVisible(networkInterfaces) ?? {});
  return interfaces.flatMap(([device, all = []]) => all.map(({ address, family }) => ({ device, address, family })));
}

function canonical(address: string | undefined): string | undefined {
  if (!address || !isIP(address)) return undefined;
  return new SocketAddress({ address, family: isIP(address) === 6 ? "ipv6" : "ipv4" }).address;
}

/** A pod sees the kubelet's process only with hostPID. Of a dual-stack pair, probes use the first. */
function kubeletNodeIp(): string | undefined {
  const network = (pid: string): string => readlinkSync(`/proc/${pid}/ns/net`);
  for (const pid of ifVisible(() => readdirSync("/proc")) ?? []) {
    if (!/^\d+$/.test(pid) || ifVisible(() => readFileSync(`/proc/${pid}/comm`, "utf8")) !== "kubelet\n") continue;
    // That of a node in a container on this one, as kind makes them.
    if (ifVisible(() => network(pid) !== network("self"))) continue;
    const words = ifVisible(() => readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0")) ?? [];
    return parseArguments(words.slice(1)).flags.get("node-ip")?.split(",")[0]?.trim();
  }
  return undefined;
}

async function addressesOfName(name: string): Promise<string[]> {
  const giveUp = sleep(LOOKUP_TIMEOUT_MS, [], { ref: false });
  const found = await Promise.race([lookup(name, { all: true }).catch(() => []), giveUp]);
  return found.map(({ address }) => address);
}

/** Those of the IPv4 and the IPv6 default route with the lowest metric, which the kernel lists first. */
function defaultRouteInterfaces(): (string | undefined)[] {
  const table = (name: string): string => ifVisible(() => readFileSync(`/proc/net/${name}`, "utf8")) ?? "";
  return [
    table("route").match(/^(\S+)\t0{8}\t(?:\S+\t){5}0{8}\t/m)?.[1],
    table("ipv6_route").match(/^0{32} 00 .* (?!lo$)(\S+)$/m)?.[1],
  ];
}

/** A process may end while it is read, and a sandbox may hide any of these. */
function ifVisible<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
