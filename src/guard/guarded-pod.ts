import { existsSync } from "node:fs";
import { type PresentFile, readManifest, type ValidFile } from "../fs/manifests.ts";
import type { Pod } from "../manifest/pod.ts";
import { changesBetween } from "../manifest/pod-changes.ts";
import { ifUnchanged } from "../monitor/if-unchanged.ts";
import { Loop, type LoopParts, type Outcome } from "../monitor/loop.ts";
import { type Disk, liveTrial } from "../policy/disk.ts";
import { goalOf, liveRevision } from "../policy/states.ts";
import type { Surge } from "../surge/surge.ts";
import { messageOf } from "../text.ts";
import { DroppedSettings, hasKubeadmBackup } from "./dropped-settings.ts";
import { noteLiveFile, pruneOldEdits, storeEdit } from "./edits.ts";
import { FileTracker, type FileTrackerParts } from "./file-tracker.ts";
import type { GuardedTarget } from "./guarded-target.ts";
import { endLateWrite, hasWaitedLongEnough, lateWrite, makeLateWriteLive } from "./late-write.ts";
import { Looks } from "./looks.ts";
import { isUpgrading, whyNodeIsPaused, whyPaused } from "./pause.ts";

/** An editor's save is several writes. A file that does not parse is more likely to be still on its way. */
const QUIET_MS = { valid: 300, invalid: 1300, empty: 2000 };
const IDLE_MS = 1000;

export interface GuardedPodParts extends Omit<LoopParts, "watchesAfterVerdict">, FileTrackerParts {
  target: GuardedTarget;
  surge?: Surge;
}

/** Guards one manifest: it turns edits into revisions, and leaves their judging to the loop. */
export class GuardedPod {
  /** Whether the pods that need this one may expect it to work. */
  isUp = false;
  readonly target: GuardedTarget;
  readonly #loop: Loop;
  readonly #files: FileTracker;
  #lastWrite?: { stamp: string; at: number };
  #interrupted = false;
  /** During the latest pause. */
  #sawUpgrade = false;
  readonly #looks: Looks;

  constructor(private readonly parts: GuardedPodParts) {
    this.target = parts.target;
    this.#loop = new Loop({ ...parts, watchesAfterVerdict: true });
    this.#files = new FileTracker(parts);
    this.#looks = new Looks(parts.target, () => parts.observer.now().ms);
  }

  /** The pod as it was last seen, also while its manifest is away. */
  get pod(): Pod | undefined {
    return this.target.seen()?.pod;
  }

  /** Returns how long to sleep. It never rejects. */
  async turn(dependencyDown?: string): Promise<number> {
    try {
      const wait = whyPaused(this.target.layout) ? this.#standAside() : await this.#guard(dependencyDown);
      await this.target.catchUp();
      this.parts.statusLog.note("error", "guard", undefined);
      return this.parts.surge?.isRunning ? Math.min(wait, IDLE_MS) : wait;
    } catch (error) {
      this.parts.statusLog.note("error", "guard", `${messageOf(error)}; trying again`);
      return IDLE_MS;
    }
  }

  #standAside(): number {
    this.#interrupted = true;
    this.#looks.lookAway();
    this.parts.surge?.standAside("guard was paused");
    const { guarded, layout } = this.target;
    this.#sawUpgrade = (guarded.stoodAside && this.#sawUpgrade) || isUpgrading(layout.folders);
    // The other pods are still judged, and must not be blamed for work on this one.
    if (!whyNodeIsPaused(layout.folders)) this.isUp = false;
    if (!guarded.stoodAside) this.target.saveGuardRecord({ stoodAside: true });
    this.#loop.announceRecord(this.pod);
    return IDLE_MS;
  }

  async #guard(dependencyDown: string | undefined): Promise<number> {
    const { target } = this;
    if (target.hasDisplacedFile) await target.exclusively(() => target.keepDisplacedEdit());
    // In this order, the disk's stamp vouches for the file too.
    const disk = target.read();
    const file = readManifest(target.livePath);
    this.#looks.note(file, disk);
    if (file.kind === "missing" || (file.kind === "invalid" && file.tooLarge)) {
      this.parts.statusLog.note("warn", "away", disk.live.kind === "foreign" ? disk.live.why : undefined);
      this.isUp = file.kind !== "missing";
      this.#interrupted = true;
      this.parts.surge?.standAside(`${target.guarded.file} was moved away`);
      return IDLE_MS;
    }
    this.parts.statusLog.note("warn", "away", undefined);
    // The manifest is as it was before the pause, so the next save is an ordinary edit.
    if (target.guarded.stoodAside && liveTrial(disk)) target.saveGuardRecord({ stoodAside: false });
    if (disk.live.kind === "foreign") {
      const unsettledMs = this.#unsettledMs(file);
      if (unsettledMs > 0) return Math.min(unsettledMs, IDLE_MS);
      if (!(await this.#store(file, disk))) return QUIET_MS.valid;
    } else if (await this.#followLateWrite(disk)) {
      return 0;
    }

    const context = { dependencyDown, interrupted: this.#interrupted, ...this.#looks.sinceLastTurn() };
    const { judged, nextTurnInMs } = await this.#loop.turn(context);
    if (!judged) return nextTurnInMs;
    this.parts.surge?.observe(judged.record, judged.facts);
    await this.#afterTurn(judged);
    return (await this.#files.turn(judged.record, judged.facts)) ? 0 : nextTurnInMs;
  }

  /** How much longer the file must be left alone before it counts as an edit. */
  #unsettledMs({ stamp, kind, bytes }: PresentFile): number {
    const { settings, observer } = this.parts;
    const { ms } = observer.now();
    if (this.#lastWrite?.stamp !== stamp) this.#lastWrite = { stamp, at: ms };
    const isLate = kind === "invalid" && !settings.earlyFallback;
    return (isLate ? settings.timeoutMs : QUIET_MS[bytes.length > 0 ? kind : "empty"]) - (ms - this.#lastWrite.at);
  }

  async #store(file: PresentFile, disk: Disk): Promise<boolean> {
    const { target, log } = this.parts;
    const { file: name, stoodAside } = target.guarded;
    const before = this.pod;
    const outcome = await ifUnchanged(target, disk, () => {
      const stored = storeEdit(target, file);
      log.info(
        stored,
        `${before && !stoodAside ? "stored an edit of" : "adopted"} ${name} as revision ${stored.revision}`,
      );
      if (before && file.kind === "valid") this.#noteLosses(before, file, stored.revision);
      pruneOldEdits(target);
    });
    return outcome === "written";
  }

  /** Of a manifest that came while guard stood aside, or that kubeadm has written. */
  #noteLosses(before: Pod, { pod, changedAt }: ValidFile, revision: number): void {
    const { target, log } = this.parts;
    const { layout } = target;
    const { file, stoodAside } = target.guarded;
    const changes = stoodAside ? changesBetween(before, pod) : [];
    const dropped = changes.flatMap(({ kind, name }) => (kind === "removed" && name.startsWith("--") ? name : []));
    if (dropped.length > 0) log.warn({ dropped }, `${file} has lost these flags: ${dropped.join(" ")}`);
    if ((stoodAside && this.#sawUpgrade) || hasKubeadmBackup(layout.folders, file, changedAt)) {
      target.orWarn("what the upgrade has dropped", () => new DroppedSettings(layout).note(before, pod, revision));
    }
  }

  /** Returns whether the live file has been replaced. */
  async #followLateWrite(disk: Disk): Promise<boolean> {
    const { target } = this;
    if (lateWrite(target)?.kind === "valid") {
      return (await ifUnchanged(target, disk, () => makeLateWriteLive(target))) === "written";
    }
    if (hasWaitedLongEnough(target)) await ifUnchanged(target, disk, () => endLateWrite(target));
    return false;
  }

  async #afterTurn({ record, facts, steps }: NonNullable<Outcome["judged"]>): Promise<void> {
    const { target, statusLog } = this.parts;
    const { current: trial, unusable } = record;
    const { live, answer } = facts;
    const name = target.guarded.file;
    this.#looks.noteTurn();
    const rejected = unusable ?? trial;
    const kept = goalOf(rejected.state) && target.pathOf(rejected.revision);
    statusLog.note(
      "warn",
      "kept",
      kept && existsSync(kept) ? `the rejected edit of ${name} is kept in ${kept}` : undefined,
    );
    if (live.revision === unusable?.revision) return;

    this.#interrupted = false;
    if (answer)
      this.isUp = answer.kind === "healthy" || (answer.kind === "unprobeable" && trial.state.phase !== "Failed");
    if (target.guarded.stoodAside) target.saveGuardRecord({ stoodAside: false });

    if (live.kind === "invalid" || steps.some(({ kind }) => kind !== "mark-good")) return;
    const unprobed = `${name} has no probe that can be run from here, so it is judged by its restarts`;
    statusLog.note("info", "unprobed", answer?.kind === "unprobeable" ? unprobed : undefined);

    // What the kubelet refuses, and the passing manifests of a rescue, must never be put back.
    const isPassing = live.rescueStage || (live.kind === "revision" && live.refusal && trial.state.phase !== "Healthy");
    const file = readManifest(target.livePath);
    if (isPassing || file.kind !== "valid" || file.changedAt !== live.changedAt) return;
    if (target.seen()?.bytes.equals(file.bytes) && target.store.revision(liveRevision(trial))) return;
    await target.exclusively(() => noteLiveFile(target, file, liveRevision(trial)));
  }
}
