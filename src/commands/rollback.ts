import { rollBack } from "../change/roll-back.ts";
import { withLock } from "../fs/lock.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { chosenTargets, onlyOne, WARN_ONCE } from "./choose-target.ts";
import { type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { hostFilesOf, observersOf, podLogsOf } from "./node-access.ts";
import { print } from "./terminal.ts";
import { wholeNumber } from "./values.ts";

const toFlag = flag(
  "to",
  "The revision to return to (last-known-good, or the one before it if that is live)",
  wholeNumber,
);

export const rollback: Command = {
  name: "rollback",
  summary: "Fall back now",
  example: "rollback --target-name=kube-apiserver --to=6",
  flags: [toFlag, flags.force, ...flags.TARGET_FLAGS, ...flags.OBSERVER_FLAGS],
  async run(args) {
    const logs = podLogsOf(args);
    const choose = (): DiskTarget =>
      onlyOne(
        chosenTargets(args, {
          ...WARN_ONCE,
          host: hostFilesOf(args),
          logExcerpts: (pod, uid) => logs.excerpts(pod, uid),
        }),
        "nothing is installed or guarded on this node",
      );
    const { layout } = choose();
    const request = { to: args.get(toFlag), force: args.get(flags.force) ?? false };
    const { from, to } = await withLock(layout.lock, () => {
      // Opened anew under the lock, since an installer may have held it.
      const target = choose();
      return target.withLockHeld(() => rollBack(target, observersOf(args, layout.name), request));
    });
    print(`${layout.name}: rolled back from revision ${from} to revision ${to}`);
    return 0;
  },
};
