import { randomUUID } from "node:crypto";
import type { Stats } from "node:fs";
import { basename } from "node:path";
import { ensureFolder, hiddenSibling, linkAtomically, PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { stampOf } from "../fs/files.ts";
import type { HostFiles } from "../fs/host-files.ts";
import { acquire } from "../fs/lock.ts";
import { type ManifestFile, readManifest, shadowOf, type ValidFile } from "../fs/manifests.ts";
import { fallbackManifest, nudged, rescueManifest } from "../manifest/fallback.ts";
import { digestOf } from "../manifest/parse.ts";
import type { Pod } from "../manifest/pod.ts";
import { validate } from "../manifest/validate.ts";
import type { Target } from "../monitor/interfaces.ts";
import type { Disk, Live, Revision, Step } from "../policy/facts.ts";
import { type Journal, liveTrial, recordedGood, triedManifests, unfinishedTrials } from "../policy/journal.ts";
import { fallbackOf, isAtRest, liveRevision } from "../policy/states.ts";
import { keepLogs, type LogExcerpts } from "./kept-logs.ts";
import type { Layout } from "./layout.ts";
import { lastKnownGood, markGood, readRevision, type StoredRevision } from "./revisions.ts";
import { StateFile } from "./state-file.ts";

const LOCK_WAIT_SECONDS = 0.2;
const WRITE_BACK_EVERY_MS = 2000;

export interface TargetOptions {
  /** Hears of a standing trouble that stops nothing, and of its end. */
  warn(topic: string, problem: string | undefined): void;
  logExcerpts?(pod: Pod, uid: string): LogExcerpts;
  kubeletVersion?(): string | undefined;
  /** For reading a pod's files where they are not mounted. */
  host?: HostFiles;
}

export type Swap = Extract<Step, { kind: "swap" | "rescue" }>;

/** By lock file. Pods that were given the same one take turns, or they would time out waiting for each other. */
const lastInLine = new Map<string, Promise<unknown>>();
const identities = new WeakMap<Pod, string>();
const refusals = new WeakMap<Pod, string | undefined>();

/** What the policy needs to know of any manifest that parses. */
export function factsOf({
  pod,
  digest,
  changedAt,
}: ValidFile): Pick<ValidFile, "pod" | "digest" | "changedAt"> & { identity: string } {
  // Unless the UID is pinned, even our own annotations make another pod.
  if (!identities.has(pod)) identities.set(pod, pod.metadata.uid ? digest : digestOf(pod));
  return { pod, digest, changedAt, identity: identities.get(pod) ?? digest };
}

/** The files of one static pod. A subclass says which revision the live manifest is, and how a fallback is marked. */
export abstract class DiskTarget implements Target {
  protected readonly state: StateFile;
  #wroteBackAt = Number.NEGATIVE_INFINITY;

  constructor(
    readonly layout: Layout,
    readonly livePath: string,
    protected readonly options: TargetOptions,
  ) {
    this.state = new StateFile(layout, (problem) => options.warn("state file", problem));
  }

  protected abstract classify(file: ManifestFile, journal: Journal): Disk["live"];
  abstract fallbackTargetOf(revision: number, journal: Journal): StoredRevision | undefined;

  /** The monitor's own manifest, where an installer has written one for this revision. */
  protected installation(): Stats | undefined {
    return undefined;
  }

  protected beforeEdit(_revision: number, _journal: Journal): StoredRevision | undefined {
    return undefined;
  }

  revision(number: number | undefined): StoredRevision | undefined {
    return readRevision(this.layout, number);
  }

  protected lastKnownGood(): number | undefined {
    return lastKnownGood(this.layout);
  }

  protected markGood(revision: number): void {
    markGood(this.layout, revision);
  }

  read(): Disk {
    const { journal, stamp } = this.state.load();
    const file = readManifest(this.livePath);
    const live = this.classify(file, journal);
    const monitor = this.installation();
    const disk: Disk = {
      journal,
      live,
      installation: monitor && { stamp: stampOf(monitor) ?? "", writtenAt: monitor.mtimeMs },
      lastKnownGood: this.lastKnownGood(),
      revisions: [],
      shadow: file.kind === "valid" ? shadowOf(this.livePath, file.pod) : undefined,
      stamp: `${file.stamp} ${stamp} ${stampOf(monitor)}`,
    };
    const trial = liveTrial(disk);
    const isSettled = trial && isAtRest(trial.state) && liveRevision(trial) === disk.lastKnownGood;
    return live.kind === "foreign" || isSettled ? disk : { ...disk, ...this.#revisionsAround(live, journal) };
  }

  #revisionsAround(live: Live, journal: Journal): Pick<Disk, "live" | "fallbackTarget" | "beforeEdit" | "revisions"> {
    const { current } = journal;
    const intended = current?.revision === live.revision ? fallbackOf(current.state)?.to : undefined;
    const fallbackTarget =
      this.revision(live.kind === "fallback" ? live.to : intended) ?? this.fallbackTargetOf(live.revision, journal);
    const beforeEdit = live.kind === "fallback" ? undefined : this.beforeEdit(live.revision, journal);
    const tried = [...triedManifests(journal).slice(0, 2), ...unfinishedTrials(journal)].map(liveRevision);
    const earlier = [...tried, recordedGood(journal) ?? this.lastKnownGood()];
    return {
      live:
        live.kind === "revision" ? { ...live, refusal: this.#refusalOf(live.pod, beforeEdit ?? fallbackTarget) } : live,
      fallbackTarget,
      beforeEdit,
      revisions: [...new Set([live.revision, ...earlier])].flatMap((number) => this.revision(number) ?? []),
    };
  }

  /** Where the manifest before it had the same fault, this kubelet puts up with that. */
  #refusalOf(pod: Pod, before: Revision | undefined): string | undefined {
    const of = (each: Pod): string | undefined => {
      if (!refusals.has(each)) refusals.set(each, validate(each, this.options.kubeletVersion?.()));
      return refusals.get(each);
    };
    return before && of(pod) && of(pod) !== of(before.pod) ? `${basename(this.livePath)}: ${of(pod)}` : undefined;
  }

  exclusively(write: () => void): Promise<boolean> {
    const { lock } = this.layout;
    const attempt = (): Promise<boolean> => this.#underLock(write);
    const turn = lastInLine.get(lock)?.then(attempt, attempt) ?? attempt();
    lastInLine.set(lock, turn);
    return turn;
  }

  async #underLock(write: () => void): Promise<boolean> {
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

  /** Writes what only memory holds, once the lock or the disk allows. */
  async catchUp(): Promise<void> {
    if (!this.isBehind() || performance.now() - this.#wroteBackAt < WRITE_BACK_EVERY_MS) return;
    this.#wroteBackAt = performance.now();
    await this.exclusively(() => this.writeBack());
  }

  protected isBehind(): boolean {
    return this.state.isBehind;
  }

  protected writeBack(): void {
    const { journal } = this.state.load();
    if (this.state.isBehind) this.save(journal);
  }

  apply(step: Step): void {
    if (step.kind === "mark-good") {
      this.markGood(step.revision);
    } else if (step.kind === "keep-logs") {
      keepLogs(this.layout, step.trial, this.options.logExcerpts?.(step.pod, step.uid) ?? new Map());
    } else if (step.kind === "nudge") {
      const file = readManifest(this.livePath);
      if (file.kind === "valid") this.replaceLive(nudged(file, step.count));
    } else if (step.kind !== "restore-files") {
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
    const older = this.revision(step.to);
    if (!older) throw new Error(`revision ${step.to} has no valid manifest`);
    const fallback = this.renderFallback(older, step);
    const failed = this.revision(step.revision)?.pod ?? older.pod;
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
