import * as fs from "node:fs";
import { join } from "node:path";
import { ensureFolder, hiddenSibling, PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { DiskTarget, type Surroundings, type Swap } from "../fs/disk-target.ts";
import { unlessAbsent } from "../fs/files.ts";
import type { Layout } from "../fs/layout.ts";
import { type ManifestFile, readManifest, type ValidFile, validManifest } from "../fs/manifests.ts";
import { keepOverwritten } from "../fs/overwritten.ts";
import { nextRevision, storeRevision } from "../fs/revision-store.ts";
import { lastKnownGood, readRevision, type StoredRevision, wayBackFrom } from "../fs/revisions.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { fallbackManifest, progressOf } from "../manifest/fallback.ts";
import type { Live } from "../monitor/facts.ts";
import { allTrials, hasFailed, type Journal } from "../monitor/journal.ts";
import { type Fallback, isFallback, isSwapped, type Trial } from "../monitor/trial.ts";
import type { GuardRecord } from "./records.ts";

/** A manifest that people edit. It has no revision label, so the record and its contents say which revision it is. */
export class GuardedTarget extends DiskTarget {
  /** The live file as it was last judged. Anything else that a write displaces is an edit that nobody has seen. */
  #judged?: Buffer;

  constructor(
    layout: Layout,
    readonly record: GuardRecord,
    surroundings: Surroundings,
  ) {
    super(layout, join(layout.folders.manifests, record.file), surroundings);
  }

  protected classify(file: ManifestFile, { current }: Journal): Live {
    this.#judged = file.kind === "missing" ? undefined : file.bytes;
    if (file.kind === "missing") return { kind: "foreign", why: `${this.record.file} has been moved away` };
    const unread = { kind: "foreign", why: `${this.record.file} is not on trial` } as const;
    if (!current) return unread;
    const { changedAt } = file;
    const { revision, state } = current;
    if (file.kind === "invalid") {
      const left = state.kind === "stranded" && holds(this.layout.revisionManifest(revision), file.bytes);
      return left ? { kind: "invalid", revision, changedAt, problem: file.problem, missing: false } : unread;
    }
    const { pod, digest } = file;
    if (isFallback(state) && this.#isFallback(file, current, state)) {
      return { kind: "fallback", revision, changedAt, pod, to: state.to, cause: state.cause, ...progressOf(pod) };
    }
    const undone = isSwapped(state) || (isFallback(state) && state.verbatim);
    return digest === current.digest && !undone ? { kind: "trial", revision, changedAt, pod, digest } : unread;
  }

  #isFallback({ pod, digest, changedAt }: ValidFile, trial: Trial, { to, verbatim }: Fallback): boolean {
    if (progressOf(pod).rescueStage) return true;
    if (digest !== readRevision(this.layout, to)?.digest) return false;
    const marked = fallbackNote(pod)?.forRevision;
    if (marked === trial.revision) return true;
    // Without a mark, the same contents saved again are the user's own once more, and end the fallback.
    if (trial.state.kind === "returned" && changedAt > trial.changed + 1) return false;
    if (!verbatim) return !this.record.annotate;
    const seen = this.seen();
    return seen !== undefined && marked === fallbackNote(seen.pod)?.forRevision;
  }

  /** Most older revisions are rejected edits, so only one that was seen to work will do. */
  wayBackFrom(revision: number, journal: Journal): StoredRevision | undefined {
    const worked = allTrials(journal).filter(
      (trial) => trial.state.kind === "accepted" || (trial.adopted && trial.wasReady),
    );
    const [latest] = worked.filter((trial) => trial.revision < revision);
    // An edit that comes before the manifest that guard found has been accepted still has a way back.
    const cutShort = latest?.state.kind === "trying" && latest.revision > (lastKnownGood(this.layout) ?? -1);
    const adopted = cutShort ? readRevision(this.layout, latest.revision) : undefined;
    return (
      adopted ??
      wayBackFrom(
        this.layout,
        revision,
        (older) => !hasFailed(journal, older) && worked.some((trial) => trial.revision === older),
      )
    );
  }

  protected installation(): undefined {
    return undefined;
  }

  /** No UID is pinned, since that would hide later edits from the kubelet. */
  protected override renderFallback(older: StoredRevision, step: Swap): Buffer {
    return this.record.annotate ? fallbackManifest(older, step.revision, step.cause) : older.bytes;
  }

  /** Editors take no lock. A hard link made just before the rename catches a save that came after we last looked. */
  protected override writeLive(bytes: Buffer, mode: number): void {
    this.keepDisplacedEdit();
    writeAtomically(this.livePath, bytes, mode, () => unlessAbsent(() => fs.linkSync(this.livePath, this.#aside)));
    this.keepDisplacedEdit();
    this.#judged = bytes;
  }

  /** Also clears up after a kill between the link and the rename. */
  keepDisplacedEdit(): void {
    const displaced = readManifest(this.#aside);
    if (displaced.kind === "missing") return;
    if (!this.#judged?.equals(displaced.bytes)) {
      const path = keepOverwritten(this.layout, displaced.bytes);
      this.surroundings.warn(
        "displaced",
        `an edit of ${this.record.file} was saved as it was restored; it is in ${path}`,
      );
    }
    fs.rmSync(this.#aside);
  }

  /** The last sound live manifest that guard accounted for. */
  seen(): ValidFile | undefined {
    return validManifest(this.layout.seen);
  }

  markSeen(bytes: Buffer): void {
    ensureFolder(this.layout.own);
    writeAtomically(this.layout.seen, bytes, PRIVATE_FILE);
  }

  /** Stores an edit as the next revision. One that a kill left stored and unrecorded keeps its number. */
  storeEdit(bytes: Buffer, journal: Journal): number {
    const next = nextRevision(this.layout, journal);
    const unrecorded = allTrials(journal).every(({ revision }) => revision !== next - 1);
    if (unrecorded && holds(this.layout.revisionManifest(next - 1), bytes)) return next - 1;
    storeRevision(this.layout, next, bytes);
    return next;
  }

  get #aside(): string {
    return hiddenSibling(this.livePath, "aside");
  }
}

function holds(path: string, bytes: Buffer): boolean {
  const file = readManifest(path);
  return file.kind !== "missing" && file.bytes.equals(bytes);
}
