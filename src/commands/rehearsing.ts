/** What the commands that rehearse share: the flags of a rehearsal, and its output. */

import { constants } from "node:os";
import { isOfEarlierCluster } from "../guard/cluster.ts";
import { readMadeWith } from "../guard/losses.ts";
import { guardedTargets } from "../guard/records.ts";
import { parseManifest } from "../manifest/parse.ts";
import { fullName, type Pod } from "../manifest/pod.ts";
import { liveManifests, type Node, type StoredByGuard } from "../rehearsal/node.ts";
import type { Rehearsal } from "../rehearsal/outcome.ts";
import { DEFAULT_TIMEOUT_MS, rehearse } from "../rehearsal/rehearse.ts";
import { linesOf } from "../status/explain.ts";
import { EditRevisions } from "../store/edit-revisions.ts";
import type { Folders } from "../store/layout.ts";
import { Store } from "../store/store.ts";
import { plainText } from "../text.ts";
import { type Args, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { nodeAccessOf } from "./node-access.ts";
import { isJson } from "./result.ts";
import { print, printParagraph, showProgress, warn } from "./terminal.ts";
import { positiveDuration } from "./values.ts";

export const EXIT_REFUSED = 7;
const EXIT_CODES = { passed: 0, notRehearsed: 0, failed: EXIT_REFUSED, couldNotRun: 1 };
const COLOURS = { passed: "green", notRehearsed: "yellow", failed: "red" } as const;

export const checkTimeout = flag(
  "check-timeout",
  "How long a rehearsal's copy has to become healthy",
  positiveDuration,
  `${DEFAULT_TIMEOUT_MS / 1000}s`,
);

export type Report = Rehearsal & {
  name?: string;
  /** The file in the manifests folder that defines the same pod. */
  liveManifest?: string;
  seconds: number;
};

export function rehearsalNodeOf(args: Args, access = nodeAccessOf(args, () => {})): Node {
  return {
    ...access,
    name: flags.nodeOf(args),
    manifestsDir: flags.existingFolders(args).manifests,
    podLogsDir: flags.podLogsFolderOf(args),
  };
}

export async function runRehearsal(args: Args, bytes: Buffer): Promise<Report> {
  const node = { ...rehearsalNodeOf(args), guarded: (pod: Pod) => storedByGuard(flags.foldersOf(args), pod) };
  const parsed = parseManifest(bytes);
  const pod = parsed.kind === "valid" ? parsed.pod : undefined;
  const live = pod && liveManifests(node.manifestsDir).findLast((file) => fullName(file.pod) === fullName(pod));
  const began = performance.now();
  const progress = isJson(args) ? undefined : showProgress;
  try {
    const rehearsal = await exitingOnSignals(() =>
      rehearse(bytes, node, { timeoutMs: args.need(checkTimeout), progress }),
    );
    const seconds = Math.round((performance.now() - began) / 100) / 10;
    return { ...rehearsal, name: pod?.metadata.name, liveManifest: live?.path, seconds };
  } finally {
    progress?.("");
    node.runtime?.close();
  }
}

function storedByGuard(folders: Folders, pod: Pod): StoredByGuard {
  const found = guardedTargets(folders).find(({ record }) => record.pod === fullName(pod));
  if (!found || isOfEarlierCluster(folders, found.record)) return {};
  const { layout } = found;
  const store = new Store(layout, new EditRevisions(layout));
  const { good, emptyDataMadeAt } = store.load().record;
  return { good: store.revision(good)?.pod, madeWith: readMadeWith(layout), emptyDataMadeAt };
}

/** What is under way is cleared up as the process exits, which a signal's default action would skip. */
export async function exitingOnSignals<T>(work: () => Promise<T>, ignored: NodeJS.Signals[] = []): Promise<T> {
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
  const exit = (signal: NodeJS.Signals): void => {
    if (!ignored.includes(signal)) process.exit(128 + constants.signals[signal]);
  };
  for (const signal of signals) process.on(signal, exit);
  try {
    return await work();
  } finally {
    for (const signal of signals) process.off(signal, exit);
  }
}

export function exitCodeOf({ kind }: Rehearsal): number {
  return EXIT_CODES[kind];
}

/** After a failure, the cause comes first. */
export function verdictLines(report: Report): string[] {
  const name = report.name ?? "the manifest";
  if (report.kind === "failed") {
    return linesOf(report.cause.message, [`${name} would fail (${report.cause.reason}), and nothing was changed`]);
  }
  if (report.kind === "couldNotRun") return [`${name} could not be checked: ${report.why}`];
  if (report.kind === "notRehearsed") return [`${name} is valid, but was not rehearsed: ${report.why}`];
  return [`${name} passed its rehearsal in ${report.seconds} s`];
}

export function callsLine({ calls }: Rehearsal): string {
  return `like the real pod, a copy calls ${calls.join(", and ")}`;
}

/** All that is said of a manifest that would fail. */
export function refusalText(report: Report): string {
  const note = report.calls.length > 0 ? [`note: ${callsLine(report)}`] : [];
  return [...verdictLines(report), ...note].map(plainText).join("\n  ");
}

export function printRehearsal(report: Report): void {
  const [first = "", ...others] = verdictLines(report);
  if (report.kind === "couldNotRun") warn(first);
  else printParagraph(first, "", COLOURS[report.kind]);
  for (const line of others) printParagraph(line, "  ");
  if (report.calls.length > 0) printParagraph(callsLine(report), "  note: ");
  if (exitCodeOf(report) !== 0) return;
  for (const warning of warningsOf(report)) printParagraph(warning, "  warning: ", "yellow");
  for (const what of report.checked) printParagraph(what, "  checked: ");
  for (const what of report.unchecked) printParagraph(what, "  not checked: ");
  if (!report.liveManifest) print("  no live manifest defines this pod, so it would be a new one");
}

export function rehearsalJson(report: Report): object {
  const { name, liveManifest, kind, checked, unchecked, calls, seconds } = report;
  const detail = report.kind === "failed" ? report.cause : report.kind === "passed" ? {} : { message: report.why };
  const result = kind.charAt(0).toUpperCase() + kind.slice(1);
  const warnings = warningsOf(report);
  return { name, liveManifest, result, ...detail, checked, notChecked: unchecked, calls, warnings, seconds };
}

function warningsOf({ losses, warnings }: Rehearsal): string[] {
  return [...losses, ...warnings].map((warning) => plainText(warning));
}
