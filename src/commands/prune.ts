import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { withLock } from "../fs/lock.ts";
import { askToForget, FORGOTTEN, forgetUnlessBack, hasManifest, isAskedToForget } from "../guard/forget.ts";
import { isBeingGuarded } from "../guard/records.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { guardLayout } from "../store/layout.ts";
import { pruneRevisions } from "../store/prune.ts";
import { chosenTargets } from "./choose-target.ts";
import { type Command, flag, UsageError } from "./command.ts";
import * as flags from "./flags.ts";
import { print } from "./terminal.ts";
import { wholeNumber } from "./values.ts";

const GUARD_ANSWERS_MS = 15_000;
const keepFlag = flag("keep", "How many of the newest revisions to keep, besides those in use", wholeNumber);

export const prune: Command = {
  name: "prune",
  operand: flags.podOperand("The static pod (all). Without --keep, one whose manifest has gone is forgotten"),
  summary: "Remove old revisions, or forget a pod that has gone. Last-known-good and the live revision stay",
  example: "prune --keep=5",
  flags: [keepFlag, ...flags.PLACE_FLAGS],
  async run(args) {
    const keep = args.get(keepFlag);
    if (keep === undefined && !args.get(flags.targetName)) {
      throw new UsageError("--keep is required, or the name of a pod whose manifest has gone");
    }
    for (const target of chosenTargets(args)) {
      const outcome = await (keep === undefined ? forget(target) : removeOld(target, keep));
      print(`${target.layout.name}: ${outcome}`);
    }
    return 0;
  },
};

async function removeOld(target: DiskTarget, keep: number): Promise<string> {
  const { name, lock } = target.layout;
  const removed = await withLock(lock, () => pruneRevisions(target, keep));
  const hint = hasManifest(target) ? "" : `; its manifest has gone, and \`startup-monitor prune ${name}\` forgets it`;
  return (removed.length > 0 ? `removed revisions ${removed.join(", ")}` : "nothing to remove") + hint;
}

async function forget(target: DiskTarget): Promise<string> {
  const { layout, livePath } = target;
  if (hasManifest(target)) throw new UsageError(`--keep is required, since ${layout.name} still has its manifest`);
  askToForget(layout);
  for (const began = performance.now(); isAskedToForget(layout); await sleep(100)) {
    if (!(await isBeingGuarded(layout)))
      await withLock(layout.lock, () => isAskedToForget(layout) && forgetUnlessBack(target));
    if (performance.now() - began > GUARD_ANSWERS_MS)
      throw new Error("guard does not answer: run `startup-monitor doctor`");
  }
  if (hasManifest(target)) throw new Error(`${livePath} has come back`);
  return `forgotten; its revisions have moved to ${join(guardLayout(layout.folders).own, FORGOTTEN)}, which you may delete`;
}
