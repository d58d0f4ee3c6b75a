/**
 * Which files a fallback takes with it. A file goes back only when the good manifest fails with an error that points
 * at it. The error of an edited manifest proves less: it may name a file that the edit no longer mounts.
 */
import { cause } from "../manifest/cause.ts";
import { blamedFiles, type ChangedFile, rejectedFilesOf, withFileOutcome } from "./changed-files.ts";
import { hasCrashed } from "./crashes.ts";
import { riskOfRestore } from "./data-risk.ts";
import type { Run } from "./evidence.ts";
import type { Facts, Judging } from "./facts.ts";
import { runningContainers } from "./health.ts";
import { type Goal, goalOf, type Trial } from "./states.ts";

/** The files that a verdict's error points at. It may quote a start from before a repair, which says nothing of that. */
export function filesAtFault(error: string, facts: Facts): ChangedFile[] {
  const { files, monotonic } = facts;
  if (!files) return [];
  const quoted = runningContainers(facts)
    .flatMap(({ runs }) => runs)
    .filter(({ lastError }) => lastError && error.includes(lastError.line));
  const wasSavedSince = ({ path, contents }: ChangedFile): boolean =>
    contents !== undefined &&
    quoted.length > 0 &&
    quoted.every(({ startedAt }) => monotonic(startedAt) < (files.savedAt[path] ?? Number.NEGATIVE_INFINITY));
  return blamedFiles(error, files).filter((file) => !wasSavedSince(file));
}

/** The files that still hold what a command wrote for this trial. */
export function requestedFiles({ writtenFiles }: Trial, facts: Facts): ChangedFile[] {
  return filesHolding(writtenFiles, facts);
}

/** Whether only the next words of the pod can tell if the error still holds. */
export function isAboutRepairedFile(error: string, facts: Facts): boolean {
  const blamed = facts.files ? blamedFiles(error, facts.files) : [];
  return blamed.length > 0 && filesAtFault(error, facts).length === 0;
}

/** Gives a new goal its files. */
export function withFiles(goal: Goal, restoring: ChangedFile[], record: Judging, facts: Facts): Goal {
  const others = (facts.files?.changed ?? []).filter((file) => !restoring.includes(file));
  // The failed pod's log shows now whether it got to its data with a file, and may be gone by the next turn.
  const kept = others.filter((file) => riskOfRestore([file], record, facts)).map(({ path }) => path);
  const filesToKeep = kept.length > 0 ? kept : undefined;
  return described({ ...goal, rejectedFiles: rejectedFilesOf(restoring), filesToKeep }, facts);
}

/** The files that still hold what the goal has rejected. */
export function owedFiles({ rejectedFiles }: Goal, facts: Facts): ChangedFile[] {
  return filesHolding(rejectedFiles, facts);
}

function filesHolding(digests: Record<string, string> | undefined, { files }: Facts): ChangedFile[] {
  return (files?.changed ?? []).filter(({ path, contents }) => contents && digests?.[path] === contents);
}

/** When the last of the goal's files was put back, on the monotonic clock. */
export function restoredAt(goal: Goal, facts: Facts): number {
  const unrestored = unrestoredFiles(goal, facts).map(({ path }) => path);
  const restored = Object.keys(goal.rejectedFiles ?? {}).filter((path) => !unrestored.includes(path));
  return Math.max(...restored.flatMap((path) => facts.files?.savedAt[path] ?? []));
}

/** The goal with the files that the fallback's own pod has died of, if there are more of them. */
export function afterCrash(record: Judging, facts: Facts): Goal | undefined {
  for (const { runs } of runningContainers(facts)) {
    const [earlier, last] = [runs.at(-2), runs.at(-1)];
    // Without the runtime, only a next start shows that the one before it has ended.
    const fatal = blamedBy(last, facts).filter((file) => hasCrashed(last) || blamedBy(earlier, facts).includes(file));
    const goal = withMoreFiles(fatal, last?.lastError?.line ?? "", record, facts);
    if (goal) return goal;
  }
  return undefined;
}

/** The same for a pod that has run on for all its time without answering. */
export function afterTimeout(error: string, record: Judging, facts: Facts): Goal | undefined {
  return withMoreFiles(filesAtFault(error, facts), error, record, facts);
}

/** The pod has answered, so a file that is still owed is left. */
export function afterAnswer(goal: Goal, facts: Facts): Goal {
  return facts.files ? described(goal, facts, []) : goal;
}

/** The files that differ from the target's, other than by a restore. */
function unrestoredFiles({ rejectedFiles = {} }: Goal, { files }: Facts): ChangedFile[] {
  return (files?.changed ?? []).filter(({ path, contents, mayBeGood }) => {
    const wasRestored = mayBeGood && Object.hasOwn(rejectedFiles, path) && rejectedFiles[path] !== contents;
    return contents !== undefined && !wasRestored;
  });
}

/** A start says nothing of contents that were saved after it. */
function blamedBy(run: Run | undefined, { files, monotonic }: Facts): ChangedFile[] {
  if (!files || !run?.lastError || run.lastError.kind === "passing") return [];
  const startedAt = monotonic(run.startedAt);
  return blamedFiles(run.lastError.line, files).filter(({ path }) => (files.savedAt[path] ?? startedAt) < startedAt);
}

function withMoreFiles(blamed: ChangedFile[], error: string, record: Judging, facts: Facts): Goal | undefined {
  const goal = goalOf(record.current.state);
  if (!goal) return undefined;
  const owed = owedFiles(goal, facts);
  const mayGoBack = (file: ChangedFile): boolean =>
    !goal.filesToKeep?.includes(file.path) && !riskOfRestore([file], record, facts);
  const more = rejectedFilesOf(blamed.filter((file) => !owed.includes(file) && mayGoBack(file)));
  if (!more) return undefined;
  const failure = `${goal.failure ?? goal.cause.message}; revision ${goal.to} then failed too: ${error}`;
  return described({ ...goal, failure, rejectedFiles: { ...goal.rejectedFiles, ...more } }, facts);
}

/** Makes the goal's message say which files go back and which stay. */
function described(goal: Goal, facts: Facts, owed = owedFiles(goal, facts)): Goal {
  const left = unrestoredFiles(goal, facts).filter((file) => !owed.includes(file));
  const restored = Object.keys(goal.rejectedFiles ?? {}).filter((path) => !left.some((file) => file.path === path));
  const failure = cause(goal.cause.reason, goal.failure ?? goal.cause.message);
  const whole = withFileOutcome(failure, restored, left);
  return { ...goal, cause: whole, failure: whole.message === failure.message ? undefined : failure.message };
}
