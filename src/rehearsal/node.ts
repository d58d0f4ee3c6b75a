import { join } from "node:path";
import type { KnownComponent } from "../components/component.ts";
import { knownComponentOf } from "../components/component-of.ts";
import type { MadeWith } from "../components/kube-apiserver/made-with.ts";
import type { HostFiles } from "../fs/host-files.ts";
import { manifestNames, type ValidFile, validManifest } from "../fs/manifests.ts";
import type { KubeletHealth } from "../kubelet/health.ts";
import type { Pod } from "../manifest/pod.ts";
import type { ClusterNode } from "../probe/cluster/clients.ts";
import type { Runtime } from "../runtime/cri.ts";
import { isCopyFile } from "./copy-files.ts";

/** The node on which a manifest is rehearsed. */
export interface Node {
  name: string;
  manifestsDir: string;
  podLogsDir: string;
  host: HostFiles;
  kubelet: KubeletHealth;
  runtime?: Runtime;
  guarded?(pod: Pod): StoredByGuard;
}

/** What guard has stored of a pod. */
export interface StoredByGuard {
  good?: Pod;
  madeWith?: MadeWith;
  emptyDataMadeAt?: number;
}

/** What one rehearsal works with. */
export interface Context extends Node {
  /** How long a copy may take to become healthy. */
  timeoutMs: number;
  progress(doing: string): void;
}

export function clusterNodeOf({ name, manifestsDir, host }: Pick<Node, "name" | "manifestsDir" | "host">): ClusterNode {
  return { name, manifestsDir, host, component: (wanted) => liveComponent(manifestsDir, wanted) };
}

/** In the kubelet's order: of two files for one pod, it runs the last. */
export function liveManifests(manifestsDir: string): ValidFile[] {
  return manifestNames(manifestsDir)
    .filter((name) => !isCopyFile(name))
    .flatMap((name) => validManifest(join(manifestsDir, name)) ?? []);
}

/** Of two, such as an etcd for events beside the main one, the pod that bears the component's name. */
export function liveComponent(manifestsDir: string, name: KnownComponent["name"]): KnownComponent | undefined {
  const all = liveManifests(manifestsDir).flatMap(({ pod }) => knownComponentOf(pod) ?? []);
  const running = all.filter((component) => component.name === name);
  return running.findLast(({ pod }) => pod.metadata.name === name) ?? running.at(-1);
}
