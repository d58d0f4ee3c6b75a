/** `status` for a person: a line for each pod, and then what is wrong. A pod that is named gets the rest too. */
import { existsSync } from "node:fs";
import { explanationOf, linesOf } from "../status/explain.ts";
import { fixFor, groupedBy, needsRestart } from "../status/fixes.ts";
import type { View } from "../status/view.ts";
import { describeSurge, isSurgePodRunning } from "../surge/status.ts";
import { FINDING_REASONS, type Finding } from "../tracked/finding.ts";
import { print, printDiff, printHeading, printParagraph, printTable } from "./terminal.ts";

const TRIALS_SHOWN = 5;
const INDENT = "  ";
const HEADINGS = ["TARGET", "PHASE", "REVISION", "LAST-KNOWN-GOOD", "TIME-LEFT", "REASON", "WATCHER"];

export type Shown = View & { diff?: string };
type AnyFinding = NonNullable<View["findings"]>[number];

export function printStatus(views: Shown[], isNamed: boolean): void {
  const rows = views.map(rowOf);
  const isUsed = (_cell: unknown, column: number): boolean => rows.some((row) => row[column] !== undefined);
  printTable([HEADINGS, ...rows].map((row) => row.filter(isUsed)));

  const stale = views.filter(({ findings }) => findings?.some(needsRestart)).map(({ name }) => name);
  for (const view of views) {
    const lines = [...troubleOf(view), ...findingLines(view, stale, isNamed), ...(isNamed ? detailsOf(view) : [])];
    const trials = isNamed && view.trials.length > 1 ? view.trials.slice(0, TRIALS_SHOWN) : [];
    if (lines.length === 0 && trials.length === 0 && !view.diff) continue;
    printHeading(`\n${view.name}:`);
    for (const line of lines) printParagraph(line, INDENT);
    const history = trials.map(({ revision, phase, time, reason }, index) => {
      return [revision, index > 0 ? pastPhase(phase) : phase, time, reason];
    });
    if (history.length > 0) printTable([["REVISION", "PHASE", "TIME", "REASON"], ...history], INDENT);
    if (view.diff) printDiff(view.diff);
  }
  const guardTroubles = new Set(views.flatMap((view) => troubleOfGuard(view) ?? []));
  if (guardTroubles.size > 0) print("");
  for (const trouble of guardTroubles) printParagraph(trouble);
}

/** A trial that a later revision has ended keeps the phase that it was in. */
export function pastPhase(phase: View["phase"]): string {
  return phase === "Trial" || phase === "FallingBack" ? "Replaced" : phase;
}

export function hasGone({ phase, manifest }: View): boolean {
  return phase === "Untried" && !existsSync(manifest);
}

function rowOf(view: View): (string | number | undefined)[] {
  const left = view.secondsLeft === undefined ? undefined : `${view.secondsLeft}s`;
  const process = view.owner === "guard" ? "guard" : "monitor";
  const isNeeded = view.owner === "guard" || view.phase === "Trial" || view.phase === "FallingBack";
  const idle = isNeeded ? `${process} not running` : undefined;
  const watcher = view.watcher === "none" ? idle : `${process} ${view.watcher}`;
  const phase = hasGone(view) ? "Gone" : view.phase;
  return [view.name, phase, view.revision, view.lastKnownGood, left, view.reason, watcher];
}

function troubleOf(view: View): string[] {
  const { name, phase, manifest, pending, shadowedBy, surge } = view;
  if (hasGone(view)) {
    const next = `next: put it back or, if it has gone for good, \`startup-monitor prune ${name}\` forgets the pod`;
    return [`its manifest, ${manifest}, has gone`, next];
  }
  const isInOrder = phase === "Healthy" || phase === "Untried";
  return [
    ...(isInOrder ? linesOf(view.message) : explanationOf(view)),
    ...(pending
      ? [`the latest change has not been judged yet: \`startup-monitor wait ${name}\` gives its verdict`]
      : []),
    ...(surge && isSurgePodRunning(surge) ? [describeSurge(surge)] : []),
    ...(shadowedBy ? [`shadowed by ${shadowedBy}, which the kubelet runs instead: move it out of the folder`] : []),
  ];
}

function findingLines({ name, message, findings = [] }: View, stale: string[], isNamed: boolean): string[] {
  const fixOf = (found: AnyFinding): string | undefined => (hasFix(found) ? fixFor(found, name, stale) : undefined);
  const untold = findings.filter((found) => !message?.includes(found.message));
  // A file that the pod has reloaded is not wrong.
  const shown = untold.filter(({ reason }) => isNamed || reason !== "FileReloaded");
  return groupedBy(shown, fixOf).flatMap((group) => {
    const [fix] = group.map(fixOf);
    const isSummed = !isNamed && group.length > 1 && group.every(needsRestart);
    const summary = `${group.length} of its files have changed since it started`;
    return [...(isSummed ? [summary] : group.map((found) => found.message)), ...(fix ? [`fix: ${fix}`] : [])];
  });
}

/** The others have their fix in their message. */
function hasFix(found: AnyFinding): found is Finding {
  return FINDING_REASONS.some((reason) => reason === found.reason);
}

function detailsOf({ judgedBy, keptLogs, surge, files = [], untrackedFolders = [] }: View): string[] {
  return [
    ...(judgedBy === "restarts" ? ["it has no probe that can be run, so it is judged by its restarts"] : []),
    ...(surge && !isSurgePodRunning(surge) ? [describeSurge(surge)] : []),
    ...(keptLogs ? [`the failed pod's logs are in ${keptLogs}`] : []),
    ...files.map(({ path, secret }) => (secret ? `watches ${path} (a secret)` : `tracks ${path}`)),
    ...untrackedFolders.map((path) => `does not track the files in ${path}`),
  ];
}

function troubleOfGuard({ owner, watcher, paused }: View): string | undefined {
  if (paused) return `guard is ${paused}`;
  return owner === "guard" && watcher === "none"
    ? "guard is not running, so a bad edit would stay: `startup-monitor doctor` says how to start it"
    : undefined;
}
