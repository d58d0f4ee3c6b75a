import { setTimeout as sleep } from "node:timers/promises";
import { linkAtomically, PRIVATE_FILE, removeDurably, writeAtomically } from "../fs/atomic.ts";
import { isOccupied } from "../fs/lock.ts";
import { readManifest } from "../fs/manifests.ts";
import { storeRevision } from "../fs/revision-store.ts";
import type { Plan } from "./plan.ts";

export interface Manner {
  monitorPod?: Buffer;
  /** Swap only once the monitor runs, and give it so long to start. */
  awaitMonitorMs?: number;
  /** A regular file in place of a symlink. */
  copy: boolean;
}

/**
 * Writes in the order that leaves no revision unguarded after a kill: its folder, its monitor, the live manifest.
 * Call it under the lock. Returns false, with the manifests folder as it was, if the monitor never started.
 */
export async function carryOut(plan: Plan, { monitorPod, awaitMonitorMs, copy }: Manner): Promise<boolean> {
  const { layout, revision, manifest, inherited, replaces } = plan;
  if (inherited) storeRevision(layout, inherited.revision, inherited.bytes);
  if (!plan.alreadyStored) storeRevision(layout, revision, manifest.bytes, plan.files);

  const setMonitorPod = (bytes: Buffer | undefined): void =>
    bytes ? writeAtomically(layout.monitorManifest, bytes, PRIVATE_FILE) : removeDurably(layout.monitorManifest);
  const earlierMonitor = readManifest(layout.monitorManifest);
  setMonitorPod(monitorPod);
  if (monitorPod && awaitMonitorMs !== undefined && !(await isMonitoredWithin(plan, awaitMonitorMs))) {
    setMonitorPod(earlierMonitor.kind === "sound" ? earlierMonitor.bytes : undefined);
    return false;
  }

  // A pod that was edited by hand until now is the installer's from here on.
  removeDurably(layout.guardRecord);
  const mode = replaces.kind === "missing" ? PRIVATE_FILE : replaces.mode;
  if (copy) writeAtomically(layout.installedManifest, manifest.bytes, mode);
  else linkAtomically(layout.installedManifest, layout.revisionManifest(revision));
  return true;
}

async function isMonitoredWithin({ layout, revision }: Plan, ms: number): Promise<boolean> {
  const deadline = performance.now() + ms;
  while (!(await isOccupied(layout.revisionFolder(revision)))) {
    if (performance.now() >= deadline) return false;
    await sleep(200);
  }
  return true;
}
