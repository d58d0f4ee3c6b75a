/** From flags to the node's container runtime, its kubelet and its pod logs. */
import { KubeletHealth } from "../kubelet/health.ts";
import { PodLogs } from "../kubelet/pod-logs.ts";
import type { Pod } from "../manifest/pod.ts";
import type { Observer } from "../monitor/interfaces.ts";
import type { Disk } from "../policy/disk.ts";
import type { PodInstance } from "../policy/evidence.ts";
import { type NodeAccess, podObserver } from "../probe/observer.ts";
import { Connection } from "../runtime/connection.ts";
import { Runtime } from "../runtime/cri.ts";
import { findSocket } from "../runtime/endpoint.ts";
import type { Args } from "./command.ts";
import * as flags from "./flags.ts";

/** Undefined only where it is turned off: a socket that is absent now may come later. */
export function runtimeOf(args: Args, warn: (problem: string | undefined) => void = () => {}): Runtime | undefined {
  const named = args.get(flags.runtimeEndpoint);
  if (named === "none") return undefined;
  const host = flags.hostFilesOf(args);
  const locate = (): string | undefined => {
    const socket = findSocket(host, named);
    if (named && !socket) warn(`--runtime-endpoint: there is no socket ${named}; judging by the pod logs and probes`);
    return socket;
  };
  return new Runtime(new Connection(locate, warn), flags.nodeOf(args));
}

export function kubeletHealthOf(args: Args): KubeletHealth {
  return new KubeletHealth(flags.hostFilesOf(args), args.get(flags.kubeletHealthUrl));
}

export function nodeAccessOf(args: Args, warn: (problem: string | undefined) => void): NodeAccess {
  return { host: flags.hostFilesOf(args), kubelet: kubeletHealthOf(args), runtime: runtimeOf(args, warn) };
}

export function podLogsOf(args: Args): PodLogs {
  return new PodLogs(flags.podLogsFolderOf(args), flags.nodeOf(args), () => {});
}

/** Undefined where neither the runtime nor the logs can tell. */
export function podsOf(args: Args, pod: Pod): Promise<PodInstance[] | undefined> {
  const options = { name: pod.metadata.name, node: flags.nodeOf(args), warn: () => {} };
  const access = nodeAccessOf(args, () => {});
  return podObserver(access, podLogsOf(args), options)
    .pods(pod)
    .finally(() => access.runtime?.close());
}

/** For a command that looks at a pod that another process watches. It asks the pod as that one does. */
export function observersOf(args: Args, name: string): (disk: Disk) => Observer {
  const access = nodeAccessOf(args, () => {});
  const logs = podLogsOf(args);
  let observer: Observer | undefined;
  return ({ record: { probing } }) => {
    const url = probing?.url && URL.canParse(probing.url) ? new URL(probing.url) : undefined;
    const nodeIp = args.get(flags.nodeIp) ?? probing?.nodeIp;
    observer ??= podObserver(access, logs, { name, node: flags.nodeOf(args), nodeIp, url, warn: () => {} });
    return observer;
  };
}
