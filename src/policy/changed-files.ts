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
  /** Why it cannot be restored. */
  obstacle?: string;
}

/** The pod's files, compared with those of the fallback target. */
export interface FileEvidence {
  changed: ChangedFile[];
  /** The names of its other files. */
  unchangedNames: string[];
  /** A sentence for each certificate that has expired or does not match its key. */
  certificateProblems: string[];
}

/** The changed files that an error points at. An error that names a file is about no other. */
export function blamedFiles(error: string, { changed, unchangedNames }: FileEvidence): ChangedFile[] {
  const words = new Set(error.split(/[^\w./@+-]+/).map((word) => word.replace(/\.$/, "")));
  const isNamed = (name: string): boolean => (/[^\w./@+-]/.test(name) ? error.includes(name) : words.has(name));
  const named = changed.filter(({ names }) => names.some(isNamed));
  const described = changed.filter(({ phrases }) => phrases.some((phrase) => error.toLowerCase().includes(phrase)));
  return (named.length > 0 || unchangedNames.some(isNamed) ? named : described).filter(({ inUse }) => inUse);
}

/** Whether restoring files would answer this error. */
export function blamesRestorableFile(error: string, files: FileEvidence): boolean {
  return blamedFiles(error, files).some(({ obstacle }) => obstacle === undefined);
}

/** Adds to a failure's message what is known of the pod's files. */
export function withFileEvidence(failure: Cause, error: string, files: FileEvidence): Cause {
  const blamed = blamedFiles(error, files);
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
