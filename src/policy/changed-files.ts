/** What a pod's files have to do with its failure. */

import { programOf } from "../components/program.ts";
import { type Cause, cause } from "../manifest/cause.ts";
import { ETCD } from "../manifest/pod.ts";
import type { Facts } from "./facts.ts";
import { runningContainers } from "./health.ts";
import { unfinishedTrials } from "./journal.ts";
import type { Trial } from "./states.ts";

/** How an error can refer to a file: by a name (a path or a flag), or by a phrase for its kind, in lower case. */
export interface FileClues {
  names: string[];
  phrases: string[];
}

export interface ChangedFile extends FileClues {
  path: string;
  /** False if it was saved after the pod last started, and so cannot be why that start failed. */
  inUse: boolean;
  /** Why it cannot be restored. */
  obstacle?: string;
}

/** The pod's files, compared with those of the fallback target. */
export interface FileEvidence {
  changed: ChangedFile[];
  /** When the last of its files was saved. */
  writtenAt: number;
  /** The names of its other files. */
  unchangedNames: string[];
  /** A sentence for each certificate that has expired or does not match its key. */
  certificateProblems: string[];
}

/** The changed files that an error points at. An error that names a file is about no other. */
export function blamedFiles(
  error: string,
  { changed, unchangedNames }: Pick<FileEvidence, "changed" | "unchangedNames">,
): ChangedFile[] {
  const words = new Set(error.split(/[^\w./@+-]+/).map((word) => word.replace(/\.$/, "")));
  const isNamed = (name: string): boolean => (/[^\w./@+-]/.test(name) ? error.includes(name) : words.has(name));
  const named = changed.filter(({ names }) => names.some(isNamed));
  const described = changed.filter(({ phrases }) => phrases.some((phrase) => error.toLowerCase().includes(phrase)));
  return (named.length > 0 || unchangedNames.some(isNamed) ? named : described).filter(({ inUse }) => inUse);
}

/** Whether restoring files would answer this error. */
export function blamesRestorableFile(error: string, files: FileEvidence | undefined): boolean {
  return files !== undefined && blamedFiles(error, files).some(({ obstacle }) => obstacle === undefined);
}

/** etcd's configuration file names its data directory and its members, so it goes back only if etcd never got that far. */
export function riskOfRestore({ id, progress }: Trial, facts: Facts): string | undefined {
  const { live, files, journal, lastKnownGood } = facts;
  const config = files?.changed.find(
    ({ names, inUse, obstacle }) => inUse && !obstacle && names.includes("--config-file"),
  );
  if (!files || !config || live.kind === "invalid" || programOf(live.pod)?.name !== ETCD) return undefined;
  const runs = runningContainers(facts).flatMap(({ runs }) =>
    runs.filter(({ startedAt }) => startedAt > files.writtenAt),
  );
  const diedEarly = runs.length > 0 && runs.every(({ reachedData }) => reachedData === false);
  // An attempt just before this one may have run with yet other contents.
  const isFirstAttempt = unfinishedTrials(journal).every(
    (other) => other.id === id || other.revision === lastKnownGood,
  );
  if (diedEarly && isFirstAttempt && progress !== "Ready") return undefined;
  return `etcd has run with a changed ${config.path}, which may name another data directory or other members: fix that file`;
}

/** Adds to a failure's message what is known of the pod's files. */
export function withFileEvidence(failure: Cause, files: FileEvidence | undefined): Cause {
  if (!files) return failure;
  const blamed = blamedFiles(failure.message, files);
  const others = files.changed.filter((file) => !blamed.includes(file));
  const list = (some: ChangedFile[]): string =>
    some.map(({ path, obstacle }) => (obstacle ? `${path} (left as it is: ${obstacle})` : path)).join(", ");
  const notes = [
    ...(blamed.length > 0 ? [`the error points at a changed file: ${list(blamed)}`] : []),
    ...files.certificateProblems,
    ...(others.length > 0 ? [`changed since the pod was last healthy: ${list(others)}`] : []),
  ];
  return cause(failure.reason, [failure.message, ...notes].join("; "));
}
