import { now } from "../fs/clock.ts";
import { type PresentFile, readManifest } from "../fs/manifests.ts";
import { writeRecord } from "../fs/record-file.ts";
import type { Pod } from "../manifest/pod.ts";
import type { Disk, Policy } from "../monitor/facts.ts";
import { ifUnchanged } from "../monitor/if-unchanged.ts";
import { Loop } from "../monitor/loop.ts";
import type { Narrator } from "../monitor/narrator.ts";
import type { Log, Senses } from "../monitor/ports.ts";
import { statusOf } from "../monitor/status.ts";
import { isAtRest, isFallback, type Trial } from "../monitor/trial.ts";
import { messageOf } from "../text.ts";
import type { GuardedTarget } from "./guarded-target.ts";
import { Intake } from "./intake.ts";
import { whyAside } from "./records.ts";

/** An editor's save is several writes. A file that does not parse is more likely to be still on its way. */
const QUIET_MS = { valid: 300, invalid: 1300 };
/** A save that renames the file restarts the pod, whatever it changed. */
const RESTART_MS = 90_000;
const IDLE_MS = 1000;

export interface SentryParts {
  node: string;
  policy: Policy;
  target: GuardedTarget;
  senses: Senses;
  narrator: Narrator;
  log: Log;
  canProbe(pod: Pod): boolean;
  /** Whether a guarded pod that this one needs is down. */
  lacksDependency(): boolean;
}

/** Guards one manifest: it turns edits into trials, and leaves their judging to the core. */
export class Sentry {
  /** Whether the pods that need this one may expect it to work. */
  isUp = false;
  readonly #loop: Loop;
  readonly #intake: Intake;
  #lastWrite?: { stamp: string; at: number };
  #restartingUntil = 0;
  #interrupted = false;

  constructor(private readonly parts: SentryParts) {
    const isHeld = ({ state }: Trial): boolean =>
      parts.lacksDependency() || (isAtRest(state) && now().ms < this.#restartingUntil);
    this.#loop = new Loop({ ...parts, isHeld });
    this.#intake = new Intake({ ...parts, announce: (trial) => this.#announce(trial) });
  }

  /** Returns how long to sleep. It never rejects. */
  async turn(): Promise<number> {
    try {
      const wait = whyAside(this.parts.target.layout.folders) ? this.#standAside() : await this.#guard();
      this.parts.narrator.note("error", "guard", undefined);
      return wait;
    } catch (error) {
      this.parts.narrator.note("error", "guard", `${messageOf(error)}; trying again`);
      return IDLE_MS;
    }
  }

  #standAside(): number {
    this.#interrupted = true;
    this.#recordStoodAside(true);
    // Reporters hear the state at each start, also one during a pause.
    const { current } = this.parts.target.read().journal;
    if (current) this.#announce(current);
    return IDLE_MS;
  }

  async #guard(): Promise<number> {
    const { target, narrator, canProbe, policy } = this.parts;
    // In this order, the disk's stamp vouches for the file too.
    const disk = target.read();
    const file = readManifest(target.livePath);
    narrator.note("info", "away", file.kind === "missing" ? `${target.record.file} has been moved away` : undefined);
    if (file.kind === "missing") {
      this.isUp = false;
      this.#interrupted = true;
      return IDLE_MS;
    }
    const quietFor = this.#noteWrite(file, disk);
    const unprobed = file.kind === "valid" && !canProbe(file.pod);
    const accounted = disk.live.kind !== "foreign" || unprobed;
    if (!accounted || (file.kind === "valid" && !target.seen()?.bytes.equals(file.bytes))) {
      const quietMs = file.kind === "invalid" && !policy.earlyFallback ? policy.timeoutMs : QUIET_MS[file.kind];
      if (disk.live.kind === "foreign" && quietFor < quietMs) return Math.min(quietMs - quietFor, IDLE_MS);
      const take = this.#ifUnchanged(disk, () => this.#intake.take(file, disk));
      // Copying a file that is accounted for is housekeeping, which must not hold up its trial.
      if (disk.live.kind !== "foreign") await take.catch((error: unknown) => this.#warn(error));
      else if (!(await take)) return QUIET_MS.valid;
    } else if (this.#interrupted) {
      this.#interrupted = !(await this.#ifUnchanged(disk, () => this.#intake.restartClock(disk)));
    }
    this.#recordStoodAside(false);
    const warning = `${target.record.file} has no httpGet or tcpSocket probe: only edits that do not parse are undone`;
    if (file.kind === "valid") narrator.note("warn", "unprobed", unprobed ? warning : undefined);
    return this.#judge(unprobed);
  }

  async #judge(unprobed: boolean): Promise<number> {
    const { target, narrator } = this.parts;
    const { trial, answering, nextTurnInMs } = await this.#loop.turn();
    await target.catchUp();
    this.isUp = answering || unprobed;
    const undone = trial && isFallback(trial.state) && !trial.state.verbatim;
    const kept = undone ? `the rejected edit is kept in ${target.layout.revisionManifest(trial.revision)}` : undefined;
    if (trial) narrator.note("warn", "kept", kept);
    return nextTurnInMs;
  }

  /** Returns how long the file has been left alone. */
  #noteWrite(file: PresentFile, { journal, live }: Disk): number {
    const { ms } = now();
    if (this.#lastWrite?.stamp !== file.stamp) {
      const state = journal.current?.state;
      const putBack = state !== undefined && isFallback(state) && state.verbatim;
      if (this.#lastWrite && live.kind !== "foreign" && state && (isAtRest(state) || putBack)) {
        this.#restartingUntil = ms + Math.min(RESTART_MS, this.parts.policy.timeoutMs);
      }
      this.#lastWrite = { stamp: file.stamp, at: ms };
    }
    return ms - this.#lastWrite.at;
  }

  async #ifUnchanged(disk: Disk, write: () => void): Promise<boolean> {
    const { target } = this.parts;
    const outcome = await ifUnchanged(target, disk, () => {
      target.keepDisplacedEdit();
      write();
    });
    return outcome === "written";
  }

  #announce(trial: Trial): void {
    const { target, narrator, node } = this.parts;
    const { journal, lastKnownGood } = target.read();
    const status = statusOf(trial, { name: target.layout.name, node, lastKnownGood });
    narrator.tell(trial, { status, pod: target.seen()?.pod, fallbacks: journal.fallbacks });
  }

  #recordStoodAside(stoodAside: boolean): void {
    const { record, layout } = this.parts.target;
    if ((record.stoodAside ?? false) === stoodAside) return;
    record.stoodAside = stoodAside;
    writeRecord(layout.guardRecord, record);
  }

  #warn(error: unknown): void {
    this.parts.narrator.note("warn", "copy", `cannot keep a copy of the live manifest: ${messageOf(error)}`);
  }
}
