/** The live manifest becomes the next revision, with a request for its trial. The ordinary loop does the rest. */
import { readManifest } from "../fs/manifests.ts";
import { pruneOldEdits, storeEdit } from "../guard/edits.ts";
import type { GuardedTarget } from "../guard/guarded-target.ts";
import { whyPaused } from "../guard/pause.ts";
import { keptForRestart } from "../guard/restart.ts";
import { progressOf } from "../manifest/fallback.ts";
import type { Request } from "../policy/states.ts";
import { forgive } from "../policy/transitions.ts";
import type { Destination } from "./destination.ts";
import { type Change, isSameSave } from "./request.ts";

/** Throws before anything is rehearsed or written. */
export function requireRestartable({ layout, live }: Destination): void {
  const paused = whyPaused(layout);
  if (paused) throw new Error(`guard is ${paused}, so nothing would restart ${layout.name} or judge it`);
  if (live.kind === "valid" && live.pod.metadata.uid) {
    throw new Error(
      `${live.path} pins metadata.uid, so the kubelet would not restart ${layout.name}: remove the UID, or stop its container with \`crictl stop\``,
    );
  }
}

/** Call it under the lock. */
export function submitLive(
  target: GuardedTarget,
  { live }: Destination,
  request: Request,
): Change & { revision: number } {
  const file = readManifest(target.livePath);
  if (file.kind === "valid" && progressOf(file.pod).rescueStage) {
    throw new Error("a rescue is under way: `startup-monitor wait` first");
  }
  if (file.kind !== "valid" || !isSameSave(file, live)) {
    throw new Error(`${live.path} has changed meanwhile, so ${target.layout.name} was left as it is`);
  }
  const { digest } = file;
  // First the revision: after a kill, a request with none would be taken over by some later trial.
  const { revision } = storeEdit(target, file);
  const { record } = target.store.load();
  target.save({ ...forgive(record, digest), requested: { ...request, digest } });
  pruneOldEdits(target);
  return { digest, after: record.lastTrial, revision };
}

/** For a command that ends before its own loop has finished the restart. Nobody would expect it to go on days later. */
export function cancelRestart(target: GuardedTarget): void {
  const { record, live } = target.read();
  const { current, requested } = record;
  if (!current?.restart && !requested?.restart) return;
  if (live.kind === "revision" && keptForRestart(target.livePath))
    target.apply({ kind: "write", revision: live.revision });
  target.save({
    ...record,
    current: current && { ...current, restart: undefined },
    requested: requested && { ...requested, restart: undefined },
  });
}
