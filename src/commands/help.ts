/** What `--help` prints before a command is named. yargs has no groups of commands. */
import type { Command } from "./command.ts";
import { print, printHeading, wrapped } from "./terminal.ts";

const INDENT = "  ";

export function usageOf({ name, operand }: Command): string {
  if (!operand) return name;
  const label = `${operand.label ?? operand.name}${operand.repeats ? ".." : ""}`;
  // A name may come as --target-name instead.
  return operand.label ? `${name} [${label}]` : `${name} <${label}>`;
}

export function printOverview(groups: [heading: string, commands: Command[]][]): void {
  const usages = groups.flatMap(([, commands]) => commands.map(usageOf));
  const width = Math.max(...usages.map(({ length }) => length)) + INDENT.length;
  print("startup-monitor COMMAND [NAME] [FLAGS]");
  for (const [heading, commands] of groups) {
    printHeading(`\n${heading}:`);
    for (const command of commands) {
      const [firstSentence = ""] = command.summary.split(". ");
      print(wrapped(firstSentence, INDENT + usageOf(command).padEnd(width)));
    }
  }
  print("\nNAME is a static pod, such as kube-apiserver.");
  print("`startup-monitor COMMAND --help` lists a command's flags, with an example.");
  print("`startup-monitor completion` prints a completion script for bash or zsh.");
}
