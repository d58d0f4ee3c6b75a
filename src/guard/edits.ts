/** Guard is an installer whose input is an edit. All of this runs under the lock. */
import { existsSync } from "node:fs";
import { PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { type PresentFile, readManifest, type ValidFile } from "../fs/manifests.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { progressOf, withoutFallbackAnnotations } from "../manifest/fallback.ts";
import { parseManifest } from "../manifest/parse.ts";
import { pruneRevisions } from "../store/prune.ts";
import { messageOf } from "../text.ts";
import type { GuardedTarget } from "./guarded-target.ts";
import { endLateWrite } from "./late-write.ts";
import { forgetRestart, keptForRestart } from "./restart.ts";

const REVISIONS_KEPT = 20;

interface StoredEdit {
  revision: number;
  path: string;
}

/** Stores the live file as the next revision, which the loop then finds and judges. */
export function storeEdit(target: GuardedTarget, file: PresentFile): StoredEdit {
  const bytes = file.kind === "valid" ? withoutFallbackAnnotations(file.bytes) : file.bytes;
  const stored = storeNextRevision(target, { ...file, ...parseManifest(bytes) } as PresentFile);
  // An edit of a fallback is no fallback. To take the marks off any other file would restart a pod for nothing.
  const seen = target.seen();
  const isEdited = file.kind === "valid" && seen && !target.guarded.stoodAside && seen.digest !== file.digest;
  if (isEdited && fallbackNote(file.pod)) target.replaceLive(bytes);
  return stored;
}

/** Throws if no folder can keep it, since what a person wrote must not be replaced before it is safe. */
export function storeNextRevision(target: GuardedTarget, file: PresentFile): StoredEdit {
  const { store } = target;
  target.keepDisplacedEdit();
  endLateWrite(target);
  const isSameManifest = file.kind === "valid" && file.digest === keptForRestart(target.livePath)?.digest;
  if (!isSameManifest) forgetRestart(target.livePath);
  const revision = store.nextRevision();
  try {
    store.revisions.add(revision, file);
  } catch (error) {
    const path = target.pathOf(revision);
    if (!existsSync(path)) {
      store.revisions.forget([revision]);
      throw error;
    }
    target.warn("store", `cannot store the edit of ${target.guarded.file} (${messageOf(error)}); it is in ${path}`);
  }
  return { revision, path: target.pathOf(revision) };
}

/** Notes the live file of a revision whose trial has been recorded. A change of comments needs no trial of its own. */
export function noteLiveFile(target: GuardedTarget, file: ValidFile, revision: number): void {
  const { store } = target;
  target.markSeen(file);
  target.orWarn(`revision ${revision}`, () => {
    const bytes = withoutFallbackAnnotations(file.bytes);
    if (!store.revision(revision)) store.revisions.add(revision, { ...file, ...parseManifest(bytes) } as PresentFile);
    const stored = readManifest(target.pathOf(revision));
    const hasNewComments = stored.kind === "valid" && stored.digest === file.digest && !stored.bytes.equals(bytes);
    const isPersonsOwn = !fallbackNote(file.pod) && progressOf(file.pod).nudges === 0;
    if (hasNewComments && isPersonsOwn) writeAtomically(stored.path, bytes, PRIVATE_FILE);
  });
}

export function pruneOldEdits(target: GuardedTarget): void {
  target.orWarn("the list of pruned revisions", () =>
    target.store.revisions.forget(pruneRevisions(target, REVISIONS_KEPT)),
  );
}
