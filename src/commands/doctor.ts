import type { Result } from "../doctor/check.ts";
import { runChecks } from "../doctor/doctor.ts";
import { groupedBy } from "../status/fixes.ts";
import type { Command } from "./command.ts";
import * as flags from "./flags.ts";
import { guardReportsOnly } from "./guard-file.ts";
import { kubeletHealthOf, observersOf, runtimeOf } from "./node-access.ts";
import { isJson } from "./result.ts";
import { print, printJson, printParagraph } from "./terminal.ts";

/** Apart from 1, so that a script can tell a node with a problem from a doctor that could not run. */
const EXIT_PROBLEMS = 8;
const MARGIN = " ".repeat("PROBLEM  ".length);

export const doctor: Command = {
  name: "doctor",
  operand: flags.podOperand("Check the node, and of its pods only this one"),
  summary: "Say whether this node is protected, and how to fix it. Exits 0 if all is well, and 8 if not",
  example: "doctor --output=json",
  flags: [
    ...[...flags.PLACE_FLAGS, flags.podLogsDir, flags.output],
    ...[flags.runtimeEndpoint, flags.hostRoot, flags.kubeletHealthUrl],
  ],
  async run(args) {
    const runtime = runtimeOf(args);
    const all = await runChecks({
      name: flags.nodeOf(args),
      folders: flags.foldersOf(args),
      podLogsFolder: flags.podLogsFolderOf(args),
      host: flags.hostFilesOf(args),
      runtime,
      kubelet: args.get(flags.kubeletHealthUrl) === "none" ? undefined : kubeletHealthOf(args),
      observerOf: (target, disk) => observersOf(args, target)(disk),
      reportsOnly: guardReportsOnly(),
    }).finally(() => runtime?.close());

    const name = args.get(flags.targetName);
    if (name && !all.some(({ target }) => target === name)) throw new Error(`there is no static pod named ${name}`);
    const checks = all.filter(({ target }) => !name || (target ?? name) === name);
    const problems = checks.filter(({ status }) => status === "problem").length;
    if (isJson(args)) printJson({ ok: problems === 0, checks });
    else printChecks(checks);
    return problems === 0 ? 0 : EXIT_PROBLEMS;
  },
};

/** The problems come last, where the eye falls. All that have the same fix are one. */
function printChecks(checks: Result[]): void {
  for (const { status, message } of checks) {
    if (status !== "problem") printParagraph(message, status.padEnd(MARGIN.length));
  }
  const problems = groupedBy(
    checks.filter(({ status }) => status === "problem"),
    ({ fix }) => fix,
  );
  for (const group of problems) {
    for (const [index, { message }] of group.entries()) {
      printParagraph(message, index === 0 ? "PROBLEM".padEnd(MARGIN.length) : MARGIN, "red");
    }
    printParagraph(group[0]?.fix ?? "", `${MARGIN}Fix: `);
  }
  if (problems.length === 0) print("\nThis node is protected.", "green");
  else print(`\n${problems.length} problem${problems.length > 1 ? "s" : ""} found.`, "red");
}
