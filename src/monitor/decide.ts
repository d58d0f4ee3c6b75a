import type { Facts, Step } from "./facts.ts";
import { judge } from "./judge.ts";
import { keepWatch } from "./keep-watch.ts";
import { seeThrough } from "./see-through.ts";
import { phaseOf, type Trial } from "./trial.ts";
import type { Decision, Turn } from "./turn.ts";

/** One turn of the state machine. It has no I/O, clock or randomness, and each step that it asks for can be repeated. */
export function decide(turn: Turn): Decision {
  const { trial, memory, facts } = turn;
  const decision = advance({ ...turn, memory: { ...memory, watchingSince: memory.watchingSince ?? facts.now.ms } });
  const steps = [...decision.steps, ...owedSteps(decision.trial, facts)];
  const recorded = facts.journal.current ?? trial;
  const moved = phaseOf(decision.trial.state) !== phaseOf(recorded.state);
  return { ...decision, steps, trial: moved ? { ...decision.trial, changed: facts.now.wall } : decision.trial };
}

function advance(turn: Turn): Decision {
  const { state } = turn.trial;
  switch (state.kind) {
    case "trying":
    case "stranded":
      return judge(turn, state);
    case "swapping":
      return { trial: turn.trial, memory: {}, steps: [] };
    case "returning":
      return seeThrough(turn, state);
    case "accepted":
    case "returned":
      return keepWatch(turn);
  }
}

/** What the record promises and the disk does not show yet. Asking again each turn is what finishes an interrupted job. */
function owedSteps({ state, revision }: Trial, facts: Facts): Step[] {
  const markGood = (good: number): Step[] =>
    facts.lastKnownGood === good ? [] : [{ kind: "mark-good", revision: good }];
  switch (state.kind) {
    case "accepted":
      return markGood(revision);
    case "swapping": {
      const to = facts.wayBack?.number;
      // Guard puts a file back verbatim by itself, from its own copy.
      if (to === undefined || state.verbatim) return [];
      return [{ kind: "swap", revision, to, cause: state.cause }, ...markGood(to)];
    }
    case "returning":
    case "returned":
      return state.verbatim || facts.wayBack?.number !== state.to ? [] : markGood(state.to);
    default:
      return [];
  }
}
