import yargs, { type Argv, type FallbackCompletionFunction } from "yargs";
import manifest from "../package.json" with { type: "json" };
import { Args, type Command, UsageError } from "./commands/command.ts";
import { readGuardFlags } from "./commands/guard-file.ts";
import { printOverview, usageOf } from "./commands/help.ts";
import { EXIT_ERROR } from "./commands/result.ts";
import { withSwitchValues } from "./commands/switches.ts";
import { columns, warn } from "./commands/terminal.ts";
import { errorCode } from "./fs/files.ts";
import { STDIN, STDIN_PATH } from "./fs/input.ts";
import { messageOf } from "./text.ts";

const EXIT_USAGE = 2;

type Loaders = Record<string, () => Promise<Command>>;

/** By the heading under which help lists them. */
const GROUPS: Record<string, Loaders> = {
  "See what is wrong": {
    status: async () => (await import("./commands/status.ts")).status,
    logs: async () => (await import("./commands/logs.ts")).logs,
    history: async () => (await import("./commands/history.ts")).history,
    doctor: async () => (await import("./commands/doctor.ts")).doctor,
    drift: async () => (await import("./commands/drift.ts")).drift,
  },
  "Make a change": {
    edit: async () => (await import("./commands/edit.ts")).edit,
    apply: async () => (await import("./commands/apply.ts")).apply,
    restart: async () => (await import("./commands/restart.ts")).restart,
    check: async () => (await import("./commands/check.ts")).check,
    confirm: async () => (await import("./commands/confirm.ts")).confirm,
    wait: async () => (await import("./commands/wait.ts")).wait,
  },
  "Undo a change, or try it again": {
    rollback: async () => (await import("./commands/rollback.ts")).rollback,
    retry: async () => (await import("./commands/retry.ts")).retry,
  },
  "Look after the node": {
    guard: async () => (await import("./commands/guard.ts")).guard,
    pause: async () => (await import("./commands/pause.ts")).pause,
    resume: async () => (await import("./commands/pause.ts")).resume,
    prune: async () => (await import("./commands/prune.ts")).prune,
  },
  "For operators and installers": {
    install: async () => (await import("./commands/install.ts")).install,
    monitor: async () => (await import("./commands/monitor.ts")).monitor,
    hold: async () => (await import("./commands/hold.ts")).hold,
  },
};
/** It runs where no command is named, as OpenShift's operator expects. */
const DEFAULT_COMMAND = "monitor";

/** A long-running command loads only itself, since the others would take up its memory. */
function commandsFor(words: string[]): Promise<Command[]> {
  const isWanted = (name: string): boolean =>
    name === DEFAULT_COMMAND || words.includes(name) || words.includes("--get-yargs-completions");
  const all = Object.values(GROUPS).flatMap((group) => Object.entries(group));
  return Promise.all(all.filter(([name]) => isWanted(name)).map(([, load]) => load()));
}

async function showOverview(): Promise<void> {
  const loaded = async ([heading, group]: [string, Loaders]): Promise<[string, Command[]]> => [
    heading,
    await Promise.all(Object.values(group).map((load) => load())),
  ];
  printOverview(await Promise.all(Object.entries(GROUPS).map(loaded)));
}

function describe(parser: Argv, { operand, flags, example }: Command): Argv {
  if (operand) parser.positional(operand.label ?? operand.name, { type: "string", describe: operand.help });
  if (operand?.label) parser.option(operand.name, { type: "string", describe: `The same as ${operand.label}` });
  // Every flag is text to yargs, and is checked by its own parser.
  for (const { name, help, fallback, short } of flags) {
    parser.option(name, { type: "string", alias: short, describe: fallback ? `${help} (${fallback})` : help });
  }
  return parser.epilogue(`Example:\n  startup-monitor ${example}`);
}

function withOperandAsFlag(given: Record<string, unknown>, { operand }: Command): Record<string, unknown> {
  if (!operand?.label) return given;
  const [positional = [], flagged = []] = [operand.label, operand.name].map((name) => [given[name] ?? []].flat());
  if (!operand.repeats && positional.some((value) => value !== (flagged.at(-1) ?? value))) {
    throw new UsageError(`give either ${operand.label.toUpperCase()} or --${operand.name}`);
  }
  return { ...given, [operand.name]: [...positional, ...flagged] };
}

/** yargs loses a lone dash, and takes `help` only as the last word. */
function forYargs(words: string[]): string[] {
  const [first, ...rest] = words;
  return (first === "help" ? [...rest, "--help"] : words).map((word) => (word === STDIN ? STDIN_PATH : word));
}

function chooseCompletionShell(words: string[]): void {
  const shell = words.filter((word) => !/^(--help|-h)$/.test(word)).join(" ");
  if (!["", "bash", "zsh"].includes(shell))
    throw new UsageError(`there is completion for bash and zsh, not for ${shell}`);
  // yargs knows two shells, and picks one by these variables alone, as its parser is made.
  if (shell) Object.assign(process.env, { SHELL: shell, ZSH_NAME: "" });
}

/** yargs would offer the default command as `$0` too. */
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
  if (words.every((word) => /^(help|--help|-h)$/.test(word))) {
    await showOverview();
    return words.length > 0 ? 0 : EXIT_USAGE;
  }
  const wantsCompletion = words[0] === "completion";
  if (wantsCompletion) chooseCompletionShell(words.slice(1));
  let chosen: { command: Command; args: Args } | undefined;
  const commands = await commandsFor(words);
  const allFlags = commands.flatMap(({ flags }) => flags);
  // A word that is being completed must stay as it was typed.
  const parser = yargs(words.includes("--get-yargs-completions") ? words : withSwitchValues(forYargs(words), allFlags))
    .scriptName("startup-monitor")
    .locale("en")
    .parserConfiguration({ "camel-case-expansion": false, "dot-notation": false })
    .version(manifest.version)
    .alias("help", "h")
    .completion("completion", "Print a completion script for bash or zsh", complete)
    .exitProcess(false)
    .strict()
    .wrap(Math.min(120, columns()))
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
      const isWatcher = command.name === "guard" || command.name === DEFAULT_COMMAND;
      chosen = { command, args: new Args(withOperandAsFlag(given, command), isWatcher ? {} : readGuardFlags()) };
    };
    const names = [usageOf(command), ...(command.name === DEFAULT_COMMAND ? ["$0"] : [])];
    parser.command(names, command.summary, (own) => describe(own, command), choose);
  }
  await parser.parseAsync();
  if (!chosen) return 0;
  const { command, args } = chosen;
  // A wrong value is refused now, and not when its flag is first needed.
  for (const flag of [command.operand ?? [], command.flags].flat()) args.get(flag);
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
