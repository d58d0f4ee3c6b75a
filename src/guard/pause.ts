import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod/mini";
import { removeDurably } from "../fs/atomic.ts";
import { namesIn } from "../fs/files.ts";
import { isOccupied } from "../fs/lock.ts";
import { timestamp } from "../policy/status.ts";
import { type Folders, guardLayout } from "../store/layout.ts";
import { readRecord, writeRecord } from "../store/record-file.ts";
import { guardedTargets } from "./records.ts";

/** kubeadm waits five minutes for a component, and touches its folder between them. An older one is a leftover. */
const UPGRADE_QUIET_MS = 10 * 60_000;

const RESUME_MS = 5000;

const pauseRecord = z.object({ until: z.optional(z.number().check(z.maximum(8e15))) });

export function beginPause(folders: Folders, until: number | undefined): void {
  writeRecord(guardLayout(folders).pause, { until });
}

/** Returns once a running guard has adopted what it finds, so that the very next edit is guarded. */
export async function endPause(folders: Folders): Promise<void> {
  const { own, pause: mark } = guardLayout(folders);
  removeDurably(mark);
  const deadline = performance.now() + RESUME_MS;
  const isBehind = (): boolean =>
    !whyPaused(folders) && guardedTargets(folders).some(({ record }) => record.stoodAside);
  while (isBehind() && performance.now() < deadline && (await isOccupied(own))) await sleep(100);
}

/** Why guard stands aside now, if it does. */
export function whyPaused(folders: Folders): string | undefined {
  const paused = readRecord(guardLayout(folders).pause, pauseRecord);
  if (paused && paused.until === undefined) return "paused until `startup-monitor resume`";
  if (paused?.until && Date.now() < paused.until) return `paused until ${timestamp(paused.until)}`;
  return isUpgrading(folders) ? "paused while kubeadm upgrades the control plane" : undefined;
}

/** A pause that cannot be read is none, or the node would go unguarded for ever with nobody the wiser. */
export function problemWithPause(folders: Folders): string | undefined {
  const { pause: path } = guardLayout(folders);
  if (!existsSync(path) || readRecord(path, pauseRecord)) return undefined;
  return `${path} is corrupt, so guard is not paused: \`startup-monitor pause\` or \`resume\` replaces it`;
}

export function kubeadmScratchFolder({ manifests }: Folders): string {
  return join(dirname(manifests), "tmp");
}

export function isUpgrading(folders: Folders): boolean {
  const scratch = kubeadmScratchFolder(folders);
  if (!existsSync(scratch)) return false;
  const changedAt = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return namesIn(scratch)
    .filter((name) => name.startsWith("kubeadm-upgraded-manifests"))
    .some((name) => Date.now() - changedAt(join(scratch, name)) < UPGRADE_QUIET_MS);
}
