import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod/mini";
import { removeDurably } from "../fs/atomic.ts";
import { namesIn } from "../fs/files.ts";
import { isOccupied } from "../fs/lock.ts";
import { timestamp } from "../policy/status.ts";
import { type Folders, guardLayout, type Layout, layoutOf, targetsWithOwnFolder } from "../store/layout.ts";
import { readRecord, writeRecord } from "../store/record-file.ts";
import { guardedTargets } from "./records.ts";

/** kubeadm waits five minutes for a component, and touches its folder between them. An older one is a leftover. */
const UPGRADE_QUIET_MS = 10 * 60_000;

const RESUME_MS = 5000;

const pauseRecord = z.object({ until: z.optional(z.number().check(z.maximum(8e15))) });

/** Without a name, for the whole node. */
export function beginPause(folders: Folders, until: number | undefined, name?: string): void {
  writeRecord(markOf(folders, name), { until });
}

/**
 * Without a name, it ends every pause. Returns once a running guard has adopted what it finds, so that the very next
 * edit is guarded.
 */
export async function endPause(folders: Folders, name?: string): Promise<void> {
  const marks = name ? [markOf(folders, name)] : allMarks(folders, targetsWithOwnFolder(folders));
  for (const mark of marks) removeDurably(mark);
  const { own } = guardLayout(folders);
  const deadline = performance.now() + RESUME_MS;
  const isBehind = (): boolean =>
    guardedTargets(folders).some(({ layout, record }) => record.stoodAside && !whyPaused(layout));
  while (isBehind() && performance.now() < deadline && (await isOccupied(own))) await sleep(100);
}

/** Why guard stands aside from this pod now, if it does. */
export function whyPaused({ folders, name, pause }: Layout): string | undefined {
  return whyNodeIsPaused(folders) ?? describeMark(pause, name);
}

export function whyNodeIsPaused(folders: Folders): string | undefined {
  return (
    describeMark(markOf(folders)) ??
    (isUpgrading(folders) ? "paused while kubeadm upgrades the control plane" : undefined)
  );
}

/** A pause that cannot be read is none, or the node would go unguarded for ever with nobody the wiser. */
export function problemWithPause(folders: Folders, names = targetsWithOwnFolder(folders)): string | undefined {
  const path = allMarks(folders, names).find((mark) => existsSync(mark) && !readRecord(mark, pauseRecord));
  return path && `${path} is corrupt, so guard is not paused: \`startup-monitor pause\` or \`resume\` replaces it`;
}

function describeMark(path: string, name?: string): string | undefined {
  const mark = readRecord(path, pauseRecord);
  if (!mark || (mark.until !== undefined && mark.until <= Date.now())) return undefined;
  const time = mark.until === undefined ? undefined : timestamp(mark.until);
  if (!name) return `paused until ${time ?? "`startup-monitor resume`"}`;
  return `paused for ${name} until ${time ?? `\`startup-monitor resume ${name}\``}`;
}

function markOf(folders: Folders, name?: string): string {
  return (name ? layoutOf(folders, name) : guardLayout(folders)).pause;
}

function allMarks(folders: Folders, names: string[]): string[] {
  return [undefined, ...names].map((name) => markOf(folders, name));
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
