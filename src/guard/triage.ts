import { type Cause, cause } from "../manifest/cause.ts";
import type { InvalidManifest, Manifest } from "../manifest/parse.ts";
import { allContainers, flagsOf, type Pod } from "../manifest/pod.ts";
import { validate } from "../manifest/validate.ts";
import { INVALID, SHADOWED } from "../monitor/diagnose.ts";
import { allTrials, type Journal } from "../monitor/journal.ts";
import { isFallback, MANUAL, type Trial } from "../monitor/trial.ts";

const FAILURES_FORGIVEN = 2;

export interface Arrival {
  name: string;
  edit: Manifest | InvalidManifest;
  /** The manifest that it replaced. Absent when guard meets the file for the first time. */
  before?: Manifest;
  journal: Journal;
  stoodAside: boolean;
  retryAllowed: boolean;
  /** Whether a manifest that parses may be undone without a trial. */
  mayUndoAtOnce: boolean;
}

export type Treatment =
  { kind: "undo"; cause: Cause } | { kind: "adopt"; noWayBack: string } | { kind: "try"; noWayBack?: string };

/** What to do with a manifest that guard has not accounted for. */
export function triage(arrival: Arrival): Treatment {
  const { name, edit, before, journal, stoodAside, retryAllowed, mayUndoAtOnce } = arrival;
  if (edit.kind === "invalid") return { kind: "undo", cause: cause(INVALID, `${name}: ${edit.problem}`) };
  if (!before) return { kind: "adopt", noWayBack: "guard found it so" };
  // Where the old manifest had the same fault, this kubelet puts up with it.
  const refusal = validate(edit.pod);
  if (mayUndoAtOnce && refusal && refusal !== validate(before.pod)) {
    return { kind: "undo", cause: cause(INVALID, `${name}: ${refusal}`) };
  }
  if (edit.digest !== before.digest && stoodAside) {
    return { kind: "adopt", noWayBack: "it came while guard stood aside" };
  }
  if (isKnownNotToWork(journal.current)) {
    return { kind: "try", noWayBack: "the manifest before it did not work either" };
  }
  const failures = failuresOf(edit.digest, journal);
  const [last] = failures;
  const forgiven = failures.length < FAILURES_FORGIVEN || retryAllowed || edit.digest === before.digest;
  if (!last || forgiven || !mayUndoAtOnce) return { kind: "try" };
  const note = " (undone at once, since it has failed twice; `startup-monitor retry` gives it another trial)";
  return { kind: "undo", cause: cause(last.reason, last.message.replace(note, "") + note) };
}

function isKnownNotToWork(trial: Trial | undefined): boolean {
  if (!trial) return false;
  const { state } = trial;
  if (state.kind === "returning") return state.overdue !== undefined;
  if (state.kind === "stranded") return state.cause.reason !== SHADOWED && trial.noWayBack !== undefined;
  return state.kind === "trying" && trial.noWayBack !== undefined && !(trial.adopted && trial.wasReady);
}

/** Why this very pod was undone since it last worked, newest first. */
function failuresOf(digest: string, journal: Journal): Cause[] {
  const trials = allTrials(journal).filter((trial) => trial.digest === digest);
  const worked = trials.findIndex(({ state }) => state.kind === "accepted");
  return (worked < 0 ? trials : trials.slice(0, worked)).flatMap(({ state }) =>
    isFallback(state) && state.cause.reason !== MANUAL ? [state.cause] : [],
  );
}

/** kubeadm writes its manifests anew at each upgrade, without the flags that were added by hand. */
export function droppedFlags(before: Pod, after: Pod): string[] {
  const names = (pod: Pod): string[] => allContainers(pod).flatMap((container) => [...flagsOf(container).keys()]);
  const kept = names(after);
  return names(before).flatMap((name) => (kept.includes(name) ? [] : [`--${name}`]));
}
