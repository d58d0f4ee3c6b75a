import { PRIVATE_FILE, removeDurably, writeAtomically } from "../fs/atomic.ts";
import { now } from "../fs/clock.ts";
import { type PresentFile, readManifest, type ValidFile } from "../fs/manifests.ts";
import { pruneRevisions } from "../fs/revision-store.ts";
import { readRevision, revisionNumbers } from "../fs/revisions.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import type { Cause } from "../manifest/cause.ts";
import { withoutFallbackAnnotations } from "../manifest/fallback.ts";
import { digestOf } from "../manifest/parse.ts";
import type { Pod } from "../manifest/pod.ts";
import { deadlineIn } from "../monitor/deadline.ts";
import type { Disk, Policy } from "../monitor/facts.ts";
import { newTrial } from "../monitor/follow.ts";
import { allTrials, type Journal, withCurrent, withoutCurrent, withPast } from "../monitor/journal.ts";
import type { Log } from "../monitor/ports.ts";
import { isAtRest, isSwapped, liveRevision, type Trial } from "../monitor/trial.ts";
import type { GuardedTarget } from "./guarded-target.ts";
import { isRetryAllowed } from "./records.ts";
import { droppedFlags, type Treatment, triage } from "./triage.ts";

const REVISIONS_KEPT = 20;

export interface IntakeParts {
  target: GuardedTarget;
  policy: Policy;
  canProbe(pod: Pod): boolean;
  log: Log;
  /** Hears of a trial that began and ended here, which the core never sees. */
  announce(trial: Trial): void;
}

/** Guard is an installer whose input is an edit. This is its `install`: each method runs under the lock. */
export class Intake {
  constructor(private readonly parts: IntakeParts) {}

  /** Accounts for a live manifest that differs from the one last seen. */
  take(file: PresentFile, disk: Disk): void {
    const { target, canProbe, policy } = this.parts;
    const { live, journal } = disk;
    const before = this.#replaced(disk);
    if (file.kind === "valid") {
      if (live.kind === "fallback" && live.rescueStage) return;
      const sameUnprobed = !canProbe(file.pod) && file.digest === before?.digest;
      if (live.kind !== "foreign" || sameUnprobed) {
        this.#keepComments(file, before, journal);
        target.markSeen(file.bytes);
        return;
      }
    }
    if (file.kind === "valid" && this.#recoverFallback(file, disk)) return;
    const treatment = triage({
      name: target.record.file,
      edit: file,
      before,
      journal,
      stoodAside: target.record.stoodAside ?? false,
      retryAllowed: file.kind === "valid" && isRetryAllowed(target.layout, file.digest),
      mayUndoAtOnce: policy.earlyFallback && policy.onFailure === "fallback",
    });
    if (treatment.kind !== "undo") {
      if (file.kind === "valid") this.#begin(file, before, journal, treatment);
    } else if (policy.onFailure === "report") {
      const trial = newTrial(disk, target.storeEdit(file.bytes, journal), now());
      target.save(
        withCurrent(journal, { ...trial, state: { kind: "stranded", cause: treatment.cause, final: false } }),
      );
    } else {
      this.#undo(file, before, journal, treatment.cause);
    }
    pruneRevisions(target, REVISIONS_KEPT);
  }

  /** Time for which nobody was judging does not count against a revision. */
  restartClock({ journal }: Disk): void {
    const { current } = journal;
    if (current?.state.kind !== "trying") return;
    const state = { ...current.state, deadline: deadlineIn(this.parts.policy.timeoutMs, now()) };
    this.parts.target.save(withCurrent(journal, { ...current, state }));
  }

  /** The manifest that was live until now. Guard's copy and its record are two writes, of which one may be lost. */
  #replaced({ journal: { current }, lastKnownGood }: Disk): ValidFile | undefined {
    const { target } = this.parts;
    const seen = target.seen();
    // In mid-swap either file may be live, and an edit that was never tried has not replaced the one before it.
    const namesLive = current && (isSwapped(current.state) || (current.digest && current.state.kind !== "swapping"));
    const recorded = namesLive ? readRevision(target.layout, liveRevision(current)) : undefined;
    if (recorded && recorded.digest !== seen?.digest) return recorded;
    return seen ?? readRevision(target.layout, lastKnownGood);
  }

  /** The disk outranks the record: with the record lost, a file that is marked as a fallback is one. */
  #recoverFallback(file: ValidFile, { journal, lastKnownGood }: Disk): boolean {
    const { target } = this.parts;
    const note = allTrials(journal).length === 0 ? fallbackNote(file.pod) : undefined;
    const good = readRevision(target.layout, lastKnownGood);
    if (!note || good?.digest !== file.digest) return false;
    const state = { kind: "returned", to: good.number, cause: note.cause } as const;
    target.save(withCurrent(journal, { ...newTrial({ journal }, note.forRevision, now()), state }));
    return true;
  }

  /** A change of comments needs no trial, and a later fallback must not lose it. */
  #keepComments(file: ValidFile, before: ValidFile | undefined, journal: Journal): void {
    const revision =
      before && digestOf(before.pod) === digestOf(file.pod) ? this.#revisionOf(before, journal) : undefined;
    if (revision === undefined) return;
    const path = this.parts.target.layout.revisionManifest(revision);
    writeAtomically(path, withoutFallbackAnnotations(file.bytes), PRIVATE_FILE);
  }

  #begin(
    file: ValidFile,
    before: ValidFile | undefined,
    journal: Journal,
    treatment: Exclude<Treatment, { kind: "undo" }>,
  ): void {
    const { target, policy, canProbe, log } = this.parts;
    const adopted = treatment.kind === "adopt";
    const bytes = withoutFallbackAnnotations(file.bytes);
    const revision = target.storeEdit(bytes, journal);
    // With its record lost, a pod that guard has seen before runs on, and so does one that it meets for the first time.
    const runsOn = !before || (before.digest === file.digest && digestOf(before.pod) === digestOf(file.pod));
    const rewritten = !adopted && !runsOn && !bytes.equals(file.bytes);
    if (rewritten) target.replaceLive(bytes);
    const instant = now();
    const trial: Trial = {
      ...newTrial({ journal }, revision, instant),
      digest: file.digest,
      adopted: adopted || undefined,
      noWayBack: treatment.noWayBack,
      origin: { since: rewritten ? readManifest(target.livePath).changedAt : file.changedAt, trusted: runsOn },
      state: { kind: "trying", deadline: deadlineIn(policy.timeoutMs, instant) },
    };
    // An edit that has lost its probes, as one that is cut short does, can still be seen to crash.
    const judged = canProbe(file.pod) || (!adopted && before !== undefined && canProbe(before.pod));
    target.save(judged ? withCurrent(journal, trial) : withoutCurrent(journal));
    target.markSeen(rewritten ? bytes : file.bytes);
    removeDurably(target.layout.retryMark);

    const fields = { revision, path: target.layout.revisionManifest(revision) };
    log.info(fields, `${adopted ? "adopted" : "stored an edit of"} ${target.record.file} as revision ${revision}`);
    const dropped = adopted && before ? droppedFlags(before.pod, file.pod) : [];
    if (dropped.length > 0) log.warn({ dropped }, `${target.record.file} has lost these flags: ${dropped.join(" ")}`);
  }

  /** Puts the old file back byte for byte, so that its pod may never notice. */
  #undo(file: PresentFile, before: ValidFile | undefined, journal: Journal, why: Cause): void {
    const { target, log } = this.parts;
    if (!before) throw new Error(`${why.message}; there is no earlier copy to restore`);
    const to = this.#revisionOf(before, journal) ?? target.storeEdit(before.bytes, journal);
    const revision = target.storeEdit(file.bytes, journal);
    const trial = {
      ...newTrial({ journal }, revision, now()),
      digest: file.kind === "valid" ? file.digest : undefined,
    };
    const fallback = { to, cause: why, verbatim: true };
    const { current } = journal;
    const interrupts = current && !isAtRest(current.state) && !("verbatim" in current.state && current.state.verbatim);
    if (!interrupts) target.save(withCurrent(journal, { ...trial, state: { kind: "swapping", ...fallback } }));
    target.replaceLive(before.bytes);
    if (interrupts) {
      const undone: Trial = { ...trial, changed: now().wall, state: { kind: "returned", ...fallback } };
      target.save(withPast(journal, undone));
      this.parts.announce(undone);
    }
    const path = target.layout.revisionManifest(revision);
    log.warn({ revision, path, ...why }, `restored ${target.record.file}; the rejected edit is kept in ${path}`);
  }

  #revisionOf({ digest }: ValidFile, { current }: Journal): number | undefined {
    const { layout } = this.parts.target;
    const candidates = [...(current ? [liveRevision(current)] : []), ...revisionNumbers(layout)];
    return candidates.find((number) => readRevision(layout, number)?.digest === digest);
  }
}
