import { existsSync } from "node:fs";
import { readInput } from "../fs/input.ts";
import { MAX_MANIFEST_BYTES } from "../manifest/parse.ts";
import { liveManifests } from "../rehearsal/node.ts";
import { type Args, type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { checkTimeout, exitCodeOf, printRehearsal, refusalText, rehearsalJson, runRehearsal } from "./rehearsing.ts";
import { isJson } from "./result.ts";
import { printJson } from "./terminal.ts";
import { text } from "./values.ts";

const fileOperand = flag("file", "The manifest, - for stdin, or a pod's name for its live manifest", text);

export const check: Command = {
  name: "check",
  operand: fileOperand,
  summary: "Rehearse a manifest beside the live pod, and change nothing. Exits 0 if it passed, 7 if it would fail",
  example: "check ~/kube-apiserver.yaml",
  flags: [...flags.PLACE_FLAGS, ...flags.OBSERVER_FLAGS, checkTimeout, flags.output],
  async run(args) {
    const report = await runRehearsal(args, manifestNamed(args, args.need(fileOperand)));
    // Of a validator that fails, Ansible shows only stderr.
    const isForStderr = report.kind === "failed" && !process.stdout.isTTY;
    if (isJson(args)) printJson(rehearsalJson(report));
    else if (isForStderr) process.stderr.write(`${refusalText(report)}\n`);
    else printRehearsal(report);
    return exitCodeOf(report);
  },
};

function manifestNamed(args: Args, name: string): Buffer {
  const manifests = existsSync(name) ? [] : liveManifests(flags.existingFolders(args).manifests);
  return manifests.findLast(({ pod }) => pod.metadata.name === name)?.bytes ?? readInput(name, MAX_MANIFEST_BYTES);
}
