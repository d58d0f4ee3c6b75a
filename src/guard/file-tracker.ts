/**
 * A revision is a manifest together with the files that its pod started with. So when the pod starts with other
 * files, that is a new revision, which the loop judges like an edit. Until then a change is only reported.
 */
import { validManifest } from "../fs/manifests.ts";
import { ifUnchanged } from "../monitor/if-unchanged.ts";
import type { Log, Observer } from "../monitor/interfaces.ts";
import type { LiveFallback, LiveRevision } from "../policy/disk.ts";
import type { PodInstance } from "../policy/evidence.ts";
import type { Facts, Judging } from "../policy/facts.ts";
import { isBeingHurried } from "../policy/nudge.ts";
import { goalOf, isAtRest, liveRevision, type Trial } from "../policy/states.ts";
import { changesSince, hasReaderRestarted, isInUse, lastStart } from "../tracked/changes.ts";
import type { TrackedFile } from "../tracked/inventory.ts";
import { carryOver, entryFor, record } from "../tracked/snapshot.ts";
import { pruneOldEdits, storeEdit } from "./edits.ts";
import { FileReport, type FileReportParts } from "./file-report.ts";
import type { GuardedTarget } from "./guarded-target.ts";

/** While the pod is well and no file has changed. */
const QUIET_EVERY_MS = 5000;

export interface FileTrackerParts extends FileReportParts {
  target: GuardedTarget;
  observer: Observer;
  log: Log;
}

export class FileTracker {
  readonly #report: FileReport;
  #quietSince?: number;

  constructor(private readonly parts: FileTrackerParts) {
    this.#report = new FileReport(parts);
  }

  /** Follows a turn of the loop. Returns whether it has stored a revision. */
  async turn({ current: trial, good }: Judging, facts: Facts): Promise<boolean> {
    const { target } = this.parts;
    const { live } = facts;
    // A manifest that is only passing must not become a revision.
    if (live.kind === "invalid" || live.revision !== trial.revision || live.rescueStage || isBeingHurried(facts))
      return false;
    const isWell = isAtRest(trial.state) && facts.answer?.kind !== "unhealthy";
    if (isWell && facts.now.ms - (this.#quietSince ?? Number.NEGATIVE_INFINITY) < QUIET_EVERY_MS) return false;
    const files = target.files.inventory.filesOf(live.pod);
    const { changed, unrecorded } = changesSince(target.files.snapshot(liveRevision(trial)), files);
    const isQuiet = changed.length === 0 && unrecorded.length === 0;
    this.#quietSince = isWell && isQuiet ? facts.now.ms : undefined;

    const pods = isQuiet ? [] : await this.#ownPods(facts, live);
    const inUse = changed.filter((file) => isInUse(file, pods));
    const fallback = goalOf(trial.state);
    // A fallback that has answered has proved the files that it started with, those that were not restored too.
    const isProven = (file: TrackedFile): boolean =>
      trial.state.phase === "FellBack" && (lastStart(file, pods) ?? 0) < trial.changed;
    // A fallback answers only for the files as it left them.
    const leftAt = live.kind === "fallback" ? Math.min(live.changedAt, trial.changed) : trial.changed;
    const isOvertaken = inUse.some(({ reading }) => reading.changedAt > leftAt);
    const isFallingBack = fallback !== undefined && !isAtRest(trial.state) && !isOvertaken;
    if (!isFallingBack && !inUse.every(isProven)) return this.#storeRevision(inUse);

    // With no list of pods, only a verdict shows that the pod has started.
    const started = unrecorded.filter((file) => isWell || lastStart(file, pods) !== undefined);
    if (!isFallingBack) await this.#record([...inUse, ...started], trial, pods);
    const pending = changed.filter((file) => !inUse.includes(file));
    if (!fallback && trial.revision !== good && facts.answer?.kind !== "unhealthy") {
      await this.#forget(
        pending.filter((file) => hasReaderRestarted(file, pods, trial.began)),
        trial,
      );
    }
    this.#report.update(files, isFallingBack ? [] : pending, isWell);
    return false;
  }

  /** The pod that the live manifest has made, if it has. */
  async #ownPods({ running, pods, baseline }: Facts, { pod }: LiveRevision | LiveFallback): Promise<PodInstance[]> {
    const all = running.kind === "new" ? (pods ?? (await this.parts.observer.pods(pod))) : undefined;
    return (all ?? []).filter(({ uid }) => uid === (baseline?.pod ?? uid));
  }

  async #record(files: TrackedFile[], trial: Trial, pods: PodInstance[]): Promise<void> {
    if (files.length === 0) return;
    const { target } = this.parts;
    const revision = liveRevision(trial);
    const before = revision === trial.revision ? trial.replaced : undefined;
    const savedSince = files.filter((file) => lastStart(file, pods) !== undefined && !isInUse(file, pods));
    await target.exclusively(() =>
      target.orWarn("the pod's files", () => {
        const asStarted = files.filter((file) => !savedSince.includes(file));
        const snapshot = record(target.files.snapshot(revision), asStarted);
        // The pod has not read these as they are now.
        carryOver(snapshot, savedSince, before === undefined ? undefined : target.files.snapshot(before));
      }),
    );
  }

  /**
   * A pod that stops crashing may have read a repair that was saved just after it started. The contents that it
   * crashed with must not become last-known-good, so the revision no longer says what these files held.
   */
  async #forget(files: TrackedFile[], { revision }: Trial): Promise<void> {
    const { target } = this.parts;
    const snapshot = target.files.snapshot(revision);
    const known = files.filter(({ path }) => entryFor(snapshot, path)?.kind !== "unknown");
    if (known.length > 0)
      await target.exclusively(() => target.orWarn("the pod's files", () => carryOver(snapshot, known)));
  }

  async #storeRevision(changed: TrackedFile[]): Promise<boolean> {
    const { target, log } = this.parts;
    const disk = target.read();
    const manifest = validManifest(target.livePath);
    if (!manifest || disk.live.kind === "foreign") return false;
    const outcome = await ifUnchanged(target, disk, () => {
      const { revision } = storeEdit(target, manifest);
      const files = changed.map(({ path }) => path);
      log.info({ revision, files }, `the pod has restarted with a changed ${files.join(", ")}: revision ${revision}`);
      pruneOldEdits(target);
    });
    return outcome === "written";
  }
}
