import type { Pod } from "../manifest/pod.ts";
import { decide } from "../policy/decide.ts";
import {
  type Decision,
  type Disk,
  type Facts,
  type Live,
  NO_MEMORY,
  type Settings,
  type Step,
} from "../policy/facts.ts";
import { replacedPod } from "../policy/health.ts";
import { allTrials, type Journal, liveTrial, type Probing } from "../policy/journal.ts";
import { PACE_MS, paceOf } from "../policy/pace.ts";
import { fallbackOf, isAtRest, type Trial } from "../policy/states.ts";
import { statusOf } from "../policy/status.ts";
import { messageOf } from "../text.ts";
import { ifUnchanged } from "./if-unchanged.ts";
import type { Observer, Target } from "./interfaces.ts";
import { type Depth, observe } from "./observe.ts";
import type { StatusLog } from "./status-log.ts";

const LONGEST_GAP_MS = 5000;

export interface LoopParts {
  name: string;
  node: string;
  settings: Settings;
  /** Whether to go on probing a pod that has had its verdict. */
  watchesAfterVerdict: boolean;
  probing?: Probing;
  target: Target;
  observer: Observer;
  statusLog: StatusLog;
  /** Hears each turn of the pod that a changed manifest is waiting behind, if there is one. */
  onReplacing?(previous: { pod: Pod; uid: string } | undefined): void;
}

/** What only the loop's caller knows. */
export type Context = Partial<Pick<Facts, "dependencyDown" | "interrupted">>;

export interface Outcome {
  /** Absent while there is nothing to judge, or the turn could not be finished. */
  judged?: { trial: Trial; facts: Facts };
  /** The disk shows all that the record promises. */
  settled: boolean;
  nextTurnInMs: number;
}

const UNFINISHED: Outcome = { settled: false, nextTurnInMs: PACE_MS.usual };

/** observe, decide, apply, report. Each turn reads the disk anew, so a missed event costs time and nothing else. */
export class Loop {
  #memory = NO_MEMORY;
  #last?: Pick<Facts, "now" | "answer">;

  constructor(private readonly parts: LoopParts) {}

  /** Never rejects: whatever went wrong is logged, and tried again next turn. */
  async turn(context: Context = {}): Promise<Outcome> {
    try {
      const outcome = await this.#turn(context);
      this.parts.statusLog.note("error", "turn", undefined);
      return outcome;
    } catch (error) {
      this.parts.statusLog.note("error", "turn", `${messageOf(error)}; trying again`);
      return UNFINISHED;
    }
  }

  /** Reporters hear the state at each start, also one at which nothing is judged. */
  announceRecord(pod: Pod | undefined): void {
    const { journal, lastKnownGood } = this.parts.target.read();
    if (journal.current) this.#tell(journal.current, journal, { lastKnownGood, pod });
  }

  async #turn(context: Context): Promise<Outcome> {
    const { target, settings, observer, statusLog, probing, onReplacing } = this.parts;
    // Two healthy answers say nothing of a long time between them in which nobody asked.
    if (observer.now().ms - (this.#last?.now.ms ?? 0) > LONGEST_GAP_MS) this.#memory = { ...this.#memory, since: {} };
    const disk = target.read();
    const { live } = disk;
    statusLog.note("info", "idle", live.kind === "foreign" ? `waiting: ${live.why}` : undefined);
    if (live.kind === "foreign") {
      onReplacing?.(undefined);
      return UNFINISHED;
    }

    const installerBusy = live.kind === "invalid" && !(await target.exclusively(() => {}));
    const depth = this.#depth(disk, live);
    const observed = await this.#unlessChanged(disk, observe(disk, live, observer, depth));
    if (!observed) return { ...UNFINISHED, nextTurnInMs: 0 };
    const files = depth === "all" ? target.fileEvidence?.(observed) : undefined;
    const facts = { ...observed, ...context, installerBusy, files };
    const decision = decide(facts, settings, this.#memory);
    const journal = { ...decision.journal, probing: { ...probing, judgedBy: judgedBy(facts) } };
    const trial = journal.current;
    if (!trial || decision.journal === disk.journal) return UNFINISHED;

    const { steps } = decision;
    const applied =
      steps.length > 0 || !isSameRecord(journal, disk.journal) ? await this.#apply(disk, journal, steps) : [];
    if (!applied) return { ...UNFINISHED, nextTurnInMs: PACE_MS.hurried };
    this.#memory = decision.memory;
    this.#last = { now: observer.now(), answer: facts.answer };

    onReplacing?.(previousPod(trial, facts));
    this.#report(facts, decision, applied);
    return { judged: { trial, facts }, settled: steps.length === 0, nextTurnInMs: paceOf(trial.state, facts) };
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
    const isWell = this.#last?.answer?.kind === "healthy" && disk.journal.baseline?.writtenAt === live.changedAt;
    return isWell ? "probes" : "all";
  }

  /** Records the intention, acts, and gives the steps that worked. Does nothing if another has written since `seen`. */
  async #apply(seen: Disk, journal: Journal, steps: Step[]): Promise<Step[] | undefined> {
    const { target, statusLog } = this.parts;
    let applied: Step[] | undefined;
    const outcome = await ifUnchanged(target, seen, () => {
      target.save(journal);
      applied = steps.filter((step) => this.#attempt(step));
    });
    const locked = outcome === "locked";
    statusLog.note("info", "lock", locked ? "waiting: another process holds the installer lock" : undefined);
    // The clock of a new trial runs from when it was first seen, not from when the lock came free.
    if (locked && journal.current?.state.phase === "Trial" && target.read().stamp === seen.stamp) {
      target.remember(journal);
    }
    return applied;
  }

  /** A step that fails holds up no other. If it is still owed, the next turn asks for it again. */
  #attempt(step: Step): boolean {
    const { target, statusLog } = this.parts;
    try {
      target.apply(step);
      statusLog.note("error", step.kind, undefined);
      return true;
    } catch (error) {
      statusLog.note("error", step.kind, `the step ${step.kind} failed: ${messageOf(error)}`);
      return false;
    }
  }

  #report(facts: Facts, { journal, passed }: Decision, applied: Step[]): void {
    const { live, running, fallbackTarget } = facts;
    const about = {
      lastKnownGood: applied.find((step) => step.kind === "mark-good")?.revision ?? facts.lastKnownGood,
      pod: live.kind === "invalid" ? fallbackTarget?.pod : live.pod,
      podUid: (running.kind === "new" && running.uid) || (live.kind === "invalid" ? undefined : live.pod.metadata.uid),
    };
    for (const trial of [...passed, ...allTrials(journal).slice(0, 1)]) this.#tell(trial, journal, about);
  }

  #tell(trial: Trial, { fallbacks }: Journal, about: { lastKnownGood?: number; pod?: Pod; podUid?: string }): void {
    const { name, node, statusLog, observer } = this.parts;
    const { lastKnownGood, ...pod } = about;
    statusLog.tell(trial, {
      status: statusOf(trial, { name, node, lastKnownGood }, observer.now()),
      ...pod,
      fallbacks,
    });
  }
}

function judgedBy({ answer, journal }: Facts): Probing["judgedBy"] {
  if (!answer) return journal.probing?.judgedBy;
  return answer.kind === "unprobeable" ? "restarts" : "probes";
}

function previousPod({ state }: Trial, facts: Facts): { pod: Pod; uid: string } | undefined {
  const { running, live, shadow } = facts;
  // The kubelet stops no pod for a manifest that it refuses, or that a copy overrules.
  const isChanged = !shadow && !(live.kind === "revision" && live.refusal) && !fallbackOf(state)?.exact;
  const isUnderWay = state.phase === "Trial" || state.phase === "FallingBack";
  const pod = isChanged && isUnderWay && running.kind === "previous" ? replacedPod(facts) : undefined;
  return pod && running.uid ? { pod, uid: running.uid } : undefined;
}

/** As stored, where an absent field and an undefined one are the same. */
function isSameRecord(a: unknown, b: unknown): boolean {
  if (a === b || typeof a !== "object" || typeof b !== "object" || !a || !b) return a === b;
  return Object.keys({ ...a, ...b }).every((key) => isSameRecord(Reflect.get(a, key), Reflect.get(b, key)));
}
