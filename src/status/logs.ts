/** Where a pod's logs are, with no API: the kubelet's, and those that were kept of a revision that failed. */
import { join } from "node:path";
import { knownComponentOf } from "../components/component-of.ts";
import { namesIn } from "../fs/files.ts";
import { validManifest } from "../fs/manifests.ts";
import { allContainers, type Container, type Pod } from "../manifest/pod.ts";
import { liveManifests } from "../rehearsal/node.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { allTrials } from "../store/history.ts";
import { keptLogsFolder } from "../store/kept-logs.ts";
import type { Folders } from "../store/layout.ts";
import { openTarget, targetNames } from "./targets.ts";

/** The pod of a manifest that is broken, or has gone, may still have its logs. */
export function podNamed(folders: Folders, name: string): Pod {
  const live = liveManifests(folders.manifests).map(({ pod }) => pod);
  const names = targetNames(folders);
  const target = names.includes(name) ? openTarget(folders, name, { warn() {} }) : undefined;
  const pod = (target && lastPodOf(target)) ?? live.findLast(({ metadata }) => metadata.name === name);
  if (pod) return pod;
  const known = [...new Set([...names, ...live.map(({ metadata }) => metadata.name)])].join(", ") || "none";
  throw new Error(`there is no static pod named ${name}: this node has ${known}`);
}

function lastPodOf({ livePath, store }: DiskTarget): Pod | undefined {
  const stored = store.revisions.numbers().find((number) => store.revision(number));
  return (validManifest(livePath) ?? store.revision(stored))?.pod;
}

export function containerNamed(pod: Pod, name: string | undefined): Container {
  const all = allContainers(pod);
  const usual = knownComponentOf(pod)?.container ?? pod.spec.containers[0];
  const container = name === undefined ? usual : all.find((each) => each.name === name);
  if (container) return container;
  throw new Error(`${pod.metadata.name} has no container ${name}: it has ${all.map((each) => each.name).join(", ")}`);
}

/** Of the revision's latest failure, oldest first. Without a container's name, those of all. */
export function keptLogsOf(target: DiskTarget, revision: number, container?: string): string[] {
  const { layout } = target;
  const kept = allTrials(target.store.load()).flatMap((trial) => {
    const folder = keptLogsFolder(layout, trial.id);
    const names = namesIn(folder).toSorted((a, b) => a.localeCompare(b, "en", { numeric: true }));
    return names.length > 0 ? [{ revision: trial.revision, folder, names }] : [];
  });
  const found = kept.find((each) => each.revision === revision);
  if (!found) {
    const others = [...new Set(kept.map((each) => each.revision))].join(", ");
    const which = others ? `There is one for revision ${others}` : "There is none yet";
    throw new Error(
      `no log was kept of revision ${revision} of ${layout.name}: only a pod that ran and failed leaves one. ${which}`,
    );
  }
  const names = found.names.filter((name) => container === undefined || name.startsWith(`${container}.`));
  if (names.length === 0)
    throw new Error(`no log was kept of a container ${container}: there are ${found.names.join(", ")}`);
  return names.map((name) => join(found.folder, name));
}
