/**
 * A revision is a manifest together with the files that its pod started with. So when the pod starts with other
 * files, that is a new revision, which the loop judges like an edit. Until then a change is only reported.
 */
import { validManifest } from "../fs/manifests.ts";
import { ifUnchanged } from "../monitor/if-unchanged.ts";
import type { Log, Observer } from "../monitor/interfaces.ts";
import { stoppedChecks } from "../policy/cluster.ts";
import type { LiveFallback, LiveRevision } from "../policy/disk.ts";
import { isEqual } from "../policy/equal.ts";
import type { PodInstance } from "../policy/evidence.ts";
import type { Facts, Judging } from "../policy/facts.ts";
import { isBeingHurried } from "../policy/nudge.ts";
import { goalOf, isAtRest, liveRevision, type Trial } from "../policy/states.ts";
import { changesSince, hasReaderRestarted, isInUse, lastStart, type Starts } from "../tracked/changes.ts";
import { findingIn } from "../tracked/finding.ts";
import { firstUsedBy, isNews, note } from "../tracked/good-contents.ts";
import type { TrackedFile } from "../tracked/inventory.ts";
import { type Assessment, isSettled, PendingChanges, type Rehearse } from "../tracked/pending.ts";
import { carryOver, entryFor, record, type Snapshot, withLater } from "../tracked/snapshot.ts";
import { DroppedSettings } from "./dropped-settings.ts";
import { pruneOldEdits, storeEdit } from "./edits.ts";
import { FileReport, type FileReportParts } from "./file-report.ts";
import type { GuardedTarget } from "./guarded-target.ts";
import { Losses } from "./losses.ts";

/** While the pod is well and no file has changed. */
const QUIET_EVERY_MS = 5000;

export interface FileTrackerParts extends FileReportParts {
  target: GuardedTarget;
  observer: Observer;
  log: Log;
  rehearse: Rehearse;
}

export class FileTracker {
  readonly #report: FileReport;
  readonly #pending: PendingChanges;
  readonly #losses: Losses;
  #quietSince?: number;

  constructor(private readonly parts: FileTrackerParts) {
    this.#report = new FileReport(parts);
    this.#losses = new Losses(parts.target);
    this.#pending = new PendingChanges(parts.rehearse);
  }

  /** Follows a turn of the loop. Returns whether it has stored a revision. */
  async turn(judging: Judging, facts: Facts): Promise<boolean> {
    const { current: trial, good, previous, data } = judging;
    const { target } = this.parts;
    const { live, monotonic } = facts;
    // A manifest that is only passing must not become a revision.
    if (live.kind === "invalid" || live.revision !== trial.revision || live.rescueStage || isBeingHurried(facts))
      return false;
    const isWell = isAtRest(trial.state) && facts.answer?.kind !== "unhealthy";
    if (isWell && facts.now.ms - (this.#quietSince ?? Number.NEGATIVE_INFINITY) < QUIET_EVERY_MS) return false;
    const files = target.files.inventory.filesOf(live.pod);
    const snapshot = target.files.snapshot(liveRevision(trial));
    const { changed, unrecorded } = changesSince(snapshot, files);
    const isQuiet = changed.length === 0 && unrecorded.length === 0;
    this.#quietSince = isWell && isQuiet ? facts.now.ms : undefined;

    const starts = { pods: isQuiet ? [] : await this.#ownPods(facts, live, trial), monotonic };
    const inUse = changed.filter((file) => isInUse(file, starts));
    const fallback = goalOf(trial.state);
    // A fallback that has answered has proved the files that it started with, those that were not restored too.
    const isProven = (file: TrackedFile): boolean =>
      trial.state.phase === "FellBack" &&
      (lastStart(file, starts) ?? Number.NEGATIVE_INFINITY) < monotonic(trial.changed);
    const isFallingBack = fallback !== undefined && !isAtRest(trial.state);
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
    // Changes are rehearsed only beside a pod that is well.
    const manifest = isWell && pending.length > 0 ? target.seen()?.bytes : undefined;
    const assessed = this.#pending.assess(isFallingBack ? [] : pending, files, manifest);
    const findings = assessed.map(({ finding }) => finding);
    if (isWell) {
      const unchanged = files.filter((file) => !changed.includes(file) && file.reading.kind !== "unreadable");
      const asStarted = unchanged.map((file) => ({ file, standing: "asStarted" }) as const);
      await this.#noteGoodContents([...asStarted, ...assessed], snapshot, liveRevision(trial));
    }
    if (trial.state.phase === "Healthy") await this.#takeOverRehearsed(files, snapshot, trial, goodBefore);
    findings.push(...this.#losses.findings(live.pod, files, isWell && changed.length === 0));
    const dropped = new DroppedSettings(target.layout);
    if (isWell) target.orWarn("what the upgrade has dropped", () => dropped.forgetThoseBackIn(live.pod));
    findings.push(...dropped.findings(live.pod, target.livePath));
    const stopped = stoppedChecks(judging, facts).map(({ message }) => message);
    if (stopped.length > 0) findings.push(findingIn("ClusterCheckFailing", target.livePath, stopped.join("; ")));
    this.#report.update(files, target.files.inventory.untrackedFoldersOf(live.pod, files), findings);
    return false;
  }

  async #noteGoodContents(all: Omit<Assessment, "finding">[], known: Snapshot, revision: number): Promise<void> {
    const news = all.filter(({ file, standing }) => isSettled(file) && isNews(known, file, standing));
    if (news.length === 0) return;
    await this.#writeSnapshot(revision, () => {
      for (const { file, standing } of news) note(this.parts.target.files.snapshot(revision), file, standing);
    });
  }

  /** For a revision that changes nothing but files. */
  async #takeOverRehearsed(files: TrackedFile[], own: Snapshot, { digest }: Trial, before?: number): Promise<void> {
    const { target } = this.parts;
    if (before === undefined || target.store.revision(before)?.digest !== digest) return;
    const earlier = target.files.snapshot(before);
    const taken = firstUsedBy(own, earlier, files);
    const rest = earlier.later.filter((each) => !taken.includes(each));
    if (taken.length > 0) await this.#writeSnapshot(before, () => withLater(earlier, rest));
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
      carryOver(snapshot, savedSince, before === undefined ? undefined : target.files.goodContents(before));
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
      good === undefined ? undefined : target.files.goodContents(good),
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
