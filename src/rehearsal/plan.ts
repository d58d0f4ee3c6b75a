/** Chooses a copy's form, and puts its pod together. */

import { isIP } from "node:net";
import type { KnownComponent } from "../components/component.ts";
import { NO_API_SERVER, type Wiring } from "../components/copy-rules.ts";
import { accepts, addressOf, isUnixSocket, LOOPBACK, listOf, urlOf } from "../components/listeners.ts";
import type { HostPathExists } from "../manifest/mounts.ts";
import type { Pod } from "../manifest/pod.ts";
import { copyPod, isolated, type Member } from "./copy.ts";
import { isolatingFlags } from "./isolating-flags.ts";
import { isolationDoubt } from "./isolation.ts";
import { CEILING, lacksMemory, type MemoryLimit, memoryLimit } from "./memory.ts";
import { Stop } from "./outcome.ts";
import { type AimedProbe, aimedProbes, counterpart } from "./probes.ts";

export interface Plan {
  pod: Pod;
  component: KnownComponent;
  memory: MemoryLimit;
  /** The addresses that only the copy has. An error that names one is not the manifest's. */
  addresses: string[];
  health: URL;
  form: /** The manifest's probes are aimed at the copy. */
    | { kind: "full"; probes: AimedProbe[]; hasScratchEtcd: boolean }
    /** kube-apiserver with no etcd: it reads its flags and files, and then waits for `etcdPort` to speak. */
    | { kind: "light"; etcdPort: number; why: string };
}

export interface Circumstances {
  name: string;
  lifetimeMs: number;
  freePorts: number[];
  spareMemory: number;
  exists: HostPathExists;
  /** The node's own etcd, or why kube-apiserver's copy has to do without. */
  etcd: KnownComponent | string;
  /** Whose probes the copy is asked, if not its own. */
  probesOf?: KnownComponent;
}

export function planCopy(component: KnownComponent, circumstances: Circumstances): Plan {
  const { name, lifetimeMs, spareMemory, exists } = circumstances;
  const ports = [...circumstances.freePorts];
  const addresses = [`${NO_API_SERVER}/`, `${NO_API_SERVER}:`];
  const nextPort = (): number => {
    const port = ports.shift();
    if (port === undefined) throw new Error("the copy needs more spare ports than were found");
    addresses.push(`:${port}`);
    return port;
  };
  const member = (of: KnownComponent, wiring: Wiring, { bytes }: MemoryLimit): Member =>
    isolated(of, isolatingFlags(of, wiring), bytes, exists);

  const wiring: Wiring = { sparePort: memoized(nextPort) };
  const scratch = component.etcdClient ? scratchEtcd(component, circumstances) : undefined;
  const memory = memoryLimit(component, typeof scratch === "object" ? CEILING.serving : CEILING.idle);
  if (!(memory.bytes <= spareMemory))
    throw new Stop({ kind: "notRehearsed", why: lacksMemory(memory.bytes, "a copy") });

  const members: Member[] = [];
  let light: Plan["form"] | undefined;
  if (typeof scratch === "string") {
    light = { kind: "light", etcdPort: nextPort(), why: scratch };
    wiring.etcdUrl = urlOf("https", LOOPBACK, light.etcdPort);
  } else if (scratch) {
    const { etcd, scheme, host, port } = scratch;
    const etcdWiring = { sparePort: memoized(nextPort), etcdHost: isIP(host) ? host : LOOPBACK };
    const { container, volumes } = member(etcd, etcdWiring, memoryLimit(etcd, CEILING.idle));
    members.push({ container: { ...container, imagePullPolicy: "IfNotPresent" }, volumes });
    wiring.etcdUrl = urlOf(scheme, host, etcdWiring.sparePort(port));
  }
  members.push(member(component, wiring, memory));
  const form = light ?? {
    kind: "full",
    probes: aimedProbes(circumstances.probesOf ?? component, (listener) => ({
      host: LOOPBACK,
      port: wiring.sparePort(counterpart(listener, component).port),
    })),
    hasScratchEtcd: scratch !== undefined,
  };
  const pod = copyPod(name, component.pod, members, lifetimeMs);
  return { pod, component, memory, addresses, health: component.copy.healthUrl(wiring), form };
}

/**
 * The scratch etcd has the real one's certificates and is dialled by the same name. So it is as closed to other users of
 * the node as the real one, which matters: the copy that trusts it holds the cluster's keys.
 */
function scratchEtcd(
  apiServer: KnownComponent,
  { etcd, spareMemory }: Circumstances,
): { etcd: KnownComponent; scheme: string; host: string; port: number } | string {
  if (typeof etcd === "string") return etcd;
  const doubt = isolationDoubt(etcd) ?? etcd.copy.lessClosed;
  if (doubt) return `the node's etcd cannot be copied: ${doubt}`;
  const listeners = etcd.clientListeners ?? [];
  const [server] = listOf(apiServer.etcdClient?.servers)
    .filter((url) => !isUnixSocket(url))
    .map(addressOf)
    .flatMap(({ scheme, host, port }) => (host && (isIP(host) || host === "localhost") ? { scheme, host, port } : []))
    .filter(({ host, port }) => listeners.some((each) => each.port === port && isListedOrLoopback(each, host)));
  if (!server) return "--etcd-servers does not name this node's etcd";
  const needed = memoryLimit(apiServer, CEILING.serving).bytes + memoryLimit(etcd, CEILING.idle).bytes;
  return needed > spareMemory ? lacksMemory(needed, "a copy with a scratch etcd") : { etcd, ...server };
}

/** An etcd that listens everywhere does not show which of several servers is this node. */
function isListedOrLoopback(listener: Parameters<typeof accepts>[0], host: string): boolean {
  return listener.host === host || (accepts(listener, host) && /^(127\.|::1$|localhost$)/.test(host));
}

function memoized(next: () => number): (port: number) => number {
  const given = new Map<number, number>();
  return (port) => {
    const spare = given.get(port) ?? next();
    given.set(port, spare);
    return spare;
  };
}
