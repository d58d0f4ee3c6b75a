import * as fs from "node:fs";
import { join } from "node:path";
import { ensureFolder, hiddenSibling, PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { unlessAbsent } from "../fs/files.ts";
import { type ManifestFile, type PresentFile, readManifest, type ValidFile, validManifest } from "../fs/manifests.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { fallbackManifest, progressOf } from "../manifest/fallback.ts";
import type { FileEvidence } from "../policy/changed-files.ts";
import type { Disk, Facts, LiveFallback, Step } from "../policy/facts.ts";
import { allTrials, type Journal, triedManifests, workedBefore, workedSince } from "../policy/journal.ts";
import { type Arrival, fallbackOf, isSwapped, liveRevision } from "../policy/states.ts";
import { DiskTarget, factsOf, type Swap, type TargetOptions } from "../store/disk-target.ts";
import type { Layout } from "../store/layout.ts";
import { keepOverwritten } from "../store/overwritten.ts";
import { writeRecordOrSpare } from "../store/record-file.ts";
import { RevisionCache } from "../store/revision-cache.ts";
import { revisionNumbers, type StoredRevision } from "../store/revisions.ts";
import { messageOf } from "../text.ts";
import { keepOpenInode } from "./late-write.ts";
import { PodFiles } from "./pod-files.ts";
import { type GuardRecord, isRetryAllowed } from "./records.ts";

/** A manifest that people edit. It has no revision label, so the record and its contents say which revision it is. */
export class GuardedTarget extends DiskTarget {
  readonly revisions: RevisionCache;
  readonly files: PodFiles;
  /** The live file as it was last judged. Anything else that a write displaces is an edit that nobody has seen. */
  #judged?: Buffer;
  #seen?: ValidFile;

  constructor(
    layout: Layout,
    readonly record: GuardRecord,
    options: TargetOptions,
  ) {
    super(layout, join(layout.folders.manifests, record.file), options);
    this.revisions = new RevisionCache(layout);
    this.files = new PodFiles(layout, record, options.host);
  }

  protected classify(file: ManifestFile, journal: Journal): Disk["live"] {
    const name = this.record.file;
    this.#judged = file.kind === "missing" ? undefined : file.bytes;
    if (file.kind === "missing") return { kind: "foreign", why: `${name} has been moved away` };
    if (file.kind === "invalid" && file.tooLarge)
      return { kind: "foreign", why: `${name} is left alone: ${file.problem}` };
    const fallback = file.kind === "valid" ? this.#asFallback(file, journal) : undefined;
    if (fallback) return fallback;
    const revision = this.#revisionOf(file, journal);
    if (revision === undefined) return { kind: "foreign", why: `${name} is not on trial` };
    if (file.kind === "valid") {
      return { kind: "revision", revision, ...factsOf(file), arrival: this.#arrivalOf(file, revision, journal) };
    }
    return {
      kind: "invalid",
      revision,
      changedAt: file.changedAt,
      problem: `${name}: ${file.problem}`,
      missing: false,
      arrival: this.record.stoodAside ? "found" : undefined,
    };
  }

  #asFallback(file: ValidFile, journal: Journal): LiveFallback | undefined {
    const { current } = journal;
    const note = fallbackNote(file.pod);
    const common = { kind: "fallback", ...factsOf(file), ...progressOf(file.pod) } as const;
    if (allTrials(journal).length === 0) {
      // The disk outranks the record: with the record lost, a file that is marked as a fallback is one.
      const good = this.revision(this.lastKnownGood());
      return note && good?.digest === file.digest
        ? { ...common, revision: note.forRevision, to: good.number, cause: note.cause }
        : undefined;
    }
    const fallback = fallbackOf(current?.state);
    if (!current || !fallback || this.#untried(file, journal) !== undefined) return undefined;
    // Where only files go back, the manifest is the same before and after its swap.
    const isRewritten = isSwapped(current.state) || file.changedAt !== journal.baseline?.writtenAt;
    // Without a mark, the same contents saved again are the user's own once more, and end the fallback.
    const isSavedAgain = current.state.phase === "FellBack" && file.changedAt > current.changed + 1;
    const isOurs =
      note?.forRevision === current.revision ||
      ((fallback.exact || !this.record.annotate) && isRewritten && !isSavedAgain);
    const isTarget = file.digest === (fallback.digest ?? this.revision(fallback.to)?.digest);
    const { to, cause } = fallback;
    return common.rescueStage || (isTarget && isOurs)
      ? { ...common, revision: current.revision, to, cause }
      : undefined;
  }

  #revisionOf(file: PresentFile, journal: Journal): number | undefined {
    const { current } = journal;
    // Where guard could not store an edit that does not parse, another process has only its time to go by.
    const isUnstored = current && !current.digest && file.kind === "invalid" && file.changedAt <= current.began;
    const isCurrent =
      current && !isSwapped(current.state) && (isUnstored || this.#holds(file, current.revision, current.digest));
    return this.#untried(file, journal) ?? (isCurrent ? current.revision : undefined);
  }

  /** A revision of this manifest that has been stored, and has had no trial yet. */
  #untried(file: PresentFile, journal: Journal): number | undefined {
    const newest = this.revisions.newest();
    const isUntried = allTrials(journal).every(({ revision }) => revision < newest);
    return isUntried && this.#holds(file, newest) ? newest : undefined;
  }

  #holds(file: PresentFile, revision: number, digest?: string): boolean {
    if (file.kind === "valid") return file.digest === (digest ?? this.revision(revision)?.digest);
    const stored = this.revisions.read(revision);
    return stored.kind === "invalid" && stored.bytes.equals(file.bytes);
  }

  #arrivalOf({ digest }: ValidFile, revision: number, journal: Journal): Arrival {
    if (journal.current?.revision === revision) return journal.current.arrival;
    const before = this.beforeEdit(revision, journal);
    if (!before || (this.record.stoodAside && before.digest !== digest)) return "found";
    return isRetryAllowed(this.layout, digest) ? "retried" : "edited";
  }

  /** Most older revisions are rejected edits, so only one that was seen to work will do. */
  fallbackTargetOf(revision: number, journal: Journal): StoredRevision | undefined {
    const good = this.lastKnownGood();
    const candidates = [
      ...workedSince(good, revision, journal),
      ...(good === revision ? [] : [good]),
      ...workedBefore(revision, journal),
    ];
    return this.revision(candidates.find((number) => this.revision(number)));
  }

  protected override beforeEdit(revision: number, journal: Journal): StoredRevision | undefined {
    const trial = triedManifests(journal).find((each) => each.revision !== revision);
    if (trial) return this.revision(liveRevision(trial));
    const digest = this.seen()?.digest;
    const isSeen = (number: number): boolean => number !== revision && this.revision(number)?.digest === digest;
    return this.revision(digest === undefined ? this.lastKnownGood() : revisionNumbers(this.layout).find(isSeen));
  }

  override revision(number: number | undefined): StoredRevision | undefined {
    const file = number === undefined ? undefined : this.revisions.read(number);
    return number !== undefined && file?.kind === "valid" ? { ...file, number } : undefined;
  }

  protected override lastKnownGood(): number | undefined {
    return this.revisions.lastKnownGood();
  }

  protected override markGood(revision: number): void {
    this.orWarn("last-known-good", () => this.revisions.markGood(revision));
  }

  /** Trouble with the pod's files must not block a verdict on its manifest. */
  fileEvidence({ live, pods, fallbackTarget, lastKnownGood, rollback }: Facts): FileEvidence | undefined {
    const revision = live.kind === "fallback" ? live.to : live.revision;
    const good = rollback?.to.number ?? (lastKnownGood === revision ? revision : fallbackTarget?.number) ?? revision;
    const pod = live.kind === "invalid" ? this.seen()?.pod : live.pod;
    try {
      return pod && this.files.evidence(pod, revision, good, pods);
    } catch (error) {
      this.options.warn("files", `cannot compare the pod's files: ${messageOf(error)}`);
      return undefined;
    }
  }

  override apply(step: Step): void {
    if (step.kind === "restore-files") {
      const problems = this.files.restore(validManifest(this.livePath)?.pod, step.revision, step.to);
      this.options.warn("restore", problems.join("; ") || undefined);
    }
    if (step.kind === "swap" && step.exact) keepOpenInode(this);
    super.apply(step);
  }

  /** No UID is pinned, since that would hide later edits from the kubelet. */
  protected override renderFallback(older: StoredRevision, step: Swap): Buffer {
    if (step.kind === "swap" && step.exact) {
      const seen = this.seen();
      return seen?.digest === older.digest ? seen.bytes : older.bytes;
    }
    return this.record.annotate ? fallbackManifest(older, step.revision, step.cause) : older.bytes;
  }

  /** Editors take no lock. A hard link made just before the rename catches a save that came after we last looked. */
  protected override writeLive(bytes: Buffer, mode: number): void {
    this.keepDisplacedEdit();
    writeAtomically(this.livePath, bytes, mode, () => unlessAbsent(() => fs.linkSync(this.livePath, this.#aside)));
    this.keepDisplacedEdit();
    this.#judged = bytes;
  }

  /** A kill has come between the link and its removal. */
  get hasDisplacedFile(): boolean {
    return fs.existsSync(this.#aside);
  }

  keepDisplacedEdit(): void {
    const displaced = readManifest(this.#aside);
    if (displaced.kind === "missing") return;
    const newest = this.revisions.read(this.revisions.newest());
    const known = [this.#judged, this.seen()?.bytes, newest.kind === "missing" ? undefined : newest.bytes];
    if (!known.some((bytes) => bytes?.equals(displaced.bytes))) this.keepUnjudged(displaced.bytes);
    fs.rmSync(this.#aside);
  }

  keepUnjudged(bytes: Buffer): void {
    const path = this.keepSomewhere(bytes, () => keepOverwritten(this.layout, bytes));
    this.options.warn("displaced", `an edit of ${this.record.file} was saved as it was restored; it is in ${path}`);
  }

  /** What a person wrote is never lost. Where `store` cannot keep it, it stays beside the manifest. Gives its path. */
  keepSomewhere(bytes: Buffer, store: () => string): string {
    try {
      return store();
    } catch (error) {
      const path = hiddenSibling(this.livePath, `edit-${Date.now()}`);
      writeAtomically(path, bytes, PRIVATE_FILE);
      this.options.warn(
        "store",
        `cannot store the edit of ${this.record.file} (${messageOf(error)}); it is in ${path}`,
      );
      return path;
    }
  }

  /** The last valid live manifest that guard accounted for, with its comments and annotations. */
  seen(): ValidFile | undefined {
    return this.#seen ?? validManifest(this.layout.seen);
  }

  markSeen(file: ValidFile): void {
    this.#seen = file;
    this.orWarn("a copy of the live manifest", () => this.#writeSeen(file));
  }

  saveRecord(changes: Partial<GuardRecord> = {}): void {
    Object.assign(this.record, changes);
    const { guardRecord, spareGuardRecord } = this.layout;
    this.orWarn(guardRecord, () => writeRecordOrSpare(guardRecord, spareGuardRecord, this.record));
  }

  /** Trouble with the resource folder must not block a fallback. */
  orWarn(what: string, write: () => void): void {
    try {
      write();
      this.options.warn(what, undefined);
    } catch (error) {
      this.options.warn(what, `cannot store ${what} (${messageOf(error)}); going on from memory`);
    }
  }

  protected override isBehind(): boolean {
    return super.isBehind() || this.revisions.isBehind || !this.#isRecordStored();
  }

  #isRecordStored(): boolean {
    return fs.existsSync(this.layout.guardRecord) && !fs.existsSync(this.layout.spareGuardRecord);
  }

  protected override writeBack(): void {
    this.orWarn("revisions", () => this.revisions.writeBack());
    if (!this.#isRecordStored()) this.saveRecord();
    if (this.#seen) this.markSeen(this.#seen);
    super.writeBack();
  }

  #writeSeen({ bytes }: ValidFile): void {
    ensureFolder(this.layout.own);
    writeAtomically(this.layout.seen, bytes, PRIVATE_FILE);
  }

  get #aside(): string {
    return hiddenSibling(this.livePath, "aside");
  }
}
