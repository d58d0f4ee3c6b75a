import { removeDurably } from "../fs/atomic.ts";
import { readManifest } from "../fs/manifests.ts";
import { isOfEarlierCluster } from "../guard/cluster.ts";
import { storeEdit } from "../guard/edits.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import type { Observer } from "../monitor/interfaces.ts";
import { observe } from "../monitor/observe.ts";
import { decide } from "../policy/decide.ts";
import { type Disk, type Live, NO_MEMORY } from "../policy/facts.ts";
import { isSwapped, REASON } from "../policy/states.ts";
import { ONE_TURN } from "../status/ask-pod.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { monitoredRevision } from "../store/installed-target.ts";
import type { StoredRevision } from "../store/revisions.ts";

export interface RollbackOrder {
  to?: number;
  force: boolean;
}

/** One turn of the loop, with a person's order among its facts. Call it under the lock. */
export async function rollBack(
  target: DiskTarget,
  observerFor: (disk: Disk) => Observer,
  order: RollbackOrder,
): Promise<{ from: number; to: number }> {
  if (target instanceof GuardedTarget && isOfEarlierCluster(target.layout.folders, target.record)) {
    throw new Error("cannot roll back: the stored revisions are those of an earlier cluster on this node");
  }
  const disk = withEditStored(target);
  const { live } = disk;
  if (live.kind === "foreign") throw new Error(`cannot roll back: ${live.why}`);
  const to = destination(target, disk, live, order.to);
  const facts = { ...(await observe(disk, live, observerFor(disk), "all")), rollback: { to, force: order.force } };
  const files = target instanceof GuardedTarget ? target.fileEvidence(facts) : undefined;
  const { journal, steps, refusal } = decide({ ...facts, files }, ONE_TURN, NO_MEMORY);
  if (refusal) throw new Error(`${REASON.unsafe}: ${refusal}. --force goes back anyway`);

  target.save(journal);
  for (const step of steps) {
    try {
      target.apply(step);
    } catch (error) {
      // The logs are a convenience, and the swap is not.
      if (step.kind !== "keep-logs") throw error;
    }
  }
  const from = journal.current?.revision ?? live.revision;
  // The monitor of any other revision would wait for ever.
  if ((monitoredRevision(target.layout) ?? from) !== from) removeDurably(target.layout.monitorManifest);
  return { from, to: to.number };
}

/** An edit that guard has not seen is kept, like every other that is undone. */
function withEditStored(target: DiskTarget): Disk {
  const disk = target.read();
  const file = readManifest(target.livePath);
  if (disk.live.kind !== "foreign" || !(target instanceof GuardedTarget) || file.kind === "missing") return disk;
  storeEdit(target, file, disk.journal);
  return target.read();
}

function destination(
  target: DiskTarget,
  { journal, lastKnownGood }: Disk,
  live: Live,
  wanted: number | undefined,
): StoredRevision {
  const leaving = live.kind === "fallback" ? live.to : live.revision;
  // A rollback that was killed is finished, and not followed by a second one.
  const state = journal.current?.state;
  const intended = state?.phase === "FallingBack" && !isSwapped(state) ? state.fallback : undefined;
  const unfinished = intended?.exact || intended?.to === lastKnownGood ? undefined : intended?.to;
  if (wanted === leaving && live.kind !== "invalid" && wanted !== unfinished) {
    throw new Error(`revision ${wanted} is live already`);
  }
  const chosen = wanted ?? unfinished;
  const good = live.kind === "invalid" ? target.revision(lastKnownGood) : undefined;
  const older = chosen === undefined ? (good ?? target.fallbackTargetOf(leaving, journal)) : target.revision(chosen);
  if (older) return older;
  if (chosen === undefined) {
    throw new Error("there is no older revision that is known to work; --to names any that is stored");
  }
  throw new Error(`revision ${chosen} has no valid manifest at ${target.layout.revisionManifest(chosen)}`);
}
