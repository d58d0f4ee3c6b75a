import { confirmable, confirmTrial } from "../change/approve.ts";
import { withLock } from "../fs/lock.ts";
import { readManifest } from "../fs/manifests.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { goalOf, REASON } from "../policy/states.ts";
import { FOLLOW_FLAGS } from "./applying.ts";
import { chosenTargets } from "./choose-target.ts";
import { type Command, UsageError } from "./command.ts";
import * as flags from "./flags.ts";
import { finish } from "./result.ts";
import { TemporaryGuard, toTheEnd } from "./temporary-guard.ts";

export const confirm: Command = {
  name: "confirm",
  operand: flags.podOperand("The static pod (the one that waits to be confirmed)"),
  summary: "Keep a change that was made with --confirm-within. It waits for the verdict, and exits as wait does",
  example: "confirm kube-apiserver",
  flags: [flags.output, ...FOLLOW_FLAGS],
  async run(args) {
    const targets = chosenTargets(args).filter((target) => target instanceof GuardedTarget);
    const waiting = targets.filter(confirmable);
    const names = waiting.map(({ layout }) => layout.name);
    if (names.length > 1) throw new UsageError(`${names.join(" and ")} wait to be confirmed: name one`);
    const [target] = waiting;
    const change = target && (await withLock(target.layout.lock, () => confirmTrial(target, args.need(flags.timeout))));
    if (!change) throw new Error(["no change waits to be confirmed", ...targets.flatMap(whyTooLate)].join("; "));

    const { layout } = target;
    const guard = new TemporaryGuard(args, { layout, live: readManifest(target.livePath) });
    return toTheEnd(async () => finish(args, await guard.follow(layout.name, change)));
  },
};

function whyTooLate({ store, layout }: GuardedTarget): string[] {
  const goal = goalOf(store.load().record.current?.state);
  return goal?.cause.reason === REASON.notConfirmed
    ? [`${layout.name} has gone back to revision ${goal.to} already`]
    : [];
}
