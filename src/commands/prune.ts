import { withLock } from "../fs/lock.ts";
import { pruneRevisions } from "../store/prune.ts";
import { chosenTargets } from "./choose-target.ts";
import { type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { print } from "./terminal.ts";
import { wholeNumber } from "./values.ts";

const keepFlag = flag("keep", "How many of the newest revisions to keep, besides those in use", wholeNumber);

export const prune: Command = {
  name: "prune",
  summary: "Remove old revisions, but never last-known-good or the live one",
  example: "prune --keep=5",
  flags: [keepFlag, ...flags.TARGET_FLAGS],
  async run(args) {
    const keep = args.need(keepFlag);
    for (const target of chosenTargets(args)) {
      const { layout } = target;
      const removed = await withLock(layout.lock, () => pruneRevisions(target, keep));
      print(`${layout.name}: ${removed.length > 0 ? `removed revisions ${removed.join(", ")}` : "nothing to remove"}`);
    }
    return 0;
  },
};
