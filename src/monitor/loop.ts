import type { Pod } from "../manifest/pod.ts";
import { decide } from "../policy/decide.ts";
import { type Disk, type Live, liveTrial } from "../policy/disk.ts";
import { isEqual } from "../policy/equal.ts";
import { type Decision, type Facts, type Judging, NO_MEMORY, type Settings, type Step } from "../policy/facts.ts";
import { replacedRevision } from "../policy/health.ts";
import { PACE_MS, paceOf } from "../policy/pace.ts";
import { latestTrial, type Probing, type TargetRecord } from "../policy/record.ts";
import { restartStage } from "../policy/restart.ts";
import { isAtRest, type Trial } from "../policy/states.ts";
import { statusOf } from "../policy/status.ts";
import { messageOf } from "../text.ts";
import { ifUnchanged } from "./if-unchanged.ts";
import type { Observer, Target } from "./interfaces.ts";
import { type Depth, observe } from "./observe.ts";
import type { StatusLog } from "./status-log.ts";
import { WallClock } from "./wall-clock.ts";

const LONGEST_GAP_MS = 5000;

export interface LoopParts {
  name: string;
  node: string;
  settings: Settings;
  /** Whether to go on probing a pod that has had its verdict. */
  watchesAfterVerdict: boolean;
  /** Absent in a command, which asks the pod as its watcher does. */
  probing?: Probing;
  target: Target;
  observer: Observer;
  statusLog: StatusLog;
  /** Hears each turn of the pod that a changed manifest is waiting behind, if there is one. */
  onReplacing?(previous: { pod: Pod; uid: string } | undefined): void;
  /** Hears each turn of a restart, until the pod has started again. */
  onRestarting?(pod: Pod): void;
}

/** What only the loop's caller knows. */
export type Context = Partial<
  Pick<Facts, "dependencyDown" | "interrupted" | "sawEverySave" | "passedOver" | "rollback">
>;

export interface Outcome {
  /** Absent while there is nothing to judge, or the turn could not be finished. */
  judged?: {
    record: Judging;
    facts: Facts;
    /** What the disk did not show yet, and what went wrong with those steps that failed. */
    steps: Step[];
    errors: Map<Step, unknown>;
    refusal?: string;
  };
  /** The live manifest is not this loop's to judge. */
  isForeign?: boolean;
  nextTurnInMs: number;
}

const UNFINISHED: Outcome = { nextTurnInMs: PACE_MS.usual };

/** observe, decide, apply, report. Each turn reads the disk anew, so a missed event costs time and nothing else. */
export class Loop {
  readonly #clock = new WallClock();
  #memory = NO_MEMORY;
  #last?: Pick<Facts, "now" | "answer">;

  constructor(private readonly parts: LoopParts) {}

  /** Never rejects: whatever went wrong is logged, and tried again next turn. */
  async turn(context: Context = {}): Promise<Outcome> {
    try {
      const outcome = await this.turnOrThrow(context);
      this.parts.statusLog.note("error", "turn", undefined);
      return outcome;
    } catch (error) {
      this.parts.statusLog.note("error", "turn", `${messageOf(error)}; trying again`);
      return UNFINISHED;
    }
  }

  /** Reporters hear the state at each start, also one at which nothing is judged. */
  announceRecord(pod: Pod | undefined): void {
    const { record } = this.parts.target.read();
    const trial = latestTrial(record);
    if (trial) this.#tell(trial, record, { pod });
  }

  async turnOrThrow(context: Context): Promise<Outcome> {
    const { target, settings, observer, statusLog, onReplacing } = this.parts;
    const hasJustLooked = this.#last !== undefined && observer.now().ms - this.#last.now.ms <= LONGEST_GAP_MS;
    // Two healthy answers say nothing of a long time between them in which nobody asked.
    if (!hasJustLooked) this.#memory = { ...NO_MEMORY, excusedStarts: this.#memory.excusedStarts };
    const disk = target.read(context.rollback?.to);
    const { live } = disk;
    statusLog.note("info", "idle", live.kind === "foreign" ? `waiting: ${live.why}` : undefined);
    if (live.kind === "foreign") {
      onReplacing?.(undefined);
      return { ...UNFINISHED, isForeign: true };
    }

    const installerBusy = live.kind === "invalid" && !(await target.exclusively(() => {}));
    const depth = context.rollback ? "all" : this.#depth(disk, live);
    const watching = { clock: this.#clock, sawEverySave: hasJustLooked, ...context };
    const observed = await this.#unlessChanged(disk, observe(disk, live, observer, depth, watching));
    if (!observed) return { nextTurnInMs: 0 };
    const known = { ...observed, ...context, installerBusy };
    const facts = { ...known, files: depth === "all" ? target.fileEvidence?.(known) : undefined };
    const decision = decide(facts, settings, this.#memory);
    if (!decision) return UNFINISHED;

    const { steps, refusal } = decision;
    const record = { ...decision.record, probing: this.#probingAfter(facts) };
    const hasWork = !refusal && (steps.length > 0 || !isEqual(record, disk.record));
    const errors = hasWork ? await this.#apply(disk, { ...decision, record }) : new Map();
    if (!errors) return { nextTurnInMs: PACE_MS.hurried };
    this.#memory = decision.memory;
    this.#last = { now: observer.now(), answer: facts.answer };

    onReplacing?.(previousPod(record.current, facts));
    if (restartStage(facts) && facts.live.kind === "revision") this.parts.onRestarting?.(facts.live.pod);
    this.#report(facts, decision);
    const { state } = latestTrial(record) ?? record.current;
    return { judged: { record, facts, steps, errors, refusal }, nextTurnInMs: paceOf(state, facts) };
  }

  /** A probe may hang for its whole timeout, and an edit that is saved meanwhile must not wait for it. */
  #unlessChanged(seen: Disk, observing: Promise<Facts>): Promise<Facts | undefined> {
    return new Promise((resolve, reject) => {
      const timer = setInterval(() => {
        try {
          if (this.parts.target.read().stamp !== seen.stamp) resolve(undefined);
        } catch (error) {
          reject(error);
        }
      }, PACE_MS.usual / 2);
      observing.then(resolve, reject).finally(() => clearInterval(timer));
    });
  }

  #depth(disk: Disk, live: Live): Depth {
    const trial = liveTrial(disk);
    if (!trial || !isAtRest(trial.state)) return "all";
    if (!this.parts.watchesAfterVerdict) return "nothing";
    const isWell = this.#last?.answer?.kind === "healthy" && disk.record.baseline?.writtenAt === live.changedAt;
    return isWell ? "probes" : "all";
  }

  #probingAfter({ answer, record }: Facts): Probing {
    const probing = { ...(this.parts.probing ?? record.probing), judgedBy: record.probing?.judgedBy };
    return answer ? { ...probing, judgedBy: answer.kind === "unprobeable" ? "restarts" : "probes" } : probing;
  }

  /** Records the intention, acts, and gives the steps that failed. Does nothing if another has written since `seen`. */
  async #apply(seen: Disk, { record, steps, observed }: Decision): Promise<Map<Step, unknown> | undefined> {
    const { target, statusLog } = this.parts;
    const errors = new Map<Step, unknown>();
    const outcome = await ifUnchanged(target, seen, () => {
      if (!isEqual(record, seen.record)) target.save(record);
      for (const step of steps) this.#attempt(step, errors);
    });
    const locked = outcome === "locked";
    statusLog.note("info", "lock", locked ? "waiting: another process holds the installer lock" : undefined);
    // A trial's clock runs, and the evidence comes and goes, whoever has the lock.
    const isOnlyNews = record.current.state.phase === "Trial" && steps.every(({ kind }) => kind === "mark-good");
    const news = isOnlyNews ? record : observed;
    if (locked && news?.current.state.phase === "Trial" && target.read().stamp === seen.stamp) target.remember(news);
    return outcome === "written" ? errors : undefined;
  }

  /** A step that fails holds up no other. If it is still owed, the next turn asks for it again. */
  #attempt(step: Step, errors: Map<Step, unknown>): void {
    const { target, statusLog } = this.parts;
    try {
      target.apply(step);
      statusLog.note("error", step.kind, undefined);
    } catch (error) {
      statusLog.note("error", step.kind, `the step ${step.kind} failed: ${messageOf(error)}`);
      errors.set(step, error);
    }
  }

  #report({ live, running, fallbackTarget }: Facts, { record, passed }: Decision): void {
    const pod = live.kind === "invalid" ? fallbackTarget?.pod : live.pod;
    const podUid = (running.kind === "new" && running.uid) || (live.kind === "invalid" ? undefined : pod?.metadata.uid);
    for (const trial of [...passed, latestTrial(record) ?? record.current]) this.#tell(trial, record, { pod, podUid });
    const stage = record.rescue?.stage;
    const rescue = stage && `the kubelet is not replacing the failed pod; rescue stage: ${stage}`;
    this.parts.statusLog.note("warn", "rescue", rescue);
  }

  #tell(trial: Trial, { good }: TargetRecord, about: { pod?: Pod; podUid?: string }): void {
    const { name, node, statusLog, observer, target } = this.parts;
    const status = statusOf(trial, { name, node, lastKnownGood: good }, observer.now());
    statusLog.tell(trial, status, () => ({ status, ...about, fallbacks: target.fallbackCounts() }));
  }
}

function previousPod({ state }: Trial, facts: Facts): { pod: Pod; uid: string } | undefined {
  const { running, live, shadow } = facts;
  // The kubelet stops no pod for a manifest that it refuses, or that a copy overrules.
  const isChanged = !shadow && !(live.kind === "revision" && live.refusal);
  const isUnderWay = state.phase === "Trial" || state.phase === "FallingBack";
  const pod = isChanged && isUnderWay && running.kind === "previous" ? replacedRevision(facts)?.pod : undefined;
  return pod && running.uid ? { pod, uid: running.uid } : undefined;
}
