import { readInput } from "../fs/input.ts";
import { MAX_MANIFEST_BYTES } from "../manifest/parse.ts";
import { type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { checkTimeout, exitCodeOf, printRehearsal, rehearsalJson, runRehearsal, verdictLine } from "./rehearsing.ts";
import { printJson, warn } from "./terminal.ts";
import { pathOrStdin } from "./values.ts";

export const fileOperand = flag("file", "The manifest, or - for stdin", pathOrStdin);

export const check: Command = {
  name: "check",
  operand: fileOperand,
  summary: "Try a manifest beside the live pod, and change nothing. Exits 0 if it passed, 7 if it would fail",
  example: "check ~/kube-apiserver.yaml",
  flags: [...flags.PLACE_FLAGS, ...flags.OBSERVER_FLAGS, checkTimeout, flags.output],
  async run(args) {
    const report = await runRehearsal(args, readInput(args.need(fileOperand), MAX_MANIFEST_BYTES));
    if (args.get(flags.output) === "json") printJson(rehearsalJson(report));
    else printRehearsal(report);
    // Of a validator that fails, Ansible shows only stderr.
    if (report.kind === "failed" && !process.stdout.isTTY && args.get(flags.output) !== "json")
      warn(verdictLine(report));
    return exitCodeOf(report);
  },
};
