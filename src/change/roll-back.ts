import { kubeletWaitsFor } from "../components/traits.ts";
import { removeDurably } from "../fs/atomic.ts";
import { isOfEarlierCluster } from "../guard/cluster.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import type { Observer } from "../monitor/interfaces.ts";
import { Loop } from "../monitor/loop.ts";
import { StatusLog } from "../monitor/status-log.ts";
import type { ChangedFile } from "../policy/changed-files.ts";
import { type Disk, type Live, wantedRevision } from "../policy/disk.ts";
import type { Facts } from "../policy/facts.ts";
import { type Goal, goalOf, isSwapped, REASON } from "../policy/states.ts";
import { ONE_TURN } from "../status/ask-pod.ts";
import { hasNothingToUndo } from "../status/changed-last.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { monitoredRevision } from "../store/installed-target.ts";
import { withEditStored } from "./request.ts";

export interface RollbackRequest {
  to?: number;
  force: boolean;
  /** By default, files go back only where they are all that the revision changed. */
  withFiles?: boolean;
}

export interface RolledBack {
  from: number;
  to: number;
  mayBeStuck: boolean;
  /** The files that differed from those of revision `to`. */
  restored: string[];
  left: ChangedFile[];
}

const NO_LOG = { debug() {}, info() {}, warn() {}, error() {} };

/**
 * Hands a person's request to one turn of the ordinary loop, which records it as a goal. Whoever watches the target
 * sees that goal through. Call it inside `target.withLockHeld`.
 */
export async function rollBack(
  target: DiskTarget,
  observerFor: (disk: Disk) => Observer,
  request: RollbackRequest,
): Promise<RolledBack> {
  const { layout } = target;
  if (target instanceof GuardedTarget && isOfEarlierCluster(layout.folders, target.guarded)) {
    throw new Error("cannot roll back: the stored revisions are those of an earlier cluster on this node");
  }
  const disk = withEditStored(target);
  const { live } = disk;
  if (live.kind === "foreign") throw new Error(`cannot roll back: ${live.why}`);
  const to = destination(target, disk, live, request.to);
  const parts = { name: layout.name, node: "", settings: ONE_TURN, watchesAfterVerdict: false, target };
  const loop = new Loop({ ...parts, observer: observerFor(disk), statusLog: new StatusLog(NO_LOG) });
  const { judged } = await loop.turnOrThrow({ rollback: { ...request, to } });
  if (!judged) throw new Error(`${target.livePath} has changed meanwhile, and was not overwritten`);
  if (judged.refusal) throw new Error(`${REASON.unsafe}: ${judged.refusal}. --force goes back anyway`);
  // Every other step is a convenience, or stays owed.
  for (const [step, error] of judged.errors) if (step.kind === "swap") throw error;

  const from = judged.record.current.revision;
  // The monitor of any other revision would wait for ever.
  if ((monitoredRevision(layout) ?? from) !== from) removeDurably(layout.monitorManifest);
  const files = fileOutcome(target, judged.facts, goalOf(judged.record.current.state));
  return { from, to, mayBeStuck: mayBeStuck(judged.facts), ...files };
}

/** The files are looked at again, since a restore can fail. */
function fileOutcome(target: DiskTarget, before: Facts, goal: Goal | undefined): Pick<RolledBack, "restored" | "left"> {
  const rejected = goal?.rejectedFiles ?? {};
  const after = target instanceof GuardedTarget ? target.fileEvidence(before) : undefined;
  const isStillRejected = (path: string): boolean =>
    after?.changed.some((file) => file.path === path && file.contents === rejected[path]) === true;
  const restored = Object.keys(rejected).filter((path) => !isStillRejected(path));
  const left = before.files?.changed.filter(({ path, contents }) => contents && !restored.includes(path));
  return { restored, left: left ?? [] };
}

/** Whether the kubelet may be waiting for an API that is down, and so never stop the pod that is to be replaced. */
function mayBeStuck({ revisions, running, answer, kubelet }: Facts): boolean {
  const isDown = answer?.kind !== "healthy" && running.uid !== undefined && kubelet !== "down";
  return isDown && revisions.some(({ pod }) => kubeletWaitsFor(pod));
}

/** Where nothing watches the target, the command runs the loop itself until the fallback is over. */
export async function seeThrough(loop: Loop, sleep: (ms: number) => Promise<void>): Promise<void> {
  for (;;) {
    const { judged, isForeign, nextTurnInMs } = await loop.turn();
    const record = judged?.record;
    // Another revision has been installed meanwhile.
    if (isForeign) return;
    if (record && record.current.state.phase !== "FallingBack" && !record.rescue) return;
    await sleep(nextTurnInMs);
  }
}

function destination(target: DiskTarget, { record }: Disk, live: Live, wanted: number | undefined): number {
  const { store, layout } = target;
  const leaving = wantedRevision(live);
  // A rollback that was killed is finished, and not followed by a second one.
  const state = record.current?.state;
  const intended = state?.phase === "FallingBack" && !isSwapped(state) ? state.fallback.to : undefined;
  const unfinished = live.kind === "fallback" && live.to === intended ? undefined : intended;
  if (wanted === leaving && live.kind !== "invalid" && wanted !== unfinished) {
    throw new Error(`revision ${wanted} is live already`);
  }
  const chosen = wanted ?? unfinished;
  if (chosen !== undefined) {
    if (store.revision(chosen)) return chosen;
    throw new Error(`revision ${chosen} has no valid manifest at ${layout.revisionManifest(chosen)}`);
  }
  const good = live.kind === "invalid" ? store.revision(record.good) : undefined;
  let older = good ?? target.fallbackTargetOf(leaving, record);
  // To go back to a revision that was only restarted would undo nothing.
  while (older && !good && record.good === leaving && hasNothingToUndo(target, leaving, older.number)) {
    older = target.fallbackTargetOf(older.number, { ...record, good: older.number });
  }
  if (older) return older.number;
  throw new Error("there is no older revision that is known to work; --to names any that is stored");
}
