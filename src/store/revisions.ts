import { readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import * as z from "zod/mini";
import { linkAtomically } from "../fs/atomic.ts";
import { cachedByStamp, namesIn, unlessAbsent } from "../fs/files.ts";
import { type ManifestFile, type ValidFile, validManifest } from "../fs/manifests.ts";
import type { Layout } from "./layout.ts";
import { readRecord } from "./record-file.ts";

export type StoredRevision = ValidFile & { number: number };

/** The revisions of one target. */
export interface Revisions {
  read(number: number): ManifestFile;
  /** Newest first. */
  numbers(): number[];
  /** Says which revision must not be lost. */
  holdGood(number: number | undefined): void;
  /** Whether the resource folder lacks some, which `writeBack` stores. */
  readonly isBehind: boolean;
  writeBack(): void;
}

/** An installer's revisions are only read. One that cannot be is as good as missing. */
export function installedRevisions(layout: Layout): Revisions {
  return {
    read(number) {
      const path = layout.revisionManifest(number);
      return validManifest(path) ?? { kind: "missing", path, isLink: false, changedAt: 0, stamp: "" };
    },
    numbers: () => revisionNumbers(layout),
    holdGood() {},
    isBehind: false,
    writeBack() {},
  };
}

const REVISION_FOLDER = /^(.+)-pod-(0|[1-9]\d{0,14})$/;

function numberOfFolder({ name }: Layout, folder: string): number | undefined {
  const [, target, digits] = folder.match(REVISION_FOLDER) ?? [];
  return target === name ? Number(digits) : undefined;
}

const newestByTarget = cachedByStamp((resources) => {
  const newest = new Map<string, number>();
  for (const folder of namesIn(resources)) {
    const [, target, digits] = folder.match(REVISION_FOLDER) ?? [];
    if (target) newest.set(target, Math.max(newest.get(target) ?? 0, Number(digits)));
  }
  return newest;
});

/** Zero where there is none. Each guarded pod asks on each turn, so all share one listing of the folder. */
export function newestRevision({ name, folders: { resources } }: Layout): number {
  const stats = unlessAbsent(() => statSync(resources));
  return (stats && newestByTarget(resources, stats).get(name)) ?? 0;
}

/** Newest first. */
export function revisionNumbers(layout: Layout): number[] {
  return namesIn(layout.folders.resources)
    .flatMap((folder) => numberOfFolder(layout, folder) ?? [])
    .toSorted((a, b) => b - a);
}

/** Gives nothing for a revision whose manifest is missing or corrupt. */
export function readRevision(layout: Layout, number: number | undefined): StoredRevision | undefined {
  if (number === undefined) return undefined;
  const file = validManifest(layout.revisionManifest(number));
  return file && { ...file, number };
}

/** The revision that a symlink points into, whether or not that still exists. */
export function linkedRevision(layout: Layout, link: string): number | undefined {
  try {
    return numberOfFolder(layout, basename(dirname(readlinkSync(link)))) ?? resolvedRevision(layout, link);
  } catch {
    return undefined;
  }
}

function resolvedRevision(layout: Layout, link: string): number | undefined {
  return numberOfFolder(layout, basename(dirname(realpathSync(link))));
}

export function lastKnownGood(layout: Layout): number | undefined {
  return linkedRevision(layout, layout.lastKnownGood);
}

export function markGood(layout: Layout, revision: number): void {
  linkAtomically(layout.lastKnownGood, layout.revisionManifest(revision));
}

/** The highest number that has been pruned. No number up to it may be given to other contents. */
export function prunedUpTo(layout: Layout): number {
  return readRecord(layout.pruneMark, z.object({ upTo: z.number() }))?.upTo ?? -1;
}
