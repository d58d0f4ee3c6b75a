/** What a surge pod may take of the node. It must never cost another pod its place. */
import type { KnownComponent } from "../components/component.ts";
import type { HostFiles } from "../fs/host-files.ts";
import type { Api } from "../kube/api.ts";
import { namesAt } from "../kubelet/command-line.ts";
import { allContainers, type Container, type Pod } from "../manifest/pod.ts";
import { amountOf } from "../manifest/quantity.ts";
import { CEILING, lacksMemory, memoryLimit } from "../rehearsal/memory.ts";

/** kubeadm's request for kube-apiserver. */
const USUAL_MILLICORES = 250;

type PodSpec = Pod["spec"] & Pick<Container, "resources"> & { overhead?: { cpu?: string } };

/** Its limit. It caches the whole cluster, as the live server does, so this throws where `spare` is less than that. */
export function surgeMemory(server: KnownComponent, host: HostFiles, spare: number): number {
  const size = residentBytes(server.name, host) ?? CEILING.serving;
  if (!(spare >= size)) throw new Error(lacksMemory(size, `a second ${server.name}`));
  return memoryLimit(server, Math.min(Math.floor(spare), Math.max(2 * size, CEILING.serving))).bytes;
}

/** Of the largest process with this name. */
function residentBytes(name: string, host: HostFiles): number | undefined {
  const sizes = namesAt(host, "/proc")
    .filter((pid) => /^\d+$/.test(pid))
    .map((pid) => String(host.read(`/proc/${pid}/status`)))
    .filter((status) => status.startsWith(`Name:\t${name}\n`))
    .flatMap((status) => status.match(/^VmRSS:\s+(\d+) kB/m)?.[1] ?? []);
  return sizes.length > 0 ? 1024 * Math.max(...sizes.map(Number)) : undefined;
}

/**
 * Its request. With none, it gets next to no CPU while the new server starts. With too much, the kubelet evicts a pod
 * to admit it. So it takes at most half of what the API shows to be unrequested, and nothing where that is not known.
 */
export async function surgeMillicores(server: KnownComponent, next: Pod, node: string, api?: Api): Promise<number> {
  const unrequested = (await (api && unrequestedMillicores(node, api).catch(() => 0))) ?? 0;
  const left = unrequested - requestedMillicores(next.spec);
  const wanted = 1000 * amountOf(server.container.resources?.requests?.cpu ?? 0) || USUAL_MILLICORES;
  return left > 0 ? Math.floor(Math.min(wanted, left / 2)) : 0;
}

async function unrequestedMillicores(name: string, api: Api): Promise<number> {
  const fieldSelector = `spec.nodeName=${name},status.phase!=Succeeded,status.phase!=Failed`;
  const [node, pods] = await Promise.all([
    api.get<{ status: { allocatable: { cpu: string } } }>({ apiVersion: "v1", resource: "nodes", name }),
    api.list<{ spec: PodSpec }>({ apiVersion: "v1", resource: "pods" }, { fieldSelector }),
  ]);
  return pods.reduce(
    (rest, { spec }) => rest - requestedMillicores(spec),
    1000 * amountOf(node.status.allocatable.cpu),
  );
}

/** No less than the kubelet counts. */
function requestedMillicores(spec: PodSpec): number {
  const requests = [spec, ...allContainers({ spec })].map(
    ({ resources }) => resources?.requests?.cpu ?? resources?.limits?.cpu,
  );
  return [...requests, spec.overhead?.cpu].reduce<number>((sum, cpu) => sum + 1000 * amountOf(cpu ?? 0), 0);
}
