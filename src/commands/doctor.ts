import { runChecks } from "../doctor/doctor.ts";
import { plainText } from "../text.ts";
import type { Command } from "./command.ts";
import * as flags from "./flags.ts";
import { guardReportsOnly } from "./guard-file.ts";
import { kubeletHealthOf, observersOf, runtimeOf } from "./node-access.ts";
import { print, printJson } from "./terminal.ts";

/** Apart from 1, so that a script can tell a node with a problem from a doctor that could not run. */
const EXIT_PROBLEMS = 8;

export const doctor: Command = {
  name: "doctor",
  summary: "Say whether this node is protected, and how to fix it. Exits 0 if all is well, and 8 if not",
  example: "doctor --output=json",
  flags: [
    ...[...flags.PLACE_FLAGS, flags.podLogsDir, flags.output],
    ...[flags.runtimeEndpoint, flags.hostRoot, flags.kubeletHealthUrl],
  ],
  async run(args) {
    const runtime = runtimeOf(args);
    const checks = await runChecks({
      name: flags.nodeOf(args),
      folders: flags.foldersOf(args),
      podLogsFolder: flags.podLogsFolderOf(args),
      host: flags.hostFilesOf(args),
      runtime,
      kubelet: args.get(flags.kubeletHealthUrl) === "none" ? undefined : kubeletHealthOf(args),
      observerOf: (target, disk) => observersOf(args, target)(disk),
      reportsOnly: guardReportsOnly(),
    }).finally(() => runtime?.close());

    const problems = checks.filter(({ status }) => status === "problem").length;
    if (args.get(flags.output) === "json") {
      printJson({ ok: problems === 0, checks });
    } else {
      for (const { status, message, fix } of checks) {
        print(`${(status === "problem" ? "PROBLEM" : status).padEnd(9)}${plainText(message)}`);
        if (fix) print(`${" ".repeat(9)}Fix: ${plainText(fix)}`);
      }
      print(problems === 0 ? "\nThis node is protected." : `\n${problems} problem${problems > 1 ? "s" : ""} found.`);
    }
    return problems === 0 ? 0 : EXIT_PROBLEMS;
  },
};
