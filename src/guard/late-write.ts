/**
 * `slow-command > manifest.yaml` empties the file long before it fills it. Guard restores the old manifest meanwhile,
 * and the command then writes to a file that has lost its name. So that file keeps a hidden name, and once it holds
 * a whole manifest it is given its own name back.
 */
import { linkSync, renameSync, rmSync } from "node:fs";
import { hiddenSibling } from "../fs/atomic.ts";
import { unlessAbsent } from "../fs/files.ts";
import { type ManifestFile, type PresentFile, readManifest } from "../fs/manifests.ts";

const LONGEST_WRITE_MS = 10 * 60_000;

interface Place {
  livePath: string;
  /** Any later revision ends the wait for the writer, so this is the one that was rejected. */
  newestManifest(): ManifestFile;
}

function pathOf({ livePath }: Place): string {
  return hiddenSibling(livePath, "unfinished");
}

export function keepOpenInode(place: Place): void {
  rmSync(pathOf(place), { force: true });
  // Behind a symlink, the writer's file keeps its name anyway.
  if (!readManifest(place.livePath).isLink) unlessAbsent(() => linkSync(place.livePath, pathOf(place)));
}

/** What has been written to the rejected file since it was replaced, if anything has. */
export function lateWrite(place: Place): PresentFile | undefined {
  const file = readManifest(pathOf(place));
  if (file.kind === "missing") return undefined;
  const stored = place.newestManifest();
  if (stored.kind === "valid" && file.kind === "valid" && stored.digest === file.digest) return undefined;
  return stored.kind !== "missing" && !stored.bytes.equals(file.bytes) ? file : undefined;
}

export function makeLateWriteLive(place: Place): void {
  renameSync(pathOf(place), place.livePath);
}

export function hasWaitedLongEnough(place: Place): boolean {
  const file = readManifest(pathOf(place));
  return file.kind !== "missing" && Date.now() - file.changedAt > LONGEST_WRITE_MS;
}

/** Stops waiting for the writer. What it has written meanwhile is kept. */
export function endLateWrite(place: Place & { keepUnjudged(bytes: Buffer): void }): void {
  const written = lateWrite(place);
  if (written) place.keepUnjudged(written.bytes);
  rmSync(pathOf(place), { force: true });
}
