/** A copy listens on other addresses than its manifest says, so those are checked apart. */
import { isIP } from "node:net";
import type { KnownComponent } from "../components/component.ts";
import type { Listener } from "../components/listeners.ts";
import { misdirectedProbes, PROBE_KINDS } from "../components/reachability.ts";
import { type Cause, cause } from "../manifest/cause.ts";
import { REASON } from "../policy/states.ts";
import { bindError } from "./ports.ts";

/** `replaced` are the listeners that the live pod will give up, where they are known. */
export async function addressProblems(component: KnownComponent, replaced: Listener[] | undefined): Promise<Cause[]> {
  const { listeners } = component;
  const problems = await Promise.all([
    ...(component.copy.advertisingProblems ?? []),
    ...listeners.map((listener) => listenerProblem(listener, replaced)),
    ...misdirectedProbes(component),
    ...PROBE_KINDS.map((kind) => foreignProbeHost(component, kind)),
  ]);
  return problems.flatMap((problem) => (problem ? cause(REASON.address, problem) : []));
}

async function listenerProblem(
  { flag, hostFlag, host, port }: Listener,
  replaced: Listener[] | undefined,
): Promise<string | undefined> {
  if (Number.isNaN(port)) {
    return `--${flag} must ${hostFlag ? "be a port from 1 to 65535" : "list URLs with a scheme, an IP address and a port"}`;
  }
  if (!host) return undefined;
  const named = `--${hostFlag ?? flag}: ${host}`;
  if (!isIP(host) && (hostFlag || host !== "localhost")) return `${named} is not an IP address`;
  if (!(await isOnNode(host))) return `${named} is not an address of this node`;
  const mustBeFree = replaced?.every((listener) => listener.port !== port);
  const isTaken = mustBeFree && (await bindError(host, port)) === "EADDRINUSE";
  return isTaken ? `--${flag}: another program listens on port ${port}` : undefined;
}

async function foreignProbeHost(
  { container }: KnownComponent,
  kind: (typeof PROBE_KINDS)[number],
): Promise<string | undefined> {
  const { host = "" } = container[kind]?.httpGet ?? container[kind]?.tcpSocket ?? {};
  return isIP(host) && !(await isOnNode(host))
    ? `the ${kind} asks ${host}, which is not an address of this node`
    : undefined;
}

async function isOnNode(address: string): Promise<boolean> {
  return (await bindError(address, 0)) !== "EADDRNOTAVAIL";
}
