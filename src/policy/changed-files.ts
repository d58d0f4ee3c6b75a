/** What a pod's files have to do with its failure. */

import { type Cause, cause } from "../manifest/cause.ts";

/** How an error can refer to a file: by a name (a path or a flag), or by a phrase for its kind, in lower case. */
export interface FileClues {
  names: string[];
  phrases: string[];
}

export interface ChangedFile extends FileClues {
  path: string;
  /** False if it was saved after the pod last started, and so cannot be why that start failed. */
  inUse: boolean;
  /** The digest of what it holds. Absent where it has been put back already. */
  contents?: string;
  /** Why it cannot be restored. */
  obstacle?: string;
}

/** The pod's files, compared with those of the fallback target. */
export interface FileEvidence {
  changed: ChangedFile[];
  /** When the last of its files was saved, on the monotonic clock. */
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

/** The contents of each file that can be restored, if there is any. With `goal`, only those that it rejected. */
export function rejectedFilesOf(
  files: FileEvidence | undefined,
  goal?: Record<string, string>,
): Record<string, string> | undefined {
  const entries = (files?.changed ?? []).flatMap(({ path, contents, obstacle }) =>
    contents && !obstacle && (!goal || goal[path] === contents) ? [[path, contents]] : [],
  );
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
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
