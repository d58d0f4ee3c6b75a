import { withLock } from "../fs/lock.ts";
import { readManifest } from "../fs/manifests.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { allowRetry } from "../guard/records.ts";
import { allTrials } from "../policy/journal.ts";
import { fallbackOf, type Trial } from "../policy/states.ts";
import { watcherOf } from "../status/view.ts";
import { chosenTargets } from "./choose-target.ts";
import type { Command } from "./command.ts";
import * as flags from "./flags.ts";
import { print } from "./terminal.ts";

const nameFlag = { ...flags.targetName, help: "The static pod (the one whose edit was rejected last)" };

export const retry: Command = {
  name: "retry",
  summary: "Put the last edit that guard rejected on trial again",
  example: "retry --target-name=kube-apiserver",
  flags: [nameFlag, ...flags.PLACE_FLAGS],
  async run(args) {
    const [last] = chosenTargets(args)
      .filter((target) => target instanceof GuardedTarget)
      .flatMap((target) => rejections(target).map((trial) => ({ target, trial })))
      .toSorted((a, b) => b.trial.began - a.trial.began);
    if (!last) throw new Error("guard has rejected no edit; an installed revision is tried again by `install`");
    const { target, trial } = last;
    const { layout } = target;
    const { watcher, paused } = await watcherOf(target);
    if (watcher !== "running") {
      throw new Error(`guard is ${paused ?? "not running"}, so nothing would undo the edit again`);
    }

    await withLock(layout.lock, () => {
      const edit = readManifest(layout.revisionManifest(trial.revision));
      if (edit.kind === "missing") throw new Error(`the rejected edit, revision ${trial.revision}, has been pruned`);
      if (edit.kind === "invalid") {
        throw new Error(`${edit.path}: ${edit.problem}; fix that, and save it as the manifest`);
      }
      const { live } = target.read();
      if (live.kind === "foreign") throw new Error(`cannot retry now: ${live.why}`);
      if (live.kind === "fallback" && live.rescueStage) {
        throw new Error("a rescue is under way: `startup-monitor wait` first");
      }
      if (live.kind === "revision" && live.digest === edit.digest) {
        throw new Error("the last rejected edit is live already");
      }
      const [problem] = target.files.reapply(edit.pod, trial.revision, fallbackOf(trial.state)?.to ?? trial.revision);
      if (problem) throw new Error(problem);
      allowRetry(layout, edit.digest);
      target.replaceLive(edit.bytes);
    });
    print(
      `${layout.name}: the edit kept as revision ${trial.revision} is live again; \`startup-monitor wait\` gives its verdict`,
    );
    return 0;
  },
};

function rejections(target: GuardedTarget): Trial[] {
  return allTrials(target.read().journal).filter(({ state }) => fallbackOf(state));
}
