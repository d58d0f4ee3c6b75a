import { beginPause, endPause, whyPaused } from "../guard/pause.ts";
import { type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { print } from "./terminal.ts";
import { positiveDuration } from "./values.ts";

const forFlag = flag("for", "Resume by itself after so long (never)", positiveDuration);

export const pause: Command = {
  name: "pause",
  summary: "Stop guard from acting, on every pod. What it finds afterwards becomes last-known-good once it is healthy",
  example: "pause --for=1h",
  flags: [forFlag, ...flags.PLACE_FLAGS],
  async run(args) {
    const folders = flags.existingFolders(args);
    const ms = args.get(forFlag);
    beginPause(folders, ms === undefined ? undefined : Date.now() + ms);
    print(`guard is ${whyPaused(folders) ?? "guarding again already"}`);
    return 0;
  },
};

export const resume: Command = {
  name: "resume",
  summary: "End a pause of guard",
  example: "resume",
  flags: flags.PLACE_FLAGS,
  async run(args) {
    const folders = flags.existingFolders(args);
    await endPause(folders);
    print(`guard is ${whyPaused(folders) ?? "no longer paused"}`);
    return 0;
  },
};
