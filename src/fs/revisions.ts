import { readlinkSync, realpathSync } from "node:fs";
import { basename, dirname } from "node:path";
import type { Revision } from "../policy/facts.ts";
import { linkAtomically } from "./atomic.ts";
import { namesIn } from "./files.ts";
import type { Layout } from "./layout.ts";
import { type ValidFile, validManifest } from "./manifests.ts";

export type StoredRevision = ValidFile & Revision;

function numberOfFolder({ name }: Layout, folder: string): number | undefined {
  const digits = folder.startsWith(`${name}-pod-`) ? folder.slice(`${name}-pod-`.length) : "";
  return /^(0|[1-9]\d{0,14})$/.test(digits) ? Number(digits) : undefined;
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

/** Last-known-good, or where that is unusable or is `revision` itself, the highest valid revision below it. */
export function olderRevision(
  layout: Layout,
  revision: number,
  eligible: (older: number) => boolean,
): StoredRevision | undefined {
  const good = lastKnownGood(layout);
  const known = good === revision ? undefined : readRevision(layout, good);
  if (known) return known;
  for (const older of revisionNumbers(layout)) {
    const stored = older < revision && eligible(older) ? readRevision(layout, older) : undefined;
    if (stored) return stored;
  }
  return undefined;
}
