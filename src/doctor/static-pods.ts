import { join } from "node:path";
import { readManifest } from "../fs/manifests.ts";
import { discover } from "../guard/discovery.ts";
import { guardedTargets } from "../guard/records.ts";
import type { Pod } from "../manifest/pod.ts";
import type { Probing } from "../policy/record.ts";
import { untilGuardHasLooked } from "../status/guard-behind.ts";
import { openTarget, targetNames } from "../status/targets.ts";
import { type View, viewOf } from "../status/view.ts";
import { type Layout, layoutOf } from "../store/layout.ts";
import type { Node } from "./check.ts";

export interface StaticPod {
  layout: Layout;
  /** Undefined where the manifest is not valid. */
  pod?: Pod;
  /** Undefined for a pod that has never been guarded or installed. */
  view?: View;
  /** How its watcher asks it. */
  probing?: Probing;
}

export interface StaticPods {
  pods: StaticPod[];
  /** About the folder's other files. */
  warnings: string[];
}

/** The pods in the manifests folder, found as guard would find them. */
export async function staticPodsOf({ folders, name: node }: Node): Promise<StaticPods> {
  await untilGuardHasLooked(folders);
  const known = new Map(guardedTargets(folders).map(({ layout, record }) => [layout.name, record]));
  const { files, warnings } = discover(folders, known);
  const targets = targetNames(folders);
  const pods = await Promise.all(
    [...new Set([...targets, ...files.keys()])].toSorted().map(async (name): Promise<StaticPod[]> => {
      const target = targets.includes(name) ? openTarget(folders, name, { warn() {} }) : undefined;
      const disk = target?.read();
      const view = target && (await viewOf(target, node, disk));
      const found = files.get(name);
      const file = readManifest(found ? join(folders.manifests, found.file) : (view?.manifest ?? ""));
      // A manifest that was removed leaves its revisions behind, and nothing to protect.
      if (file.kind === "missing") return [];
      const pod = file.kind === "valid" ? file.pod : undefined;
      return [{ layout: layoutOf(folders, name), pod, view, probing: disk?.record.probing }];
    }),
  );
  return { pods: pods.flat(), warnings: [...warnings.values()] };
}
