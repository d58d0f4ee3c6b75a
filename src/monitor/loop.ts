import { messageOf } from "../text.ts";
import { isAnswering } from "./answer.ts";
import { decide } from "./decide.ts";
import { examine } from "./examine.ts";
import type { Disk, Memory, OwnLive, Policy, Step } from "./facts.ts";
import { follow } from "./follow.ts";
import { ifUnchanged } from "./if-unchanged.ts";
import { type Journal, withCurrent } from "./journal.ts";
import type { Narrator } from "./narrator.ts";
import { PACE_MS, paceOf } from "./pace.ts";
import type { Senses, Target } from "./ports.ts";
import { statusOf } from "./status.ts";
import { isAtRest, type Trial } from "./trial.ts";
import type { Turn } from "./turn.ts";

const LONGEST_GAP_MS = 5000;
const PROBE_TIMEOUT_MS = { usual: 4000, hurried: 400 };

export interface Parts {
  node: string;
  policy: Policy;
  target: Target;
  senses: Senses;
  narrator: Narrator;
  /** Whether something else explains an unhealthy pod for now. */
  isHeld?: (trial: Trial) => boolean;
}

export interface Outcome {
  /** Absent while there is nothing to judge, or the turn could not be finished. */
  trial?: Trial;
  /** The disk shows all that the record promises. */
  settled: boolean;
  /** The pod's probes were run, and none failed. */
  answering: boolean;
  nextTurnInMs: number;
}

const UNFINISHED: Outcome = { settled: false, answering: false, nextTurnInMs: PACE_MS.usual };

/** observe, decide, apply, report. Each turn reads the disk anew, so a missed event costs time and nothing else. */
export class Loop {
  #memory: Memory = {};
  #memoryIsOf = "";
  #rememberedAt = 0;

  constructor(private readonly parts: Parts) {}

  /** Never rejects: whatever went wrong is logged, and tried again next turn. */
  async turn(): Promise<Outcome> {
    try {
      const outcome = await this.#turn();
      this.parts.narrator.note("error", "turn", undefined);
      return outcome;
    } catch (error) {
      this.parts.narrator.note("error", "turn", `${messageOf(error)}; trying again`);
      return UNFINISHED;
    }
  }

  async #turn(): Promise<Outcome> {
    const { target, policy, senses, narrator } = this.parts;
    // Two healthy answers say nothing of a long time between them in which nobody asked.
    if (senses.now().ms - this.#rememberedAt > LONGEST_GAP_MS) {
      this.#memory = { ...this.#memory, streak: undefined, answeringSince: undefined };
    }
    const disk = target.read();
    const { live } = disk;
    const followed = live.kind === "foreign" ? undefined : follow(disk, live, policy, senses.now());
    const idle = live.kind === "foreign" ? live.why : "the revision is about to be installed again";
    narrator.note("info", "idle", followed ? undefined : `waiting: ${idle}`);
    if (!followed || live.kind === "foreign") {
      this.#memory = {};
      return UNFINISHED;
    }

    const observed = await this.#observe(disk, live, followed);
    const { facts, evidence } = observed;
    const role = `${followed.id} ${followed.state.kind} ${observed.trial.origin.since}`;
    const memory = role === this.#memoryIsOf ? this.#memory : {};
    const { trial, steps, memory: nextMemory } = decide({ ...observed, memory, policy });
    const journal = withCurrent(disk.journal, trial);
    const changed = steps.length > 0 || !isSameRecord(trial, disk.journal.current);
    const applied = changed ? await this.#commit(disk, journal, steps) : [];
    if (!applied) return { ...UNFINISHED, nextTurnInMs: PACE_MS.hurried };
    this.#memory = nextMemory;
    this.#memoryIsOf = role;
    this.#rememberedAt = senses.now().ms;

    const lastKnownGood = applied.find((step) => step.kind === "mark-good")?.revision ?? disk.lastKnownGood;
    const tell = (told: Trial): void =>
      narrator.tell(told, {
        status: statusOf(told, { name: policy.name, node: this.parts.node, lastKnownGood }, facts.now),
        pod: live.kind === "invalid" ? disk.wayBack?.pod : live.pod,
        podUid: evidence?.uid ?? (live.kind === "invalid" ? undefined : live.pod.metadata.uid),
        fallbacks: journal.fallbacks,
      });
    // Listeners hear of a trial even if its first turn is its last.
    if (followed.state.kind === "trying" && trial.state.kind !== "trying") tell(followed);
    tell(trial);

    return {
      trial,
      settled: steps.length === 0,
      answering: isAnswering(facts.answer),
      nextTurnInMs: paceOf({ trial, facts, policy, evidence }),
    };
  }

  async #observe(disk: Disk, live: OwnLive, followed: Trial): Promise<Omit<Turn, "memory" | "policy">> {
    const { senses, target, policy, isHeld } = this.parts;
    const { state } = followed;
    const installerBusy = live.kind === "invalid" && !(await target.exclusively(() => {}));
    const known = { ...disk, live, installerBusy, held: isHeld?.(followed) ?? false };
    const atRest = isAtRest(state);
    if (live.kind === "invalid" || state.kind === "swapping" || (atRest && !policy.resident)) {
      return { trial: followed, facts: { ...known, now: senses.now() } };
    }

    // The logs come first: an answer is proven only by a start that was seen before the question.
    const logs = atRest ? undefined : senses.logs(live.pod);
    const { trial, evidence } = examine(followed, { ...known, logs, now: senses.now() }, policy);
    // A failed pod that hangs must not slow the nudges down.
    const nudging = state.kind === "returning" && !state.overdue && !state.verbatim && logs && !evidence;
    const answer = await senses.probe(live.pod, {
      proven: evidence?.proof === true || (logs !== undefined && trial.origin.trusted),
      timeoutMs: nudging ? PROBE_TIMEOUT_MS.hurried : PROBE_TIMEOUT_MS.usual,
    });
    return { trial, evidence, facts: { ...known, logs, answer, now: senses.now() } };
  }

  /** Records the intention, acts, and gives the steps that worked. Does nothing if another has written since `seen`. */
  async #commit(seen: Disk, journal: Journal, steps: Step[]): Promise<Step[] | undefined> {
    const { target, narrator } = this.parts;
    let applied: Step[] | undefined;
    const outcome = await ifUnchanged(target, seen, () => {
      target.save(journal);
      applied = steps.filter((step) => this.#attempt(step));
    });
    const locked = outcome === "locked";
    narrator.note("info", "lock", locked ? "waiting: another process holds the installer lock" : undefined);
    // The clock of a new trial runs from when it was first seen, not from when the lock came free.
    if (locked && journal.current?.state.kind === "trying" && target.read().stamp === seen.stamp) {
      target.remember(journal);
    }
    return applied;
  }

  /** A step that fails holds up no other. If it is still owed, the next turn asks for it again. */
  #attempt(step: Step): boolean {
    const { target, narrator } = this.parts;
    try {
      target.apply(step);
      narrator.note("error", step.kind, undefined);
      return true;
    } catch (error) {
      narrator.note("error", step.kind, `the step ${step.kind} failed: ${messageOf(error)}`);
      return false;
    }
  }
}

/** As stored, where an absent field and an undefined one are the same. */
function isSameRecord(a: unknown, b: unknown): boolean {
  if (a === b || typeof a !== "object" || typeof b !== "object" || !a || !b) return a === b;
  return Object.keys({ ...a, ...b }).every((key) => isSameRecord(Reflect.get(a, key), Reflect.get(b, key)));
}
