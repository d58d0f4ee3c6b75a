/** Guard is an installer whose input is an edit. All of this runs under the lock. */
import { PRIVATE_FILE, removeDurably, writeAtomically } from "../fs/atomic.ts";
import { type PresentFile, readManifest, type ValidFile } from "../fs/manifests.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { flagsOf } from "../manifest/command-line.ts";
import { withoutFallbackAnnotations } from "../manifest/fallback.ts";
import { parseManifest } from "../manifest/parse.ts";
import { allContainers, type Pod } from "../manifest/pod.ts";
import type { Journal } from "../policy/journal.ts";
import { pruneRevisions } from "../store/revision-store.ts";
import type { GuardedTarget } from "./guarded-target.ts";
import { endLateWrite } from "./late-write.ts";

const REVISIONS_KEPT = 20;

/** Stores the live file as the next revision, which the loop then finds and judges. */
export function storeEdit(
  target: GuardedTarget,
  file: PresentFile,
  journal: Journal,
): { revision: number; path: string } {
  target.keepDisplacedEdit();
  endLateWrite(target, journal);
  const revision = target.revisions.next(journal);
  const bytes = file.kind === "valid" ? withoutFallbackAnnotations(file.bytes) : file.bytes;
  const path = target.keepSomewhere(bytes, () => {
    target.revisions.add(revision, { ...file, ...parseManifest(bytes) } as PresentFile);
    return target.layout.revisionManifest(revision);
  });
  // An edit of a fallback is no fallback. To take the marks off any other file would restart a pod for nothing.
  const seen = target.seen();
  const isEdited = file.kind === "valid" && seen && !target.record.stoodAside && seen.digest !== file.digest;
  if (isEdited && fallbackNote(file.pod)) target.replaceLive(bytes);
  return { revision, path };
}

/** Notes the live file of a revision whose trial has been recorded. A change of comments needs no trial of its own. */
export function noteLiveFile(target: GuardedTarget, file: ValidFile, revision: number): void {
  const { layout } = target;
  target.markSeen(file);
  target.orWarn(`revision ${revision}`, () => {
    const bytes = withoutFallbackAnnotations(file.bytes);
    // A revision that only memory held is lost when guard restarts.
    if (!target.revision(revision)) target.revisions.add(revision, { ...file, ...parseManifest(bytes) } as PresentFile);
    const stored = readManifest(layout.revisionManifest(revision));
    const hasNewComments = stored.kind === "valid" && stored.digest === file.digest && !stored.bytes.equals(bytes);
    if (hasNewComments && !fallbackNote(file.pod)) writeAtomically(stored.path, bytes, PRIVATE_FILE);
    removeDurably(layout.retryMark);
  });
}

export function pruneOldEdits(target: GuardedTarget): void {
  target.orWarn("the list of pruned revisions", () => target.revisions.forget(pruneRevisions(target, REVISIONS_KEPT)));
}

/** kubeadm writes its manifests anew at each upgrade, without the flags that were added by hand. */
export function droppedFlags(before: Pod, after: Pod): string[] {
  const names = (pod: Pod): string[] => allContainers(pod).flatMap((container) => [...flagsOf(container).keys()]);
  const kept = names(after);
  return names(before).flatMap((name) => (kept.includes(name) ? [] : [`--${name}`]));
}
