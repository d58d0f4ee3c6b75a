/** A restart with no changed file makes a revision with nothing in it that `rollback` could undo. */
import { readManifest } from "../fs/manifests.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { liveTrial } from "../policy/disk.ts";
import { goalOf, type Trial } from "../policy/states.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { allTrials } from "../store/history.ts";
import { changedEntries } from "./file-diff.ts";

export function hasNothingToUndo(target: DiskTarget, revision: number, older: number): boolean {
  const { store } = target;
  const digest = store.revision(revision)?.digest;
  if (!(target instanceof GuardedTarget) || !digest || digest !== store.revision(older)?.digest) return false;
  // A file that the pod reloads may not be in the snapshot of what it started with.
  const hasWritten = (trial: Trial): boolean =>
    trial.revision > older && trial.revision <= revision && !!trial.writtenFiles && !goalOf(trial.state);
  const changed = changedEntries(target.files.snapshot(older), target.files.snapshot(revision));
  return changed.length === 0 && !allTrials(store.load()).some(hasWritten);
}

/** Nothing where no pod has changed since it was first seen. */
export function changedLast<T extends DiskTarget>(targets: T[]): T | undefined {
  const changes = targets.map((target) => ({ target, at: lastChangeOf(target) })).filter(({ at }) => at > 0);
  return changes.toSorted((a, b) => b.at - a.at)[0]?.target;
}

function lastChangeOf(target: DiskTarget): number {
  const file = readManifest(target.livePath);
  const disk = target.read();
  if (file.kind === "missing") return 0;
  if (!liveTrial(disk)) return target.owner === "installer" || disk.record.current ? file.changedAt : 0;
  const isChange = ({ state, revision, replaced }: Trial): boolean =>
    goalOf(state) !== undefined || (replaced !== undefined && !hasNothingToUndo(target, revision, replaced));
  return allTrials(target.store.load()).find(isChange)?.began ?? 0;
}
