import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { unlessAbsent } from "../fs/files.ts";
import { LogReader } from "../kubelet/log-reader.ts";
import type { RunFile } from "../kubelet/pod-logs.ts";
import { logRunnerOf } from "../manifest/log-runner.ts";
import { hostPathOf } from "../manifest/mounts.ts";
import { containerNamed, keptLogsOf, podNamed } from "../status/logs.ts";
import { openTarget } from "../status/targets.ts";
import { WARN_ONCE } from "./choose-target.ts";
import { type Args, type Command, flag, UsageError } from "./command.ts";
import * as flags from "./flags.ts";
import { podLogsOf } from "./node-access.ts";
import { isJson } from "./result.ts";
import { print, printJson, warn } from "./terminal.ts";
import { onOrOff, text, wholeNumber } from "./values.ts";

const POLL_MS = 200;

const nameOperand = flags.podOperand("The static pod, such as kube-apiserver");
const followFlag = { ...flag("follow", "Go on printing, also through restarts", onOrOff), short: "f" };
const previousFlag = { ...flag("previous", "The log of the start before the latest", onOrOff), short: "p" };
const revisionFlag = flag("revision", "The log that was kept of this revision, which failed", wholeNumber);
const containerFlag = { ...flag("container", "Which of the pod's containers (the main one)", text), short: "c" };
const tailFlag = flag("tail", "Begin so many lines before the end (at the start)", wholeNumber);

export const logs: Command = {
  name: "logs",
  operand: nameOperand,
  summary: "Print a pod's log, with no API",
  example: "logs kube-apiserver --previous",
  flags: [
    ...[followFlag, previousFlag, revisionFlag, containerFlag, tailFlag, flags.output],
    ...[...flags.PLACE_FLAGS, ...flags.OBSERVER_FLAGS],
  ],
  async run(args) {
    const [name, revision] = [args.need(nameOperand), args.get(revisionFlag)];
    const choices = [args.get(followFlag), args.get(previousFlag), revision !== undefined];
    if (choices.filter(Boolean).length > 1)
      throw new UsageError("give only one of --follow, --previous and --revision");
    if (revision === undefined) await showLive(args, name);
    else showKept(args, name, revision);
    return 0;
  },
};

function showKept(args: Args, name: string, revision: number): void {
  const target = openTarget(flags.existingFolders(args), name, WARN_ONCE);
  const all = keptLogsOf(target, revision, args.get(containerFlag)).map((path) => {
    const [container, restart] = basename(path).split(".");
    return { container, restart: Number(restart), lines: tailOf(args, new LogReader(path).close()) };
  });
  if (isJson(args)) printJson({ name, logs: all });
  for (const { container, restart, lines } of isJson(args) ? [] : all) {
    if (all.length > 1) print(`==> container ${container}, start ${restart + 1} <==`, "bold");
    printLines(lines);
  }
}

async function showLive(args: Args, name: string): Promise<void> {
  const pod = podNamed(flags.existingFolders(args), name);
  const container = containerNamed(pod, args.get(containerFlag));
  const logFile = logRunnerOf(container)?.logFile;
  if (logFile) warn(`${container.name} logs to ${hostPathOf(pod, container, logFile) ?? logFile}`);
  const podLogs = podLogsOf(args);
  const runs = (): RunFile[] => podLogs.runFiles(pod, container.name);
  const show = ({ restart }: RunFile, lines: string[]): void =>
    isJson(args) ? printJson({ name, logs: [{ container: container.name, restart, lines }] }) : printLines(lines);
  if (args.get(followFlag)) return follow(args, runs, show);

  const run = runs().at(args.get(previousFlag) ? -2 : -1);
  if (run) return show(run, tailOf(args, new LogReader(run.path).close()));
  const which = args.get(previousFlag) ? "an earlier start" : "any start";
  const advice = `\`startup-monitor logs ${name} --revision=N\` has that of a revision that failed`;
  throw new Error(`the kubelet has no log of ${which} of container ${container.name}: ${advice}`);
}

/** Ends only when it is interrupted, or nobody reads the output. */
async function follow(args: Args, runs: () => RunFile[], show: (run: RunFile, lines: string[]) => void): Promise<void> {
  const seen = new Set(
    runs()
      .slice(0, -1)
      .map(({ identity }) => identity),
  );
  let open: { run: RunFile; reader: LogReader } | undefined;
  let isRead = true;
  process.stdout.once("error", () => {
    isRead = false;
  });
  const showAny = (run: RunFile, lines: string[]): void => void (lines.length > 0 && show(run, lines));
  for (let isFirst = true; isRead; isFirst = false) {
    for (const run of runs().filter(({ identity }) => !seen.has(identity))) {
      seen.add(run.identity);
      if (open) showAny(open.run, open.reader.close());
      const reader = unlessAbsent(() => new LogReader(run.path));
      open = reader && { run, reader };
    }
    if (open) showAny(open.run, isFirst ? tailOf(args, open.reader.read()) : open.reader.read());
    await sleep(POLL_MS);
  }
}

function tailOf(args: Args, lines: string[]): string[] {
  return lines.slice(Math.max(0, lines.length - (args.get(tailFlag) ?? lines.length)));
}

function printLines(lines: string[]): void {
  if (lines.length > 0) print(lines.join("\n"));
}
