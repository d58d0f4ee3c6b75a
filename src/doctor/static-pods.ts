import { join } from "node:path";
import { whyCannotRead, whyNeverRestore } from "../components/data.ts";
import { isOccupied } from "../fs/lock.ts";
import { readManifest } from "../fs/manifests.ts";
import { isOfEarlierCluster } from "../guard/cluster.ts";
import { discover } from "../guard/discovery.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { guardedTargets } from "../guard/records.ts";
import type { Pod } from "../manifest/pod.ts";
import { writerOf } from "../policy/data-mark.ts";
import { riskOfRequest, riskOfUnseenEdit } from "../policy/data-risk.ts";
import type { Probing } from "../policy/record.ts";
import { untilGuardHasLooked } from "../status/guard-behind.ts";
import { openTarget, targetNames } from "../status/targets.ts";
import { type View, viewOf } from "../status/view.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { guardLayout, type Layout, layoutOf } from "../store/layout.ts";
import type { Node } from "./check.ts";

/** It does not matter which revision answers. */
const QUESTION = { proven: true, timeoutMs: 4000 };

export interface StaticPod {
  layout: Layout;
  /** Undefined where the manifest is not valid. */
  pod?: Pod;
  /** Undefined for a pod that has never been guarded or installed. */
  view?: View;
  /** How its watcher asks it. */
  probing?: Probing;
  /** Why it fails its probes now. */
  failure?: string;
  /** Why a fallback to last-known-good would be refused. */
  risk?: string;
}

/** A pod that has worked, and whose manifest is not in the folder. */
export interface MovedPod {
  layout: Layout;
  pod: Pod;
  manifest: string;
  /** Its last good revision. */
  copy: string;
}

export interface StaticPods {
  pods: StaticPod[];
  moved: MovedPod[];
  /** About the folder's other files. */
  warnings: string[];
  isGuardRunning: boolean;
}

/** The pods in the manifests folder, found as guard would find them. */
export async function staticPodsOf(node: Node): Promise<StaticPods> {
  const { folders, host } = node;
  await untilGuardHasLooked(folders);
  const known = new Map(guardedTargets(folders).map(({ layout, record }) => [layout.name, record]));
  const { files, warnings } = discover(folders, known);
  const targets = targetNames(folders);
  const moved: MovedPod[] = [];
  const pods = await Promise.all(
    [...new Set([...targets, ...files.keys()])].toSorted().map(async (name): Promise<StaticPod[]> => {
      const target = targets.includes(name) ? openTarget(folders, name, { warn() {}, host }) : undefined;
      const found = files.get(name);
      const file = readManifest(found ? join(folders.manifests, found.file) : (target?.livePath ?? ""));
      if (file.kind === "missing") {
        moved.push(...(target ? movedPodOf(target) : []));
        return [];
      }
      const pod = file.kind === "valid" ? file.pod : undefined;
      return [{ layout: layoutOf(folders, name), pod, ...(target && (await standingOf(target, pod, node))) }];
    }),
  );
  const isGuardRunning = await isOccupied(guardLayout(folders).own);
  return { pods: pods.flat(), moved, warnings: [...warnings.values()], isGuardRunning };
}

function movedPodOf(target: DiskTarget): MovedPod[] {
  const { layout, store, livePath } = target;
  const good = store.revision(store.load().record.good);
  const wasReset = target instanceof GuardedTarget && isOfEarlierCluster(layout.folders, target.guarded);
  return good && !wasReset ? [{ layout, pod: good.pod, manifest: livePath, copy: good.path }] : [];
}

async function standingOf(
  target: DiskTarget,
  pod: Pod | undefined,
  node: Node,
): Promise<Omit<StaticPod, "layout" | "pod">> {
  const disk = target.readSettled();
  const view = await viewOf(target, node.name, disk);
  const { record } = disk;
  const observer = node.observerOf(target.layout.name, disk);
  const ask = async (): Promise<string | undefined> => {
    const answer = pod && (await observer.probe(pod, QUESTION));
    return answer?.kind === "unhealthy" ? answer.cause.message : undefined;
  };
  // One failed probe is no verdict.
  const failure = (await ask()) && (await ask());
  return { view, probing: record.probing, failure, risk: riskOfGoingBack(target, pod) };
}

/** The live manifest counts as having run, also where guard has yet to see it. */
function riskOfGoingBack(target: DiskTarget, live: Pod | undefined): string | undefined {
  const good = target.store.revision(target.store.load().record.good);
  if (!good) return undefined;
  const disk = target.read(good.number);
  const { record } = disk;
  const { settings } = writerOf({ ...good, settings: target.dataSettingsOf(good.pod, []) }, record.data);
  const unseen = disk.live.kind === "foreign" && live && target.dataSettingsOf(live, [good.pod]);
  return (
    whyNeverRestore(good.pod) ??
    riskOfRequest(settings, disk) ??
    riskOfUnseenEdit(record, good.pod) ??
    (unseen ? whyCannotRead(settings, unseen) : undefined)
  );
}
