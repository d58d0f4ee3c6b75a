import { setTimeout as sleep } from "node:timers/promises";
import { rollBack, seeThrough } from "../change/roll-back.ts";
import { withLock } from "../fs/lock.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { Loop } from "../monitor/loop.ts";
import { StatusLog } from "../monitor/status-log.ts";
import type { ChangedFile } from "../policy/changed-files.ts";
import { isUnjudged } from "../policy/disk.ts";
import { PACE_MS } from "../policy/pace.ts";
import { ONE_TURN } from "../status/ask-pod.ts";
import { changedLast } from "../status/changed-last.ts";
import { openTarget } from "../status/targets.ts";
import { type View, watcherOf } from "../status/view.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { plainText } from "../text.ts";
import { chosenTargets, onlyOne, WARN_ONCE } from "./choose-target.ts";
import { type Args, type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { observersOf, podLogsOf } from "./node-access.ts";
import { exitingOnSignals } from "./rehearsing.ts";
import { print } from "./terminal.ts";
import { onOrOff, wholeNumber } from "./values.ts";
import { waitFor, waitTimeout } from "./wait.ts";

const CATCH_UP_MS = 1000;
const RESCUE_TIMEOUT_MS = 180_000;

const toFlag = flag(
  "to",
  "The revision to return to (last-known-good, or the one before it if that is live)",
  wholeNumber,
);

const filesFlag = flag(
  "files",
  "Restore the files that the pod reads too (only where nothing else has changed)",
  onOrOff,
);

const waitFlag = flag("wait", "Wait until the old revision answers, and exit 0 then", onOrOff);

export const rollback: Command = {
  name: "rollback",
  operand: flags.podOperand("The static pod (the one that was changed last)"),
  summary: "Go back to the revision before the last change",
  example: "rollback kube-apiserver --wait",
  flags: [toFlag, filesFlag, waitFlag, waitTimeout, flags.force, ...flags.PLACE_FLAGS, ...flags.OBSERVER_FLAGS],
  async run(args) {
    const logs = podLogsOf(args);
    const { layout } = chosenTarget(args);
    const choose = (): DiskTarget =>
      openTarget(layout.folders, layout.name, {
        ...WARN_ONCE,
        host: flags.hostFilesOf(args),
        logExcerpts: (pod, uid) => logs.excerpts(pod, uid),
      });
    await letGuardCatchUp(choose());
    const request = { to: args.get(toFlag), force: args.get(flags.force) ?? false, withFiles: args.get(filesFlag) };
    const { from, to, mayBeStuck, restored, left } = await withLock(layout.lock, () => {
      // Opened anew under the lock, since an installer may have held it.
      const target = choose();
      return target.withLockHeld(() => rollBack(target, observersOf(args, layout.name), request));
    });
    print(`${layout.name}: rolled back from revision ${from} to revision ${to}`);
    for (const path of restored) print(`${layout.name}: restored ${plainText(path)}`);
    for (const file of left) print(`${layout.name}: ${plainText(whyLeft(file, to, choose()))}`);
    if (mayBeStuck) await rescueIfUnwatched(args, choose());
    return args.get(waitFlag) ? waitForAnswer(args, layout.name, to) : 0;
  },
};

function chosenTarget(args: Args): DiskTarget {
  const targets = chosenTargets(args);
  // A revision's number means nothing without its pod.
  const last = targets.length > 1 && args.get(toFlag) === undefined ? changedLast(targets) : undefined;
  if (last) print(`${last.layout.name} is the pod that was changed last`);
  return last ?? onlyOne(targets, "nothing is installed or guarded on this node");
}

async function waitForAnswer(args: Args, name: string, to: number): Promise<number> {
  const hasAnswered = ({ phase, fallbackTo }: View): boolean => phase === "FellBack" && fallbackTo === to;
  return (await waitFor(args, [name], { isWanted: hasAnswered })).code;
}

/** A second `rollback` would go further back, so the way to the old contents is their copy. */
function whyLeft({ path, obstacle }: ChangedFile, to: number, target: DiskTarget): string {
  const left = `${path} differs from that of revision ${to}, and was left in place`;
  const copy = target instanceof GuardedTarget ? target.files.goodCopy(to, path) : undefined;
  return [left, obstacle && `: ${obstacle}`, copy && `. Its old contents are in ${copy}`].filter(Boolean).join("");
}

/** Only guard, which has watched, knows that no other save came before the latest. */
async function letGuardCatchUp(target: DiskTarget): Promise<void> {
  if (!(target instanceof GuardedTarget) || (await watcherOf(target)).watcher !== "running") return;
  const until = performance.now() + CATCH_UP_MS;
  while (isUnjudged(target.read()) && performance.now() < until) await sleep(PACE_MS.hurried);
}

async function rescueIfUnwatched(args: Args, target: DiskTarget): Promise<void> {
  const { name } = target.layout;
  const disk = target.read();
  if (disk.live.kind === "foreign" || (await watcherOf(target, disk.live.revision)).watcher === "running") return;
  print(`${name}: waiting for it to answer, since a kubelet that has lost the API may need help to start it`);
  const tell = (_fields: object, message: string): void => print(`${name}: ${message}`);
  const statusLog = new StatusLog({ debug() {}, info() {}, warn: tell, error: tell });
  const nudge = !(target instanceof GuardedTarget) || target.guarded.annotate;
  const settings = { ...ONE_TURN, timeoutMs: RESCUE_TIMEOUT_MS, nudge };
  const observer = observersOf(args, name)(disk);
  const loop = new Loop({
    name,
    node: flags.nodeOf(args),
    settings,
    watchesAfterVerdict: false,
    target,
    observer,
    statusLog,
  });
  await exitingOnSignals(() => seeThrough(loop, sleep), ["SIGHUP"]);
}
