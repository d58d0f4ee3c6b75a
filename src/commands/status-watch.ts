import { setTimeout as sleep } from "node:timers/promises";
import { folderInUse } from "../kubelet/static-pod-path.ts";
import { type View, viewOf, withUnreadFolder } from "../status/view.ts";
import { neglectOf } from "../status/wait-for-verdict.ts";
import { plainText } from "../text.ts";
import { chosenTargets } from "./choose-target.ts";
import { type Args, type Flag, flag, UsageError } from "./command.ts";
import * as flags from "./flags.ts";
import { isJson } from "./result.ts";
import { hasGone } from "./status-text.ts";
import { print, printJson, showProgress } from "./terminal.ts";
import { onOrOff } from "./values.ts";

const POLL_MS = 500;

export const watchFlag = flag("watch", "Print each change as it happens, until interrupted", onOrOff);

/** Prints each target's standing whenever it changes, until it is interrupted or nobody reads the output. */
export async function watchStatus(args: Args, conflicting: Flag<unknown>[]): Promise<number> {
  const other = conflicting.find((each) => args.get(each));
  if (other) throw new UsageError(`--watch does not go with --${other.name}`);
  const json = isJson(args);
  const { manifests } = flags.foldersOf(args);
  const host = flags.hostFilesOf(args);
  const shown = new Map<string, string>();
  let isRead = true;
  process.stdout.once("error", () => {
    isRead = false;
  });
  for (let first = true; isRead; first = false) {
    const unread = folderInUse(host, manifests)?.problem;
    const recorded = await Promise.all(chosenTargets(args).map((target) => viewOf(target, flags.nodeOf(args))));
    const views = recorded.map((view) => withUnreadFolder(view, manifests, unread));
    if (first && views.length === 0 && !json) print("nothing is installed or guarded on this node yet");
    for (const view of views) {
      const line = `${view.name}: ${standingOf(view)}`;
      // A message may count seconds, which is no news.
      const gist = line.replace(/\b\d+(\.\d+)? ?s\b/g, "");
      if (shown.get(view.name) === gist) continue;
      shown.set(view.name, gist);
      if (json) printJson(view);
      else printLine(`${new Date().toTimeString().slice(0, 8)} ${line}${timeLeft(view)}`);
    }
    const timed = views.filter(({ secondsLeft }) => secondsLeft !== undefined);
    if (!json) showProgress(timed.map((view) => view.name + timeLeft(view)).join(", "));
    await sleep(POLL_MS);
  }
  return 0;
}

function printLine(line: string): void {
  showProgress("");
  print(plainText(line));
}

function timeLeft({ secondsLeft }: View): string {
  return secondsLeft === undefined ? "" : ` (${secondsLeft} s left)`;
}

function standingOf(view: View): string {
  const { phase, revision, fallbackTo, reason, message, pending } = view;
  const isOpen = pending || phase === "Trial" || phase === "FallingBack";
  const neglect = isOpen || view.owner === "guard" ? neglectOf(view) : undefined;
  const subject = `${hasGone(view) ? "Gone" : phase}${revision === undefined ? "" : `, revision ${revision}`}`;
  const details = [
    fallbackTo !== undefined && `${phase === "FallingBack" ? "waiting for" : "back to"} revision ${fallbackTo}`,
    [reason, message].filter(Boolean).join(": ") || (phase === "Trial" && "waiting for it to stay healthy"),
    pending && "waiting for the latest change to be judged",
    neglect !== message && neglect,
  ];
  return [subject, ...details].filter(Boolean).join("; ");
}
