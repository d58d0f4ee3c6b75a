/** What the live pod shows of its manifest: a check that a working pod's manifest fails says nothing about a change. */
import { posix } from "node:path";
import type { KnownComponent } from "../components/component.ts";
import { surgeLogOf } from "../components/kube-apiserver/surge.ts";
import { listOf } from "../components/listeners.ts";
import { ownStats } from "../fs/files.ts";
import { namesAt } from "../kubelet/command-line.ts";
import { PodLogs } from "../kubelet/pod-logs.ts";
import { hostPathOf, isWithin } from "../manifest/mounts.ts";
import type { Pod } from "../manifest/pod.ts";
import { runManifestProbes } from "../probe/manifest-probes.ts";
import { nodeAddress, probeAddresses } from "../probe/node-address.ts";
import type { Node } from "./node.ts";
import { PROBE_TIMEOUT_MS } from "./probes.ts";

const MAX_FILES = 5000;

/** `absent`: the kubelet has made no pod of it. */
export async function stateOf(live: Pod, node: Node): Promise<"absent" | "failing" | "working" | "unknown"> {
  const containers = (await node.runtime?.containers(live).catch(() => undefined)) ?? [];
  const logged = new PodLogs(node.podLogsDir, node.name, () => {}).read(live);
  if (containers.length === 0 && !logged?.length) return logged ? "absent" : "unknown";
  if (containers.length > 0 && containers.every(({ state }) => state !== "CONTAINER_RUNNING")) return "failing";
  const addresses = async (): Promise<string[]> => probeAddresses(live, await nodeAddress(node.name));
  const answer = await runManifestProbes(live, { timeoutMs: PROBE_TIMEOUT_MS, addresses });
  return answer.kind === "unhealthy" ? "failing" : "working";
}

/**
 * Whether the live pod works, and started with the files that are there now. If one has changed since, the live
 * manifest may fail a check because its next start would fail too.
 */
export async function wouldStartAgain(live: KnownComponent, node: Node): Promise<boolean> {
  const containers = await node.runtime?.containers(live.pod).catch(() => undefined);
  const running = containers?.findLast(
    ({ name, state }) => name === live.container.name && state === "CONTAINER_RUNNING",
  );
  if (!running || mayHaveChanged(live, running.createdAt, node)) return false;
  return (await stateOf(live.pod, node)) === "working";
}

/** Anything that it mounts from the node counts, since one file may name another, but for what it writes itself. */
function mayHaveChanged({ pod, container, settings, copy }: KnownComponent, since: number, { host }: Node): boolean {
  const onHost = (path: string): string[] => [hostPathOf(pod, container, path) ?? []].flat();
  const written = [...copy.outputFlags, ...(copy.dataFlags ?? [])].flatMap((flag) => listOf(settings.get(flag)));
  const outputs = written.flatMap(onHost).flatMap((path) => [path, surgeLogOf(path)]);
  const paths = (container.volumeMounts ?? []).flatMap(({ mountPath }) => onHost(mountPath));
  // It grows as folders are found.
  for (const path of paths) {
    if (outputs.some((output) => isWithin(path, output) || isRotated(path, output))) continue;
    const located = host.locate(path);
    if (located === undefined || paths.length > MAX_FILES) return true;
    const stats = ownStats(located);
    const holdsOutput = outputs.some((output) => posix.dirname(output) === path);
    if (!stats && pod.spec.volumes?.some(({ hostPath }) => hostPath?.path === path)) return true;
    if (stats && stats.ctimeMs > since && !holdsOutput) return true;
    if (stats?.isDirectory()) paths.push(...namesAt(host, path).map((name) => posix.join(path, name)));
  }
  return false;
}

/** As `audit-2026-01-31T10-00-00.000.log` is of `audit.log`. */
function isRotated(path: string, log: string): boolean {
  return path.replace(/-\d{4}-\d\d-\d\dT[\d-]+\.\d{3}/, "").replace(/\.gz$/, "") === log;
}
