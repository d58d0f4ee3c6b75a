import yargs, { type Argv, type FallbackCompletionFunction } from "yargs";
import manifest from "../package.json" with { type: "json" };
import { Args, type Command, UsageError } from "./commands/command.ts";
import { readGuardFlags } from "./commands/guard-file.ts";
import { withSwitchValues } from "./commands/switches.ts";
import { warn } from "./commands/terminal.ts";
import { errorCode } from "./fs/files.ts";
import { messageOf } from "./text.ts";

const EXIT_ERROR = 1;
const EXIT_USAGE = 2;

const COMMANDS: Record<string, () => Promise<Command>> = {
  $0: async () => (await import("./commands/monitor.ts")).monitor,
  install: async () => (await import("./commands/install.ts")).install,
  check: async () => (await import("./commands/check.ts")).check,
  apply: async () => (await import("./commands/apply.ts")).apply,
  edit: async () => (await import("./commands/edit.ts")).edit,
  confirm: async () => (await import("./commands/confirm.ts")).confirm,
  status: async () => (await import("./commands/status.ts")).status,
  history: async () => (await import("./commands/history.ts")).history,
  doctor: async () => (await import("./commands/doctor.ts")).doctor,
  wait: async () => (await import("./commands/wait.ts")).wait,
  rollback: async () => (await import("./commands/rollback.ts")).rollback,
  prune: async () => (await import("./commands/prune.ts")).prune,
  guard: async () => (await import("./commands/guard.ts")).guard,
  retry: async () => (await import("./commands/retry.ts")).retry,
  pause: async () => (await import("./commands/pause.ts")).pause,
  resume: async () => (await import("./commands/pause.ts")).resume,
  hold: async () => (await import("./commands/hold.ts")).hold,
};

/** A long-running command loads only itself, since the others would take up its memory. Help needs them all. */
function commandsFor(words: string[]): Promise<Command[]> {
  const asksAboutAll = words.some((word) => /^(help|--help|-h|--get-yargs-completions)$/.test(word));
  const wanted = Object.entries(COMMANDS).filter(([name]) => asksAboutAll || name === "$0" || words.includes(name));
  return Promise.all(wanted.map(([, load]) => load()));
}

function usageOf({ name, operand }: Command): string {
  if (!operand) return name;
  return operand.optional ? `${name} [${operand.name}]` : `${name} <${operand.name}>`;
}

function describe(parser: Argv, { operand, flags, example }: Command): Argv {
  // Without nargs, yargs loses a lone dash.
  if (operand) parser.positional(operand.name, { type: "string", describe: operand.help }).nargs(operand.name, 1);
  // Every flag is text to yargs, and is checked by its own parser.
  for (const { name, help, fallback } of flags) {
    parser.option(name, { type: "string", describe: fallback ? `${help} (${fallback})` : help });
  }
  return parser.epilogue(`Example:\n  startup-monitor ${example}`);
}

function chooseCompletionShell(words: string[]): void {
  const shell = words.filter((word) => !/^(--help|-h)$/.test(word)).join(" ");
  if (!["", "bash", "zsh"].includes(shell))
    throw new UsageError(`there is completion for bash and zsh, not for ${shell}`);
  // yargs knows two shells, and picks one by these variables alone, as its parser is made.
  if (shell) Object.assign(process.env, { SHELL: shell, ZSH_NAME: "" });
}

/** yargs would offer the monitor, which has no name, as `$0`. */
const complete: FallbackCompletionFunction = (_word, _given, offer, done) =>
  offer((_error, words = []) => done(words.filter((word) => !word.startsWith("$0"))));

/** A reader that has had enough, as `head`, is no error. Any other loss is, once the command has done its work. */
function reportLostOutput(): void {
  let lost: unknown;
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE" && error.code !== "ECONNRESET") lost ??= error;
  });
  process.on("exit", (code) => {
    if (!lost) return;
    warn(`cannot write the output: ${messageOf(lost)}`);
    process.exitCode = code || EXIT_ERROR;
  });
}

async function main(words: string[]): Promise<number> {
  const wantsCompletion = words[0] === "completion";
  if (wantsCompletion) chooseCompletionShell(words.slice(1));
  let chosen: { command: Command; args: Args } | undefined;
  const commands = await commandsFor(words);
  const allFlags = commands.flatMap(({ flags }) => flags);
  // A word that is being completed must stay as it was typed.
  const parser = yargs(words.includes("--get-yargs-completions") ? words : withSwitchValues(words, allFlags))
    .scriptName("startup-monitor")
    .locale("en")
    .parserConfiguration({ "camel-case-expansion": false, "dot-notation": false })
    .version(manifest.version)
    .alias("help", "h")
    .completion("completion", "Print a completion script for bash or zsh", complete)
    .exitProcess(false)
    .strict()
    .wrap(Math.min(120, process.stdout.columns || 120))
    .fail((message, error) => {
      throw error ?? new UsageError(`${message}; --help lists the commands and flags`);
    });
  // yargs would print it too, and then refuse the word as an unknown argument.
  if (wantsCompletion) {
    parser.showCompletionScript();
    return 0;
  }
  // The type declarations lack this method.
  (parser as unknown as { usageConfiguration(settings: object): void }).usageConfiguration({ "hide-types": true });
  for (const command of commands) {
    const choose = (given: Record<string, unknown>): void => {
      const isWatcher = command.name === "guard" || command.name === "$0";
      chosen = { command, args: new Args(given, isWatcher ? {} : readGuardFlags()) };
    };
    parser.command(usageOf(command), command.summary, (own) => describe(own, command), choose);
  }
  await parser.parseAsync();
  if (!chosen) return 0;
  const { command, args } = chosen;
  // A wrong value is refused now, and not when its flag is first needed.
  for (const flag of command.flags) args.get(flag);
  return command.run(args);
}

reportLostOutput();
try {
  process.exitCode = await main(process.argv.slice(2));
} catch (error) {
  const needsRoot = errorCode(error) === "EACCES" && process.getuid?.() !== 0;
  warn(`${messageOf(error)}${needsRoot ? ": run this as root" : ""}`);
  process.exit(error instanceof UsageError ? EXIT_USAGE : EXIT_ERROR);
}
