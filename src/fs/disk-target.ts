import { randomUUID } from "node:crypto";
import { type Stats, statSync } from "node:fs";
import { fallbackManifest, nudged, rescueManifest } from "../manifest/fallback.ts";
import type { Pod } from "../manifest/pod.ts";
import type { Disk, Live, Step } from "../monitor/facts.ts";
import type { Journal } from "../monitor/journal.ts";
import type { Target } from "../monitor/ports.ts";
import { ensureFolder, hiddenSibling, linkAtomically, PRIVATE_FILE, writeAtomically } from "./atomic.ts";
import { stampOf } from "./files.ts";
import { keepLogs, type LogExcerpts } from "./kept-logs.ts";
import type { Layout } from "./layout.ts";
import { acquire } from "./lock.ts";
import { type ManifestFile, readManifest, shadowOf } from "./manifests.ts";
import { lastKnownGood, markGood, readRevision, type StoredRevision } from "./revisions.ts";
import { StateFile } from "./state-file.ts";

const LOCK_WAIT_SECONDS = 0.2;

export interface Surroundings {
  /** Hears of a standing trouble that stops nothing, and of its end. */
  warn(topic: string, problem: string | undefined): void;
  logExcerpts?(pod: Pod, uid: string): LogExcerpts;
}

export type Swap = Extract<Step, { kind: "swap" | "rescue" }>;

/** The files of one static pod. A subclass says which revision the live manifest is, and how a fallback is marked. */
export abstract class DiskTarget implements Target {
  protected readonly state: StateFile;

  constructor(
    readonly layout: Layout,
    readonly livePath: string,
    protected readonly surroundings: Surroundings,
  ) {
    this.state = new StateFile(layout.state, (problem) => surroundings.warn("state file", problem));
  }

  protected abstract classify(file: ManifestFile, journal: Journal): Live;
  abstract wayBackFrom(revision: number, journal: Journal): StoredRevision | undefined;
  /** The monitor's own manifest, where an installer has written one for this revision. */
  protected abstract installation(): Stats | undefined;

  read(): Disk {
    const { layout } = this;
    const { journal, stamp } = this.state.load();
    const file = readManifest(this.livePath);
    const live = this.classify(file, journal);
    const installed = this.installation();
    const installation = stampOf(installed);
    const folderChangedAt = statSync(layout.folders.manifests).mtimeMs;
    const always = { journal, live, installation, folderChangedAt, lastKnownGood: lastKnownGood(layout) };
    const disk = { ...always, installedAt: installed?.mtimeMs, stamp: `${file.stamp} ${stamp} ${installation}` };
    if (live.kind === "foreign") return disk;

    const { current } = journal;
    const recorded = current?.revision === live.revision ? current.state : undefined;
    const intended = recorded?.kind === "swapping" ? recorded.to : undefined;
    const chosen = readRevision(layout, live.kind === "fallback" ? live.to : intended);
    return {
      ...disk,
      wayBack: chosen ?? this.wayBackFrom(live.revision, journal),
      judged: readRevision(layout, live.revision)?.pod,
      shadow: file.kind === "valid" ? shadowOf(this.livePath, file.pod) : undefined,
    };
  }

  async exclusively(write: () => void): Promise<boolean> {
    const release = await acquire(this.layout.lock, LOCK_WAIT_SECONDS);
    if (!release) return false;
    try {
      write();
      return true;
    } finally {
      release();
    }
  }

  save(journal: Journal): void {
    this.state.save(journal);
  }

  remember(journal: Journal): void {
    this.state.remember(journal);
  }

  /** Writes a journal that only memory holds, once the lock or the disk allows. */
  async catchUp(): Promise<void> {
    if (this.state.isBehind) await this.exclusively(() => this.save(this.state.load().journal));
  }

  apply(step: Step): void {
    if (step.kind === "mark-good") {
      markGood(this.layout, step.revision);
    } else if (step.kind === "keep-logs") {
      keepLogs(this.layout, step.trial, this.surroundings.logExcerpts?.(step.pod, step.uid) ?? new Map());
    } else if (step.kind === "nudge") {
      const file = readManifest(this.livePath);
      if (file.kind === "valid") this.replaceLive(nudged(file, step.count));
    } else {
      this.#swap(step);
    }
  }

  /** One rename. A symlink stays a symlink, to a copy, so that a revision's own files never change. */
  replaceLive(bytes: Buffer, modeIfMissing = PRIVATE_FILE): void {
    const file = readManifest(this.livePath);
    const mode = file.kind === "missing" ? modeIfMissing : file.mode;
    if (file.isLink) linkAtomically(this.livePath, this.#writeCopy(bytes, mode));
    else this.writeLive(bytes, mode);
  }

  protected writeLive(bytes: Buffer, mode: number): void {
    writeAtomically(this.livePath, bytes, mode);
  }

  protected renderFallback(older: StoredRevision, step: Swap): Buffer {
    return fallbackManifest(older, step.revision, step.cause, randomUUID());
  }

  #swap(step: Swap): void {
    const older = readRevision(this.layout, step.to);
    if (!older) throw new Error(`revision ${step.to} has no sound manifest`);
    const fallback = this.renderFallback(older, step);
    const failed = readRevision(this.layout, step.revision)?.pod ?? older.pod;
    const bytes = step.kind === "rescue" ? rescueManifest(fallback, failed, step.failedPod, step.rescue) : fallback;
    this.replaceLive(bytes, older.mode);
  }

  #writeCopy(bytes: Buffer, mode: number): string {
    try {
      ensureFolder(this.layout.own);
      writeAtomically(this.layout.fallbackCopy, bytes, mode);
      return this.layout.fallbackCopy;
    } catch {
      // Trouble with the product's own folder must not block a fallback.
      const beside = hiddenSibling(this.livePath, "fallback");
      writeAtomically(beside, bytes, mode);
      return beside;
    }
  }
}
