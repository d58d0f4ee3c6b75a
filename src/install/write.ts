import { setTimeout as sleep } from "node:timers/promises";
import { linkAtomically, PRIVATE_FILE, removeDurably, writeAtomically } from "../fs/atomic.ts";
import { isOccupied } from "../fs/lock.ts";
import { readManifest } from "../fs/manifests.ts";
import { removeGuardRecord } from "../guard/records.ts";
import { endUnjudged } from "../policy/transitions.ts";
import { keepOverwritten } from "../store/overwritten.ts";
import { removeRevision, storeRevision } from "../store/revision-store.ts";
import { installedRevisions, markGood } from "../store/revisions.ts";
import { Store } from "../store/store.ts";
import type { Plan } from "./plan.ts";

export interface WriteOptions {
  monitorPod?: Buffer;
  /** Swap only once the monitor runs, and give it so long to start. */
  awaitMonitorMs?: number;
  /** A regular file in place of a symlink. */
  copy: boolean;
  print(what: string): void;
}

/**
 * Writes in the order that leaves no revision unguarded after a kill: its folder, its monitor, the live manifest.
 * Call it under the lock. Returns false, with its writes undone, if the monitor never started.
 */
export async function writeInstall(
  plan: Plan,
  { monitorPod, awaitMonitorMs, copy, print }: WriteOptions,
): Promise<boolean> {
  const { layout, revision, manifest, preexisting, replaces } = plan;
  if (preexisting) {
    storeRevision(layout, preexisting.revision, preexisting.bytes);
    print(`stored the manifest that was there as revision ${preexisting.revision}`);
  }
  if (!plan.alreadyStored) storeRevision(layout, revision, manifest.bytes, plan.files);

  const setMonitorPod = (bytes: Buffer | undefined): void =>
    bytes ? writeAtomically(layout.monitorManifest, bytes, PRIVATE_FILE) : removeDurably(layout.monitorManifest);
  const earlierMonitor = readManifest(layout.monitorManifest);
  setMonitorPod(monitorPod);
  if (monitorPod && awaitMonitorMs !== undefined && !(await isMonitoredWithin(plan, awaitMonitorMs))) {
    setMonitorPod(earlierMonitor.kind === "valid" ? earlierMonitor.bytes : undefined);
    // A revision that never ran must not be the next one's fallback target.
    if (!plan.alreadyStored) removeRevision(layout, revision);
    return false;
  }

  // A pod that was edited by hand until now is the installer's from here on.
  removeGuardRecord(layout);
  if (plan.newLastKnownGood !== undefined) markGood(layout, plan.newLastKnownGood);
  if (plan.handEdit) {
    print(`the live manifest had been edited by hand; it is kept in ${keepOverwritten(layout, plan.handEdit)}`);
  }
  // The same pod is not restarted, and to rewrite its file would make its start look like an earlier pod's.
  if (plan.isLive && replaces.isLink === !copy) return true;
  if (!monitorPod && !plan.isLive) forgetVerdict(plan);
  const mode = replaces.kind === "missing" ? PRIVATE_FILE : replaces.mode;
  if (copy) writeAtomically(layout.installedManifest, manifest.bytes, mode);
  else linkAtomically(layout.installedManifest, layout.revisionManifest(revision));
  return true;
}

/** Nothing will judge this revision, so the last verdict is history. */
function forgetVerdict({ layout, revision }: Plan): void {
  const store = new Store(layout, installedRevisions(layout));
  const { record } = store.load();
  if (record.lastTrial > 0) store.save(endUnjudged(record, revision));
}

async function isMonitoredWithin({ layout, revision }: Plan, ms: number): Promise<boolean> {
  const deadline = performance.now() + ms;
  while (!(await isOccupied(layout.revisionFolder(revision)))) {
    if (performance.now() >= deadline) return false;
    await sleep(200);
  }
  return true;
}
