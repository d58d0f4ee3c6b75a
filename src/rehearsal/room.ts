/**
 * Whether the node has room for a copy. The kubelet evicts a user's pod to admit any static pod, and again when memory
 * runs low, so both are counted as it counts them. A copy requests nothing, so other pods' requests do not matter.
 */
import { memoryBeforeEviction, podLimit } from "../kubelet/capacity.ts";
import { namesAt } from "../kubelet/command-line.ts";
import { type KubeletSettings, kubeletSettings } from "../kubelet/config.ts";
import { podsWithLogs } from "../kubelet/pod-logs.ts";
import { namespaceOf, type Pod } from "../manifest/pod.ts";
import { RuntimeUnavailable } from "../runtime/connection.ts";
import type { NodeSandbox } from "../runtime/cri.ts";
import { spareMemory } from "./memory.ts";
import { liveManifests, type Node } from "./node.ts";
import { Stop } from "./outcome.ts";

/** The kubelet makes a static pod's UID from a hash. The API's have dashes. */
const STATIC_UID = /^[0-9a-f]{32}$/;
const UNSEEN = "in a pod, mount the node's / at /host";

/** Gives the memory that one more copy may take, and ends the rehearsal where there is no room for its pod. */
export async function requireRoom(node: Node, otherCopies: Pod[]): Promise<number> {
  const room = await roomForCopy(node, otherCopies);
  if ("spareMemory" in room) return room.spareMemory;
  throw new Stop({ kind: "notRehearsed", why: `no copy was started, since it could evict another pod: ${room.why}` });
}

/** It is called under the lock of the manifests folder, so that two copies cannot both take the last place. */
export async function roomForCopy(node: Node, otherCopies: Pod[]): Promise<{ spareMemory: number } | { why: string }> {
  const settings: Partial<KubeletSettings> = kubeletSettings(node.host) ?? {};
  const staticPods = [...liveManifests(node.manifestsDir).map(({ pod }) => pod), ...otherCopies];
  const staticNames = new Set(staticPods.map((pod) => `${namespaceOf(pod)}_${pod.metadata.name}-${node.name}`));
  const others = await otherPods(node, String(settings.rootDir ?? "/var/lib/kubelet"), staticNames);
  if (!others) return { why: `the node's pods cannot be counted from here (${UNSEEN})` };
  // Static pods are never evicted, so where there are no others, a wrong guess harms nothing.
  if (!settings.isComplete && others.length > 0) {
    return { why: `the kubelet's limits on pods and memory cannot be read from here (${UNSEEN})` };
  }
  const [count, limit] = [staticNames.size + others.length, podLimit(settings)];
  if (count >= limit) return { why: `the node has ${count} pods, and the kubelet allows ${limit}` };
  return { spareMemory: spareMemory(memoryBeforeEviction(settings, node.host), otherCopies) };
}

/** The UIDs of the pods that have no manifest here. One counts unless it is known to have ended. */
async function otherPods(node: Node, rootDir: string, staticNames: Set<string>): Promise<string[] | undefined> {
  const { host } = node;
  const [sandboxes, logged] = [await sandboxesOf(node), loggedPods(node)];
  // A pod has its folder before it has a sandbox or a log, and loses it sooner.
  const folders = namesAt(host, `${rootDir}/pods`);
  if (!sandboxes && !logged && folders.length === 0) return undefined;
  const uidsOf = (pods: { uid: string }[] = []): string[] => pods.map(({ uid }) => uid);
  const running = new Set(uidsOf(sandboxes?.filter(({ ready }) => ready)));
  const stopped = new Set(uidsOf(sandboxes));
  const own = new Set(uidsOf([...(sandboxes ?? []), ...(logged ?? [])].filter(({ name }) => staticNames.has(name))));
  // After a reboot every sandbox is stopped too, but only a pod that has ended loses its volumes.
  const hasVolumes = (uid: string): boolean => {
    const volumes = `${rootDir}/pods/${uid}/volumes`;
    return namesAt(host, volumes).some((plugin) => namesAt(host, `${volumes}/${plugin}`).length > 0);
  };
  const hasEnded = (uid: string): boolean => STATIC_UID.test(uid) || (stopped.has(uid) && !hasVolumes(uid));
  const known = new Set([...running, ...(folders.length > 0 ? folders : uidsOf(logged))]);
  return [...known].filter((uid) => !own.has(uid) && (running.has(uid) || !hasEnded(uid)));
}

async function sandboxesOf({ runtime }: Node): Promise<NodeSandbox[] | undefined> {
  try {
    return await runtime?.allSandboxes();
  } catch (error) {
    if (error instanceof RuntimeUnavailable) return undefined;
    throw error;
  }
}

function loggedPods({ podLogsDir }: Node): { name: string; uid: string }[] | undefined {
  try {
    return podsWithLogs(podLogsDir);
  } catch {
    return undefined;
  }
}
