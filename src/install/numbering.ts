import { basename } from "node:path";
import type { ManifestFile } from "../fs/manifests.ts";
import { haveSameContents, readTree } from "../fs/tree.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import type { Manifest } from "../manifest/parse.ts";
import { revisionLabel } from "../manifest/pod.ts";
import type { Layout } from "../store/layout.ts";
import { readRevision, revisionNumbers } from "../store/revisions.ts";
import type { Store } from "../store/store.ts";
import { renderPod, withRevisionLabel } from "./render.ts";
import type { InstallRequest } from "./request.ts";

export interface Numbering {
  revision: number;
  /** The first number above all that have been used. */
  nextFree: number;
  /** A manifest from before the first install, which is that install's fallback target. */
  preexisting?: { revision: number; bytes: Buffer };
}

/** The number of the revision to install, and of the manifest that it replaces where that has none. */
export function numberingOf(request: InstallRequest, replaces: ManifestFile, store: Store): Numbering {
  const { layout, source, revision: given } = request;
  const next = store.nextRevision();
  const preexisting = preexistingRevision(layout, replaces, given, next);
  if (given !== undefined) return { revision: given, nextFree: next, preexisting };
  const label = replaces.kind === "valid" ? (revisionLabel(replaces.pod) ?? 0) : 0;
  const following = Math.max(next, label + 1, (preexisting?.revision ?? 0) + 1);
  // An install that was killed has left its revision stored and never live, and this one finishes it.
  const left = following - 1;
  const unused = left > Math.max(label, store.load().record.lastRevision) && !preexisting;
  const revision = unused && isStoredAs(request, left, renderPod(source, left)) ? left : following;
  return { revision, nextFree: next, preexisting };
}

export function isStoredAs({ layout, files }: InstallRequest, revision: number, manifest: Manifest): boolean {
  if (readRevision(layout, revision)?.digest !== manifest.digest) return false;
  if (files === undefined) return true;
  const stored = readTree(layout.revisionFolder(revision)).filter(
    ({ path }) => path !== basename(layout.installedManifest),
  );
  return haveSameContents(files, stored);
}

function preexistingRevision(
  layout: Layout,
  live: ManifestFile,
  given: number | undefined,
  next: number,
): Numbering["preexisting"] {
  if (live.kind === "missing" || live.bytes.length === 0) return undefined;
  const stored = revisionNumbers(layout);
  const label = live.kind === "valid" ? revisionLabel(live.pod) : undefined;
  const isUnstored = label === undefined ? stored.length === 0 : !stored.includes(label);
  if (!isUnstored || (live.kind === "valid" && fallbackNote(live.pod) && stored.length > 0)) return undefined;
  const below = given === undefined ? next : given - 1;
  const revision = label !== undefined && label < (given ?? Number.POSITIVE_INFINITY) ? label : below;
  if (revision < 0) throw new Error("the manifest that is there needs a revision below this one: start at 1");
  if (stored.includes(revision)) return undefined;
  return { revision, bytes: label === undefined ? live.bytes : withRevisionLabel(live.bytes, revision) };
}
