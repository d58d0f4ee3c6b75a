import { statSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod/mini";
import { removeDurably } from "../fs/atomic.ts";
import { namesIn } from "../fs/files.ts";
import { type Folders, guardLayout, type Layout, layoutOf, targetsWithOwnFolder } from "../fs/layout.ts";
import { isOccupied } from "../fs/lock.ts";
import { readRecord, writeRecord } from "../fs/record-file.ts";
import { timestamp } from "../monitor/status.ts";

/** kubeadm waits five minutes for a component, and touches its folder between them. An older one is a leftover. */
const UPGRADE_QUIET_MS = 10 * 60_000;

const RESUME_MS = 5000;

const guardRecord = z.object({
  /** Its name in the manifests folder. */
  file: z.string().check(z.regex(/^[^./][^/]*$/)),
  /** The namespace and name of its pod when it was first seen. */
  pod: z.string(),
  annotate: z.boolean(),
  /** Guard has stood aside since it last looked, so what it finds next is not its to undo. */
  stoodAside: z.optional(z.boolean()),
});

export type GuardRecord = z.infer<typeof guardRecord>;

export function readGuardRecord(layout: Layout): GuardRecord | undefined {
  return readRecord(layout.guardRecord, guardRecord);
}

export function guardedTargets(folders: Folders): { layout: Layout; record: GuardRecord }[] {
  return targetsWithOwnFolder(folders).flatMap((name) => {
    const layout = layoutOf(folders, name);
    const record = readGuardRecord(layout);
    return record ? [{ layout, record }] : [];
  });
}

export function pause(folders: Folders, until: number | undefined): void {
  writeRecord(guardLayout(folders).pause, { until });
}

/** Returns once a running guard has adopted what it finds, so that the very next edit is guarded. */
export async function resume(folders: Folders): Promise<void> {
  const { own, pause: mark } = guardLayout(folders);
  removeDurably(mark);
  const deadline = performance.now() + RESUME_MS;
  const isBehind = (): boolean => !whyAside(folders) && guardedTargets(folders).some(({ record }) => record.stoodAside);
  while (isBehind() && performance.now() < deadline && (await isOccupied(own))) await sleep(100);
}

/** Why guard stands aside now, if it does. */
export function whyAside(folders: Folders): string | undefined {
  const path = guardLayout(folders).pause;
  if (statSync(path, { throwIfNoEntry: false })) {
    const until = readRecord(path, z.object({ until: z.optional(z.number()) }))?.until;
    if (until === undefined) return "paused until `startup-monitor resume`";
    if (Date.now() < until) return `paused until ${timestamp(until)}`;
  }
  return isUpgrading(folders) ? "paused while kubeadm upgrades the control plane" : undefined;
}

export function kubeadmScratchFolder({ manifests }: Folders): string {
  return join(dirname(manifests), "tmp");
}

function isUpgrading(folders: Folders): boolean {
  const scratch = kubeadmScratchFolder(folders);
  const changedAt = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return namesIn(scratch)
    .filter((name) => name.startsWith("kubeadm-upgraded-manifests"))
    .some((name) => Date.now() - changedAt(join(scratch, name)) < UPGRADE_QUIET_MS);
}

/** Lets one edit have a trial although it has failed before. */
export function allowRetry(layout: Layout, digest: string): void {
  writeRecord(layout.retryMark, { digest });
}

export function isRetryAllowed(layout: Layout, digest: string): boolean {
  return readRecord(layout.retryMark, z.object({ digest: z.string() }))?.digest === digest;
}
