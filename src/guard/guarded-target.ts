import * as fs from "node:fs";
import { basename, join } from "node:path";
import { ensureFolder, flush, hiddenSibling, PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { unlessAbsent } from "../fs/files.ts";
import { type ManifestFile, readManifest, type ValidFile, validManifest } from "../fs/manifests.ts";
import { fallbackManifest, nudged, progressOf, withoutFallbackAnnotations } from "../manifest/fallback.ts";
import type { FileEvidence } from "../policy/changed-files.ts";
import { type Disk, wantedRevision } from "../policy/disk.ts";
import type { Facts, Step, Wanted } from "../policy/facts.ts";
import type { TargetRecord } from "../policy/record.ts";
import { DiskTarget, type Swap, type TargetOptions } from "../store/disk-target.ts";
import { EditRevisions } from "../store/edit-revisions.ts";
import type { Layout } from "../store/layout.ts";
import { keepOverwritten } from "../store/overwritten.ts";
import { readHostFile } from "../store/read-settings.ts";
import { writeRecordOrSpare } from "../store/record-file.ts";
import type { StoredRevision } from "../store/revisions.ts";
import { messageOf } from "../text.ts";
import { classifySave } from "./classify.ts";
import { isTakenOver } from "./discovery.ts";
import { keepOpenInode } from "./late-write.ts";
import { PodFiles } from "./pod-files.ts";
import type { GuardRecord } from "./records.ts";
import { recordLinkSource, replacedLink } from "./replaced-link.ts";
import { forgetRestart, keepForRestart, keptForRestart } from "./restart.ts";

/** A manifest that people edit. They take no lock, so whatever a write displaces is kept. */
export class GuardedTarget extends DiskTarget<EditRevisions> {
  readonly owner = "guard";
  readonly files: PodFiles;
  /** The live file as it was last judged. Anything else that a write displaces is an edit that nobody has seen. */
  #judged?: Buffer;
  #seen?: ValidFile;

  constructor(
    layout: Layout,
    readonly guarded: GuardRecord,
    options: TargetOptions,
  ) {
    super(layout, join(layout.folders.manifests, guarded.file), new EditRevisions(layout), options);
    this.files = new PodFiles(layout, guarded, this.store.revisions, options.host);
  }

  protected classify(file: ManifestFile, record: TargetRecord): Disk["live"] {
    this.#judged = file.kind === "missing" ? undefined : file.bytes;
    return classifySave(file, { record, store: this.store, guarded: this.guarded, seen: () => this.seen() });
  }

  /** Most older revisions are rejected edits, so only one that was seen to work will do. */
  fallbackTargetOf(revision: number, record: TargetRecord): StoredRevision | undefined {
    return this.lastGoodBefore(revision, record);
  }

  /** Trouble with the pod's files must not block a verdict on its manifest. */
  fileEvidence({ live, pods, monotonic, fallbackTarget, record, rollback }: Facts): FileEvidence | undefined {
    const revision = wantedRevision(live);
    const good = rollback?.to ?? (record.good === revision ? revision : fallbackTarget?.number) ?? revision;
    const pod = live.kind === "invalid" ? this.seen()?.pod : live.pod;
    try {
      return pod && this.files.evidence(pod, revision, good, { pods, monotonic });
    } catch (error) {
      this.options.warn("files", `cannot compare the pod's files: ${messageOf(error)}`);
      return undefined;
    }
  }

  override apply(step: Step): void {
    if (step.kind === "put-back") {
      this.#putBack(step.wanted);
    } else if (step.kind === "remove") {
      this.#remove();
    } else if (step.kind === "begin-restart") {
      this.#beginRestart();
    } else if (step.kind === "restore-files") {
      const problems = this.files.restore(validManifest(this.livePath)?.pod, step);
      this.options.warn("restore", problems.join("; ") || undefined);
    } else if (step.kind === "mark-good") {
      this.orWarn("last-known-good", () => super.apply(step));
    } else {
      super.apply(step);
    }
  }

  #beginRestart(): void {
    const live = validManifest(this.livePath);
    if (!live) return;
    const nudging = nudged({ ...live, bytes: withoutFallbackAnnotations(live.bytes) }, 1);
    keepForRestart(this.livePath);
    // A link that is ours already leads to the one copy, which must outlast the restart.
    if (replacedLink(this)) this.writeLive(nudging, live.mode);
    else this.replaceLive(nudging);
  }

  /** Brings back the file that a restart has set aside, unless it is no longer what is wanted. */
  protected override makeLive(wanted: Wanted): void {
    const isPassing = wanted.kind === "write" && wanted.nudges !== undefined;
    const kept = isPassing ? undefined : keptForRestart(this.livePath);
    if (kept && withoutFallbackAnnotations(kept.bytes).equals(this.render(wanted))) {
      this.#displaceLive(kept.bytes, (linkAside) => {
        linkAside();
        fs.renameSync(kept.path, this.livePath);
        flush(this.layout.folders.manifests);
      });
    } else {
      super.makeLive(wanted);
      if (!isPassing) forgetRestart(this.livePath);
    }
  }

  /** One rename. What it takes away is kept, unless a stored copy has the very same bytes. */
  #remove(): void {
    this.keepDisplacedEdit();
    fs.renameSync(this.livePath, this.#aside);
    flush(this.layout.folders.manifests);
    this.#judged = undefined;
    this.keepDisplacedEdit();
  }

  /** Byte for byte where that is known, so that the pod need not restart. */
  #putBack(wanted: Wanted): void {
    const { record } = this.store.load();
    const seen = this.seen();
    const stored = this.manifestFor(wanted);
    // While a fallback is under way, the last manifest to be noted may be the one that failed.
    const isSeen =
      seen?.digest === stored.digest && (wanted.kind === "write" || record.current?.state.phase === "FellBack");
    keepOpenInode(this);
    this.replaceLive(isSeen ? seen.bytes : this.render(wanted), stored.mode);
  }

  /** A comment that was saved while the manifest had its nudge stays. */
  protected override render(wanted: Wanted): Buffer {
    const live = validManifest(this.livePath);
    const stored = this.manifestFor(wanted);
    const isNudged = wanted.kind === "write" && live?.digest === stored.digest && progressOf(live.pod).nudges > 0;
    const isEdited = isNudged && !nudged(live, 1).equals(nudged(stored, 1));
    return isEdited ? nudged(live, 0) : super.render(wanted);
  }

  /** No UID is pinned, since that would hide later edits from the kubelet. */
  protected override renderFallback(older: StoredRevision, { revision, cause }: Swap): Buffer {
    return this.guarded.annotate ? fallbackManifest(older, revision, cause) : older.bytes;
  }

  override replaceLive(bytes: Buffer, modeIfMissing?: number): void {
    this.orWarn("the source of the manifest's symlink", () => recordLinkSource(this));
    super.replaceLive(bytes, modeIfMissing);
  }

  override writeLive(bytes: Buffer, mode: number): void {
    this.#displaceLive(bytes, (linkAside) => writeAtomically(this.livePath, bytes, mode, linkAside));
  }

  /** A hard link made just before the rename catches a save that came after we last looked. */
  #displaceLive(bytes: Buffer, replace: (linkAside: () => void) => void): void {
    this.keepDisplacedEdit();
    replace(() => unlessAbsent(() => fs.linkSync(this.livePath, this.#aside)));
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
    const newest = this.newestManifest();
    const known = [this.#judged, this.seen()?.bytes, newest.kind === "missing" ? undefined : newest.bytes];
    if (!known.some((bytes) => bytes?.equals(displaced.bytes))) this.keepUnjudged(displaced.bytes);
    fs.rmSync(this.#aside);
  }

  readHostFile(path: string): Buffer | undefined {
    return readHostFile(path, this.layout, this.options.host);
  }

  newestManifest(): ManifestFile {
    return this.store.revisions.read(this.store.revisions.newest());
  }

  /** Where a revision's manifest is now, which is in the spare folder while the resource folder fails. */
  pathOf(revision: number): string {
    return join(this.store.revisions.folderOf(revision), basename(this.layout.installedManifest));
  }

  /** What a person wrote is never lost. Where the resource folder cannot keep it, it stays beside the manifest. */
  keepUnjudged(bytes: Buffer): void {
    let path = hiddenSibling(this.livePath, `edit-${Date.now()}`);
    try {
      path = keepOverwritten(this.layout, bytes);
    } catch {
      writeAtomically(path, bytes, PRIVATE_FILE);
    }
    this.warn("displaced", `an edit of ${this.guarded.file} was saved as it was restored; it is in ${path}`);
  }

  /** The last valid live manifest that guard accounted for, with its comments and annotations. */
  seen(): ValidFile | undefined {
    return this.#seen ?? validManifest(this.layout.seen);
  }

  markSeen(file: ValidFile): void {
    this.#seen = file;
    this.orWarn("a copy of the live manifest", () => this.#writeSeen(file));
  }

  saveGuardRecord(changes: Partial<GuardRecord> = {}): void {
    Object.assign(this.guarded, changes);
    // The installer removed the record on purpose, and guard lets the target go only at its next scan.
    if (isTakenOver(this.layout)) return;
    const { guardRecord, spareGuardRecord } = this.layout;
    this.orWarn(guardRecord, () => writeRecordOrSpare(guardRecord, spareGuardRecord, this.guarded));
  }

  warn(topic: string, problem: string | undefined): void {
    this.options.warn(topic, problem);
  }

  /** Trouble with the resource folder must not block a fallback. */
  orWarn(what: string, write: () => void): void {
    try {
      write();
      this.warn(what, undefined);
    } catch (error) {
      this.warn(what, `cannot store ${what} (${messageOf(error)}); going on from memory`);
    }
  }

  protected override isBehind(): boolean {
    return super.isBehind() || !this.#isGuardRecordStored();
  }

  #isGuardRecordStored(): boolean {
    return fs.existsSync(this.layout.guardRecord) && !fs.existsSync(this.layout.spareGuardRecord);
  }

  protected override writeBack(): void {
    if (!this.#isGuardRecordStored()) this.saveGuardRecord();
    if (this.#seen) this.markSeen(this.#seen);
    this.orWarn("revisions", () => super.writeBack());
  }

  #writeSeen({ bytes }: ValidFile): void {
    ensureFolder(this.layout.own);
    writeAtomically(this.layout.seen, bytes, PRIVATE_FILE);
  }

  get #aside(): string {
    return hiddenSibling(this.livePath, "aside");
  }
}
