import { linesOf } from "../status/explain.ts";
import { type HistoryEntry, historyOf, revisionDiff } from "../status/history.ts";
import { viewOf } from "../status/view.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { plainText } from "../text.ts";
import { chosenTargets, onlyOne } from "./choose-target.ts";
import { type Args, type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { isJson } from "./result.ts";
import { diffOptionsOf, showSecrets } from "./show-secrets.ts";
import { pastPhase } from "./status-text.ts";
import { print, printDiff, printFittedTable, printHeading, printJson, printParagraph } from "./terminal.ts";
import * as parse from "./values.ts";

const NOTHING = "nothing is installed or guarded on this node";
const revisionFlag = flag("revision", "Show this revision, with its diff", parse.wholeNumber);

export const history: Command = {
  name: "history",
  operand: flags.podOperand("The static pod (all)"),
  summary: "List the revisions: when, the verdict, and what changed",
  example: "history kube-apiserver --revision=4",
  flags: [revisionFlag, showSecrets, ...flags.PLACE_FLAGS, flags.output],
  async run(args) {
    const chosen = chosenTargets(args);
    const revision = args.get(revisionFlag);
    if (revision !== undefined) return showRevision(args, onlyOne(chosen, NOTHING), revision);

    const targets = await Promise.all(
      chosen.map(async (target) => ({ name: target.layout.name, revisions: await entriesOf(args, target) })),
    );
    if (isJson(args)) printJson({ targets });
    else if (targets.length === 0) print(NOTHING);
    else targets.forEach(printRevisions);
    return 0;
  },
};

async function entriesOf(args: Args, target: DiskTarget): Promise<HistoryEntry[]> {
  return historyOf(target.layout, await viewOf(target, flags.nodeOf(args)));
}

/** A revision that has had several trials shows its latest. `--revision` has them all. */
function printRevisions({ name, revisions }: { name: string; revisions: HistoryEntry[] }, index: number): void {
  const latest = revisions.filter(({ revision }, at) => revision !== revisions[at - 1]?.revision);
  const rows = latest.map((entry) => {
    const { revision, lastKnownGood, time, changes } = entry;
    const minute = `${time.slice(0, 10)} ${time.slice(11, 16)}`;
    const verdict = verdictOf(entry, revisions);
    return [
      `${revision}${lastKnownGood ? "*" : ""}`,
      minute,
      verdict,
      changes.join(", "),
      entry.reason && entry.message,
    ];
  });
  const legend = latest.some(({ lastKnownGood }) => lastKnownGood) ? " (* is last-known-good)" : "";
  printHeading(`${index > 0 ? "\n" : ""}${name}${legend}:`);
  printFittedTable([["REVISION", "TIME (UTC)", "VERDICT", "CHANGED", "CAUSE"], ...rows]);
}

/** Only the trial that changed last can still be under way. */
function verdictOf(entry: HistoryEntry, all: HistoryEntry[]): string {
  const isOver = all.some(
    (other, at) => other.time > entry.time || (other.time === entry.time && at < all.indexOf(entry)),
  );
  return isOver ? pastPhase(entry.phase) : entry.phase;
}

async function showRevision(args: Args, target: DiskTarget, revision: number): Promise<number> {
  const { layout } = target;
  const all = await entriesOf(args, target);
  const entries = all.filter((entry) => entry.revision === revision);
  const [latest] = entries;
  if (!latest) {
    const known = [...new Set(all.map((entry) => entry.revision))].join(", ") || "none";
    throw new Error(`${layout.name} has no revision ${revision}: it has ${known}`);
  }
  const diff = revisionDiff(layout, latest, diffOptionsOf(args));
  if (isJson(args)) {
    printJson({ targets: [{ name: layout.name, revisions: entries, diff }] });
    return 0;
  }
  print(`revision ${revision} of ${layout.name}${latest.lastKnownGood ? ", which is last-known-good" : ""}`);
  print(`stored in ${plainText(layout.revisionFolder(revision))}`);
  print(`changed: ${plainText(latest.changes.join(", "))}\n`);
  for (const entry of entries) {
    print([entry.time, verdictOf(entry, all), entry.reason].filter(Boolean).join("  "));
    for (const line of linesOf(entry.message)) printParagraph(line, "  ");
  }
  print("");
  printDiff(diff);
  return 0;
}
