import { lastRejection, retryEdit } from "../change/retry.ts";
import { withLock } from "../fs/lock.ts";
import { readManifest } from "../fs/manifests.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { watcherOf } from "../status/view.ts";
import { FOLLOW_FLAGS } from "./applying.ts";
import { chosenTargets, WARN_ONCE } from "./choose-target.ts";
import type { Command } from "./command.ts";
import * as flags from "./flags.ts";
import { TemporaryGuard, toTheEnd } from "./temporary-guard.ts";
import { print } from "./terminal.ts";

export const retry: Command = {
  name: "retry",
  operand: flags.podOperand("The static pod (the one whose edit was rejected last)"),
  summary: "Put the last edit that guard rejected on trial again. With no guard running, it waits for the verdict",
  example: "retry kube-apiserver",
  flags: [flags.force, ...FOLLOW_FLAGS],
  async run(args) {
    const targets = chosenTargets(args, { ...WARN_ONCE, host: flags.hostFilesOf(args) });
    const last = lastRejection(targets.filter((target) => target instanceof GuardedTarget));
    if (!last) throw new Error("guard has rejected no edit; an installed revision is tried again by `install`");
    const { target, trial } = last;
    const { layout } = target;
    const { watcher, paused } = await watcherOf(target);
    if (paused) throw new Error(`guard is ${paused}, so nothing would undo the edit again`);

    const guard = new TemporaryGuard(args, { layout, live: readManifest(target.livePath) });
    const retryAndFollow = async (): Promise<number> => {
      if (watcher !== "running") await guard.adoptLiveManifest();
      const change = await withLock(layout.lock, () => retryEdit(target, trial, args.get(flags.force) ?? false));
      const hint = guard.isRunning ? "" : "; `startup-monitor wait` gives its verdict";
      print(`${layout.name}: the edit kept as revision ${trial.revision} is live again${hint}`);
      return guard.isRunning ? (await guard.follow(layout.name, change)).code : 0;
    };
    return toTheEnd(retryAndFollow);
  },
};
