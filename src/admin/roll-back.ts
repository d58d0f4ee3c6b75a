import { removeDurably } from "../fs/atomic.ts";
import { now } from "../fs/clock.ts";
import type { DiskTarget } from "../fs/disk-target.ts";
import { monitoredRevision } from "../fs/installed-target.ts";
import { readManifest } from "../fs/manifests.ts";
import { readRevision, type StoredRevision } from "../fs/revisions.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { cause } from "../manifest/cause.ts";
import type { Pod } from "../manifest/pod.ts";
import { type Evidence, gather } from "../monitor/evidence.ts";
import type { Disk } from "../monitor/facts.ts";
import { describes, newTrial } from "../monitor/follow.ts";
import { withCurrent } from "../monitor/journal.ts";
import { anchored } from "../monitor/origin.ts";
import type { Senses } from "../monitor/ports.ts";
import { isAtRest, MANUAL, type Trial } from "../monitor/trial.ts";
import { harmOf, type Retreat, UNSAFE } from "../monitor/unsafe.ts";
import { watcherOf } from "./survey.ts";

export interface RollbackOrder {
  to?: number;
  force: boolean;
  logs: Senses["logs"];
}

/** What is about to be replaced. */
interface Leaving {
  /** Absent for an edit that guard has not stored. */
  revision?: number;
  pod?: Pod;
  /** The record of it, where there is one. */
  trial?: Trial;
}

/** Falls back now, by the same steps and records as the monitor. Call it under the lock. */
export async function rollBack(target: DiskTarget, order: RollbackOrder): Promise<{ from: number; to: number }> {
  const disk = target.read();
  const leaving = leavingOf(target, disk);
  const { pod, trial: recorded } = leaving;
  const older = destination(target, disk, leaving, order.to);
  const evidence = evidenceOf(leaving, order);
  if (!order.force) refuseHarm(target, disk, leaving, { to: older, evidence });

  const instant = now();
  const open = recorded && !isAtRest(recorded.state) && recorded.revision !== older.number ? recorded : undefined;
  const revision = open?.revision ?? leaving.revision ?? storeLive(target, disk);
  const trial = { ...(open ?? newTrial(disk, revision, instant)), changed: instant.wall };
  const fallback = { to: older.number, cause: cause(MANUAL, `rolled back by hand to revision ${older.number}`) };
  const failedPod = typeof evidence === "object" && !evidence.doubtful ? evidence.uid : undefined;
  const live = readManifest(target.livePath);
  const digest = trial.digest ?? (live.kind === "valid" ? live.digest : undefined);
  const journal = withCurrent(disk.journal, { ...trial, digest, state: { kind: "swapping", ...fallback, failedPod } });

  target.save(journal);
  try {
    if (pod && failedPod) target.apply({ kind: "keep-logs", pod, uid: failedPod, trial: trial.id });
  } catch {
    // The logs are a convenience, and the swap is not.
  }
  target.apply({ kind: "swap", revision, ...fallback });
  target.apply({ kind: "mark-good", revision: older.number });
  // The monitor of any other revision would wait for ever.
  if ((monitoredRevision(target.layout) ?? revision) !== revision) removeDurably(target.layout.monitorManifest);
  if ((await watcherOf(target, revision)).watcher !== "running") {
    target.save(
      withCurrent(journal, { ...trial, digest, changed: now().wall, state: { kind: "returned", ...fallback } }),
    );
  }
  return { from: revision, to: older.number };
}

function evidenceOf({ pod, trial }: Leaving, order: RollbackOrder): Evidence | "unknown" | undefined {
  if (!pod || !trial || trial.origin.unsure) return "unknown";
  const logs = order.logs(pod);
  return logs ? gather(pod, anchored(trial.origin, logs, now()), logs) : "unknown";
}

function refuseHarm(
  target: DiskTarget,
  disk: Disk,
  { pod, trial }: Leaving,
  retreat: Pick<Retreat, "to" | "evidence">,
): void {
  const wasReady = !trial || trial.wasReady || disk.live.kind === "fallback";
  const from = pod ?? (trial?.digest ? disk.judged : undefined);
  const harm = harmOf({ name: target.layout.name, from, wasReady, ...retreat });
  if (harm) {
    throw new Error(`${UNSAFE}: not going back to revision ${retreat.to.number}: ${harm}. --force goes back anyway`);
  }
  // The monitor had the probe's answer to go by as well.
  if (trial?.state.kind === "stranded" && trial.state.cause.reason === UNSAFE) {
    throw new Error(`${UNSAFE}: ${trial.state.cause.message}`);
  }
}

function leavingOf(target: DiskTarget, disk: Disk): Leaving {
  const { live, journal } = disk;
  const trial = describes(journal.current, disk) ? journal.current : undefined;
  if (live.kind === "invalid") return { revision: live.revision, trial };
  if (live.kind !== "foreign") {
    return { revision: live.kind === "fallback" ? live.to : live.revision, pod: live.pod, trial };
  }
  const file = readManifest(target.livePath);
  if (!(target instanceof GuardedTarget) || file.kind === "missing") throw new Error(`cannot roll back: ${live.why}`);
  return { pod: file.kind === "valid" ? file.pod : undefined };
}

function destination(target: DiskTarget, disk: Disk, leaving: Leaving, wanted: number | undefined): StoredRevision {
  const { layout } = target;
  // A rollback that was killed is finished, and not followed by a second one.
  const state = disk.journal.current?.state;
  const unfinished = state?.kind === "swapping" && disk.lastKnownGood !== state.to ? state.to : undefined;
  if (wanted !== undefined && wanted === leaving.revision && leaving.pod && wanted !== unfinished) {
    throw new Error(`revision ${wanted} is live already`);
  }
  const chosen = wanted ?? unfinished;
  const older =
    chosen === undefined
      ? ((leaving.pod ? undefined : readRevision(layout, disk.lastKnownGood)) ??
        target.wayBackFrom(leaving.revision ?? Number.POSITIVE_INFINITY, disk.journal))
      : readRevision(layout, chosen);
  if (older) return older;
  if (chosen !== undefined) {
    throw new Error(`revision ${chosen} has no sound manifest at ${layout.revisionManifest(chosen)}`);
  }
  throw new Error("there is no older revision that is known to work; --to names any that is stored");
}

/** An edit that guard has not seen is kept, like every other that is undone. */
function storeLive(target: DiskTarget, { journal }: Disk): number {
  const file = readManifest(target.livePath);
  if (!(target instanceof GuardedTarget) || file.kind === "missing") {
    throw new Error(`${target.livePath} has just gone`);
  }
  return target.storeEdit(file.bytes, journal);
}
