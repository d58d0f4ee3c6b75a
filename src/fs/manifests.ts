import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { type InvalidManifest, MAX_MANIFEST_BYTES, type Manifest, parseManifest } from "../manifest/parse.ts";
import { fullName, type Pod } from "../manifest/pod.ts";
import { cachedByStamp, namesIn, ownStats, readRange, stampOf, unlessAbsent } from "./files.ts";

interface Place {
  path: string;
  isLink: boolean;
  /** The ctime; for a symlink, the later of its own and its file's. */
  changedAt: number;
  stamp: string;
}

export type PresentFile = (Manifest | InvalidManifest) & Place & { mode: number };
export type ValidFile = Extract<PresentFile, { kind: "valid" }>;
export type ManifestFile = PresentFile | ({ kind: "missing" } & Place);

const parseFile = cachedByStamp((path, { size }) =>
  parseManifest(readRange(path, 0, Math.min(size, MAX_MANIFEST_BYTES))),
);

export function readManifest(path: string): ManifestFile {
  const own = ownStats(path);
  const isLink = own?.isSymbolicLink() ?? false;
  const stats = isLink ? unlessAbsent(() => fs.statSync(path)) : own;
  const changedAt = Math.max(own?.ctimeMs ?? Date.now(), stats?.ctimeMs ?? 0);
  const place = { path, isLink, changedAt, stamp: `${stampOf(own)} ${stampOf(stats)}` };
  const parsed = stats?.isFile() ? unlessAbsent(() => parseFile(path, stats)) : undefined;
  return parsed && stats ? { ...parsed, ...place, mode: stats.mode & 0o7777 } : { kind: "missing", ...place };
}

/** For files that are only candidates: one that cannot be read is as good as none. */
export function validManifest(path: string): ValidFile | undefined {
  try {
    const file = readManifest(path);
    return file.kind === "valid" ? file : undefined;
  } catch {
    return undefined;
  }
}

/** What the kubelet reads: every name without a leading dot, whatever its extension, in this order. */
export function manifestNames(folder: string): string[] {
  return namesIn(folder)
    .filter((name) => !name.startsWith("."))
    .toSorted();
}

/** A file that is rewritten in place, as another pod, leaves its folder's times alone. It is seen this much later. */
const PODS_MAX_AGE_MS = 1000;

/** The files of each pod. All who watch the folder share this, or the work would grow with the square of the pods. */
const podsIn = cachedByStamp((folder) => {
  const files = new Map<string, string[]>();
  for (const name of manifestNames(folder)) {
    const pod = validManifest(join(folder, name))?.pod;
    if (pod) files.set(fullName(pod), [...(files.get(fullName(pod)) ?? []), name]);
  }
  return files;
}, PODS_MAX_AGE_MS);

/** The names of the other files beside `path` that define the same pod. */
export function copiesOf(path: string, pod: Pod): string[] {
  const stats = unlessAbsent(() => fs.statSync(dirname(path)));
  const names = stats && podsIn(dirname(path), stats).get(fullName(pod));
  return names?.filter((name) => name !== basename(path)) ?? [];
}

/** The copy that the kubelet runs instead: of two files for one pod, the last name wins. */
export function shadowOf(path: string, pod: Pod): string | undefined {
  return copiesOf(path, pod).findLast((name) => name > basename(path));
}
