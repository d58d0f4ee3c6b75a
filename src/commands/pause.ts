import { beginPause, endPause, whyNodeIsPaused, whyPaused } from "../guard/pause.ts";
import { guardedTargets } from "../guard/records.ts";
import type { Layout } from "../store/layout.ts";
import { type Args, type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { print } from "./terminal.ts";
import { positiveDuration } from "./values.ts";

const forFlag = flag("for", "Resume by itself after so long (never)", positiveDuration);

export const pause: Command = {
  name: "pause",
  operand: flags.podOperand("The static pod (all)"),
  summary: "Stop guard from acting. What it finds afterwards becomes last-known-good once it is healthy",
  example: "pause --for=1h",
  flags: [forFlag, ...flags.PLACE_FLAGS],
  async run(args) {
    const [folders, pod] = [flags.existingFolders(args), namedPod(args)];
    const ms = args.get(forFlag);
    beginPause(folders, ms === undefined ? undefined : Date.now() + ms, pod?.name);
    print(`guard is ${(pod ? whyPaused(pod) : whyNodeIsPaused(folders)) ?? "guarding again already"}`);
    return 0;
  },
};

export const resume: Command = {
  name: "resume",
  operand: flags.podOperand("The static pod (every pause ends)"),
  summary: "End a pause of guard",
  example: "resume",
  flags: flags.PLACE_FLAGS,
  async run(args) {
    const [folders, pod] = [flags.existingFolders(args), namedPod(args)];
    await endPause(folders, pod?.name);
    print(`guard is ${whyNodeIsPaused(folders) ?? `no longer paused${pod ? ` for ${pod.name}` : ""}`}`);
    return 0;
  },
};

function namedPod(args: Args): Layout | undefined {
  const name = args.get(flags.targetName);
  if (!name) return undefined;
  const guarded = guardedTargets(flags.existingFolders(args)).map(({ layout }) => layout);
  const layout = guarded.find((each) => each.name === name);
  if (layout) return layout;
  throw new Error(`guard has no pod named ${name}: it has ${guarded.map((each) => each.name).join(", ") || "none"}`);
}
