/**
 * A revision is a manifest together with the files that its pod started with. So when the pod starts with other
 * files, that is a new revision, which the loop judges like an edit. Until then a change is only reported.
 */
import { validManifest } from "../fs/manifests.ts";
import { ifUnchanged } from "../monitor/if-unchanged.ts";
import type { Log, Observer } from "../monitor/interfaces.ts";
import type { ChangedFile } from "../policy/changed-files.ts";
import type { LiveFallback, LiveRevision } from "../policy/disk.ts";
import { isEqual } from "../policy/equal.ts";
import type { PodInstance } from "../policy/evidence.ts";
import type { Facts, Judging } from "../policy/facts.ts";
import { isBeingHurried } from "../policy/nudge.ts";
import { goalOf, isAtRest, isSwapped, liveRevision, type Trial } from "../policy/states.ts";
import { changesSince, hasReaderRestarted, isInUse, lastStart, type Starts } from "../tracked/changes.ts";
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
  async turn({ current: trial, good, previous, data }: Judging, facts: Facts): Promise<boolean> {
    const { target } = this.parts;
    const { live, monotonic } = facts;
    // A manifest that is only passing must not become a revision.
    if (live.kind === "invalid" || live.revision !== trial.revision || live.rescueStage || isBeingHurried(facts))
      return false;
    const isWell = isAtRest(trial.state) && facts.answer?.kind !== "unhealthy";
    if (isWell && facts.now.ms - (this.#quietSince ?? Number.NEGATIVE_INFINITY) < QUIET_EVERY_MS) return false;
    const files = target.files.inventory.filesOf(live.pod);
    const { changed, unrecorded } = changesSince(target.files.snapshot(liveRevision(trial)), files);
    const isQuiet = changed.length === 0 && unrecorded.length === 0;
    this.#quietSince = isWell && isQuiet ? facts.now.ms : undefined;

    const starts = { pods: isQuiet ? [] : await this.#ownPods(facts, live, trial), monotonic };
    const inUse = changed.filter((file) => isInUse(file, starts));
    const fallback = goalOf(trial.state);
    // A fallback that has answered has proved the files that it started with, those that were not restored too.
    const isProven = (file: TrackedFile): boolean =>
      trial.state.phase === "FellBack" &&
      (lastStart(file, starts) ?? Number.NEGATIVE_INFINITY) < monotonic(trial.changed);
    const isFallingBack =
      fallback !== undefined && !isAtRest(trial.state) && !wasSavedSinceFallback(inUse, trial, facts);
    if (!isFallingBack && !inUse.every(isProven)) return this.#storeRevision(inUse);

    // With no list of pods, only a verdict shows that the pod has started.
    const started = unrecorded.filter((file) => isWell || lastStart(file, starts) !== undefined);
    const goodBefore = fallback ? undefined : [good, ...previous].find((number) => number !== trial.revision);
    if (!isFallingBack) await this.#record([...inUse, ...started], trial, goodBefore, starts);
    const pending = changed.filter((file) => !inUse.includes(file));
    if (!fallback && trial.revision !== good && facts.answer?.kind !== "unhealthy") {
      // After a gap, the snapshot may be that of an earlier attempt.
      const mayBeStale = data.gap !== undefined && good !== undefined;
      const inDoubt = pending.filter((file) => mayBeStale || hasReaderRestarted(file, starts, trial.began));
      await this.#carryOver(inDoubt, trial, good);
    }
    this.#report.update(files, isFallingBack ? [] : pending, isWell);
    return false;
  }

  /** The pod that the live manifest has made, if it has. After a failure, one that is in doubt is all there will be. */
  async #ownPods(
    { running, pods, baseline }: Facts,
    { pod }: LiveRevision | LiveFallback,
    { state }: Trial,
  ): Promise<PodInstance[]> {
    const isOwn = running.kind === "new" || (running.kind === "unknown" && state.phase === "Failed");
    const all = isOwn ? (pods ?? (await this.parts.observer.pods(pod))) : undefined;
    return (all ?? []).filter(({ uid }) => uid === (baseline?.pod ?? uid));
  }

  async #record(files: TrackedFile[], trial: Trial, before: number | undefined, starts: Starts): Promise<void> {
    if (files.length === 0) return;
    const { target } = this.parts;
    const revision = liveRevision(trial);
    // With no list of pods, a manifest that is as it was may not have restarted its pod at all.
    const isUnchanged = before !== undefined && target.store.revision(before)?.digest === trial.digest;
    const latestUnseenStart = isUnchanged ? Number.NEGATIVE_INFINITY : starts.monotonic(trial.began);
    const savedSince = files.filter(
      (file) => starts.monotonic(file.reading.changedAt) >= (lastStart(file, starts) ?? latestUnseenStart),
    );
    await this.#writeSnapshot(revision, () => {
      const asStarted = files.filter((file) => !savedSince.includes(file));
      const snapshot = record(target.files.snapshot(revision), asStarted);
      // The pod has not read these as they are now, and only the good revision's are known to have worked.
      carryOver(snapshot, savedSince, before === undefined ? undefined : target.files.snapshot(before));
    });
  }

  async #writeSnapshot(revision: number, write: () => void): Promise<void> {
    const { target } = this.parts;
    await target.exclusively(() =>
      target.orWarn("the pod's files", () => target.store.revisions.writeInto(revision, write)),
    );
  }

  /**
   * A pod that stops crashing may have read a repair that was saved just after it started. The contents that it
   * crashed with must not become last-known-good, so the revision gets those of the good one.
   */
  async #carryOver(files: TrackedFile[], { revision }: Trial, good: number | undefined): Promise<void> {
    const { target } = this.parts;
    if (files.length === 0) return;
    const [own, proven] = [
      target.files.snapshot(revision),
      good === undefined ? undefined : target.files.snapshot(good),
    ];
    const isCarried = ({ path }: TrackedFile): boolean =>
      entryFor(own, path)?.kind === "unknown" || isEqual(entryFor(own, path), proven && entryFor(proven, path));
    const owed = files.filter((file) => !isCarried(file));
    if (owed.length > 0)
      await this.#writeSnapshot(revision, () => carryOver(target.files.snapshot(revision), owed, proven));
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

/** A fallback answers only for the files as it left them. */
function wasSavedSinceFallback(inUse: TrackedFile[], { state, changed }: Trial, facts: Facts): boolean {
  const { live, files, monotonic } = facts;
  const leftAt = Math.min(monotonic(changed), monotonic(live.kind === "fallback" ? live.changedAt : changed));
  if (inUse.some(({ reading }) => monotonic(reading.changedAt) > leftAt)) return true;
  // Both of those times can move on, so the contents are compared too.
  const isNew = ({ path, contents, obstacle }: ChangedFile): boolean =>
    !obstacle && contents !== goalOf(state)?.rejectedFiles?.[path] && inUse.some((file) => file.path === path);
  return isSwapped(state) && (files?.changed ?? []).some(isNew);
}
