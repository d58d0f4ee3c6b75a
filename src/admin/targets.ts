import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { DiskTarget, Surroundings } from "../fs/disk-target.ts";
import { InstalledTarget, monitoredRevision } from "../fs/installed-target.ts";
import { type Folders, guardLayout, installedName, type Layout, layoutOf, targetsWithOwnFolder } from "../fs/layout.ts";
import { isOccupied } from "../fs/lock.ts";
import { manifestNames, readManifest, soundManifest } from "../fs/manifests.ts";
import { linkedRevision, revisionNumbers } from "../fs/revisions.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { guardedTargets, readGuardRecord } from "../guard/records.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { isDnsName } from "../manifest/refusal.ts";
import { revisionLabel } from "../monitor/pod.ts";

const GUARD_NOTICES_MS = 3000;

/** Every target that has left a trace on this node. */
export function targetNames(folders: Folders): string[] {
  const installed = manifestNames(folders.manifests).flatMap((file) => installedName(file) ?? []);
  const guardedFiles = guardedTargets(folders).map(({ record }) => installedName(record.file));
  const names = [...installed.filter((name) => !guardedFiles.includes(name)), ...targetsWithOwnFolder(folders)];
  return [...new Set(names)].filter(isDnsName).toSorted();
}

/** Opens a target by name, whoever owns it. */
export function openTarget(folders: Folders, name: string, surroundings: Surroundings): DiskTarget {
  const layout = layoutOf(folders, name);
  const record = readGuardRecord(layout);
  if (record) return new GuardedTarget(layout, record, surroundings);
  const known = targetNames(folders);
  if (!known.includes(name) && revisionNumbers(layout).length === 0) {
    const hint =
      known.length > 0
        ? `this node has ${known.join(", ")}`
        : `nothing is installed or guarded in ${folders.manifests}`;
    throw new Error(`there is no target named ${name}: ${hint}`);
  }
  return new InstalledTarget(layout, revisionInQuestion(layout), surroundings);
}

/** The target whose manifest, or whose monitor's, was written last. */
export function lastChanged(folders: Folders): string | undefined {
  const changedAt = (name: string): number => {
    const { livePath, layout } = openTarget(folders, name, { warn: () => {} });
    const files = [livePath, layout.monitorManifest].map(readManifest);
    return Math.max(0, ...files.flatMap((file) => (file.kind === "missing" ? [] : file.changedAt)));
  };
  return targetNames(folders).toSorted((a, b) => changedAt(b) - changedAt(a))[0];
}

/** A file that has only just come to the folder is not a target yet. */
export async function untilGuardHasLooked(folders: Folders): Promise<void> {
  const isNew = (file: string): boolean => {
    const guarded = guardedTargets(folders).some(({ record }) => record.file === file);
    const manifest = guarded ? undefined : soundManifest(join(folders.manifests, file));
    return manifest !== undefined && Math.abs(Date.now() - manifest.changedAt) < GUARD_NOTICES_MS;
  };
  while (manifestNames(folders.manifests).some(isNew) && (await isOccupied(guardLayout(folders).own))) await sleep(100);
}

/** The revision that the live manifest is, or is the fallback for, or was meant to be. */
function revisionInQuestion(layout: Layout): number {
  const pod = soundManifest(layout.installedManifest)?.pod;
  const stated = pod && (fallbackNote(pod)?.forRevision ?? revisionLabel(pod));
  return (
    stated ??
    monitoredRevision(layout) ??
    linkedRevision(layout, layout.installedManifest) ??
    revisionNumbers(layout)[0] ??
    0
  );
}
