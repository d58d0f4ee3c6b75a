/** A command follows its own change to the end, and never reports another's verdict. */
import { isAtRest, type Trial } from "../policy/states.ts";
import { statusOf } from "../policy/status.ts";
import type { FreshView } from "../status/view.ts";
import { allTrials, type Stored } from "../store/history.ts";
import type { Change } from "./request.ts";

const REPLACED = { reason: "Replaced", message: "this change was replaced by another save before it had a verdict" };

/** How the change stands, given how its target does. `stored` must be no older than the view. */
export function viewOfChange(fresh: FreshView, { digest, after }: Change, stored: Stored): FreshView {
  const { view } = fresh;
  const later = allTrials(stored).filter(({ id }) => id > after);
  const own = later.find((trial) => trial.digest === digest);
  // Whatever the view says is about the manifest before it, or about one that guard has yet to record.
  if (later.length === 0) return { ...fresh, view: { ...view, pending: true } };
  if (own && own === later[0])
    return view.revision === own.revision || view.undone ? fresh : { ...fresh, view: { ...view, pending: true } };

  const about = {
    ...view,
    pending: false,
    undone: undefined,
    removedTo: undefined,
    fallbackTo: undefined,
    awaits: undefined,
    reason: undefined,
    message: undefined,
  };
  // An unusable save is put back, and the trial that it interrupted goes on.
  const goesOn = own !== undefined && own.id === stored.record.current?.id;
  if (own && (goesOn || hasVerdict(own))) return { view: { ...about, ...statusOf(own, view) } };
  return { view: { ...about, phase: "Failed", revision: own?.revision ?? view.revision, ...REPLACED } };
}

function hasVerdict({ state }: Trial): boolean {
  return isAtRest(state) || state.phase === "Failed";
}
