/** The one way in which `apply`, `edit` and `retry` make a manifest live. The ordinary loop does the rest. */
import { dataFolders } from "../components/data.ts";
import { PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { type ManifestFile, readManifest } from "../fs/manifests.ts";
import { pruneOldEdits, storeEdit, storeNextRevision } from "../guard/edits.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { whyPaused } from "../guard/pause.ts";
import { nudged, progressOf, withoutFallbackAnnotations } from "../manifest/fallback.ts";
import type { InvalidManifest, Manifest } from "../manifest/parse.ts";
import { riskOfRequest, riskOfUnseenEdit } from "../policy/data-risk.ts";
import { type Disk, liveTrial } from "../policy/disk.ts";
import type { Approval } from "../policy/states.ts";
import { forgive } from "../policy/transitions.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { EditRevisions } from "../store/edit-revisions.ts";
import type { Layout } from "../store/layout.ts";
import { Store } from "../store/store.ts";

type Save = Manifest | InvalidManifest | { kind: "missing" };

export interface Request {
  layout: Layout;
  /** The file as it was when the change was made from it. */
  live: ManifestFile;
  next: Manifest;
  /** Whether to have the loop hurry the kubelet, which needs the runtime to show when the previous pod has gone. */
  hurry: boolean;
  approval?: Approval;
  noSurge?: string;
}

/** Tells a change's own trial from any other. */
export interface Change {
  digest: string;
  /** The last trial before it. */
  after: number;
}

/** Stores the manifest as a revision and writes it. Call it under the lock. A pod that is new has no target yet. */
export function submit(target: GuardedTarget | undefined, request: Request): Change {
  const { layout, live, next, hurry, approval, noSurge } = request;
  if (!isSameSave(readManifest(live.path), live)) {
    throw new Error(`${live.path} has changed meanwhile, and was not overwritten`);
  }
  const mode = live.kind === "missing" ? PRIVATE_FILE : live.mode;
  const store = target?.store ?? new Store(layout, new EditRevisions(layout));
  // Before the write, or a kill would leave a pod that passes for one that guard found in place.
  if (live.kind === "missing" && !whyPaused(layout)) store.save({ ...store.load().record, added: next.digest });
  // Likewise, or the change would be accepted with nobody's approval.
  const requested = approval || noSurge ? { digest: next.digest, approval, noSurge } : undefined;
  if (requested || store.load().record.requested) store.save({ ...store.load().record, requested });
  if (!target) {
    writeAtomically(live.path, next.bytes, mode);
    return { digest: next.digest, after: store.load().record.lastTrial };
  }
  const disk = withEditStored(target);
  const change = changeOf(disk, next);
  // A change of comments is no revision.
  if (change.after === disk.record.lastTrial) {
    storeNextRevision(target, { ...live, ...next, mode });
    const forgiven = forgive(disk.record, next.digest);
    if (forgiven !== disk.record) target.save(forgiven);
  }
  target.writeLive(hurry ? nudged(next, 1) : next.bytes, mode);
  pruneOldEdits(target);
  return change;
}

/** A manifest that is live already has had its trial, or is having it. */
export function changeOf(disk: Disk, { digest }: Manifest): Change {
  const trial = liveTrial(disk);
  const isLive = trial && disk.live.kind === "revision" && disk.live.digest === digest && !disk.record.unusable;
  return { digest, after: isLive ? trial.id - 1 : disk.record.lastTrial };
}

/** For a command that ends before the loop has given the manifest its own bytes back. */
export function removeNudge(path: string, next: Manifest): void {
  const file = readManifest(path);
  if (file.kind !== "valid") return;
  const { nudges } = progressOf(file.pod);
  if (nudges > 0 && nudged(file, 1).equals(nudged(next, 1))) writeAtomically(path, next.bytes, file.mode);
}

/** Why this manifest could not read what may have been stored. `revision` is its number, if it has been live before. */
export function riskOfMakingLive(target: GuardedTarget, { pod }: Manifest, revision?: number): string | undefined {
  const disk = target.read(target.store.load().record.good ?? 0);
  const others = disk.revisions.map((each) => each.pod);
  // Of two images of a program that we do not know, only their order tells which is the newer.
  const since = dataFolders(pod, others[0]) ? revision : undefined;
  const risk = riskOfRequest(target.dataSettingsOf(pod, others), disk, since);
  return revision === undefined ? risk : (risk ?? riskOfUnseenEdit(disk.record, pod));
}

/** A save that guard has not seen is kept, like every other that is replaced. */
export function withEditStored(target: DiskTarget): Disk {
  const disk = target.read();
  const file = readManifest(target.livePath);
  if (disk.live.kind !== "foreign" || !(target instanceof GuardedTarget) || file.kind === "missing") return disk;
  storeEdit(target, file);
  return target.read();
}

/** Guard's own annotations come and go, and are nobody's work. */
export function isSameSave(a: Save, b: Save): boolean {
  if (a.kind === "missing" || b.kind === "missing") return a.kind === b.kind;
  if (a.kind === "invalid" || b.kind === "invalid") return a.bytes.equals(b.bytes);
  return withoutFallbackAnnotations(a.bytes).equals(withoutFallbackAnnotations(b.bytes));
}
