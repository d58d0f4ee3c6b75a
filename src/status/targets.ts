import { closeSync, openSync } from "node:fs";
import { unlessAbsent } from "../fs/files.ts";
import { manifestNames, validManifest } from "../fs/manifests.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { guardedTargets, readGuardRecord } from "../guard/records.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { revisionLabel } from "../manifest/pod.ts";
import { isDnsName } from "../manifest/validate.ts";
import type { DiskTarget, TargetOptions } from "../store/disk-target.ts";
import { InstalledTarget, monitoredRevision } from "../store/installed-target.ts";
import {
  type Folders,
  guardLayout,
  installedName,
  type Layout,
  layoutOf,
  targetsWithOwnFolder,
} from "../store/layout.ts";
import { linkedRevision, revisionNumbers } from "../store/revisions.ts";

/** Every target that has left a trace on this node. */
export function targetNames(folders: Folders): string[] {
  refuseUnreadable(folders);
  const installed = manifestNames(folders.manifests).flatMap((file) => installedName(file) ?? []);
  const guardedFiles = guardedTargets(folders).map(({ record }) => installedName(record.file));
  const names = [...installed.filter((name) => !guardedFiles.includes(name)), ...targetsWithOwnFolder(folders)];
  return [...new Set(names)].filter(isDnsName).toSorted();
}

/** Opens a target by name, whoever owns it. */
export function openTarget(folders: Folders, name: string, options: TargetOptions): DiskTarget {
  const layout = layoutOf(folders, name);
  const record = readGuardRecord(layout);
  if (record) return new GuardedTarget(layout, record, options);
  const known = targetNames(folders);
  if (!known.includes(name) && revisionNumbers(layout).length === 0) {
    const hint =
      known.length > 0
        ? `this node has ${known.join(", ")}`
        : `nothing is installed or guarded in ${folders.manifests}`;
    throw new Error(`there is no target named ${name}: ${hint}`);
  }
  return new InstalledTarget(layout, revisionInQuestion(layout), options);
}

/** The records are for root alone. To go on without them would give a wrong answer. */
function refuseUnreadable(folders: Folders): void {
  const records = targetsWithOwnFolder(folders)
    .map((name) => layoutOf(folders, name))
    .flatMap(({ state, spareState, guardRecord }) => [state, spareState, guardRecord]);
  for (const path of [...records, guardLayout(folders).pause]) unlessAbsent(() => closeSync(openSync(path, "r")));
}

/** The revision that the live manifest is, or is the fallback for, or was meant to be. */
function revisionInQuestion(layout: Layout): number {
  const pod = validManifest(layout.installedManifest)?.pod;
  const stated = pod && (fallbackNote(pod)?.forRevision ?? revisionLabel(pod));
  return (
    stated ??
    monitoredRevision(layout) ??
    linkedRevision(layout, layout.installedManifest) ??
    revisionNumbers(layout)[0] ??
    0
  );
}
