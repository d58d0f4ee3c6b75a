/**
 * Every change of state, each with what it means for the rest of the record.
 *
 *   a new revision ──> Trial ──healthy long enough──> Healthy ──unhealthy with no change──> Failed (Relapsed)
 *                        ├──fails──> FallingBack ──the old revision answers──> FellBack ────────────┘
 *                        │                └──it does not, in time──> Failed (FallbackDown) ──it does──> FellBack
 *                        ├──fails, and a command added the pod──> Failed (Removed)
 *                        └──fails, with no safe fallback──> Failed (LeftInPlace)
 *
 * A revision that is Relapsed or LeftInPlace becomes Healthy when it recovers. `rollback` leads from any state to
 * FallingBack, and `confirm` from LeftInPlace to Trial. A new revision ends the trial before it, whatever its state.
 */
import type { Cause } from "../manifest/cause.ts";
import { onlyWrittenBy, withUnjudged } from "./data-mark.ts";
import type { Deadline } from "./deadline.ts";
import { revisionIn } from "./disk.ts";
import type { Facts, Judging } from "./facts.ts";
import type { Failure, TargetRecord } from "./record.ts";
import { type Goal, goalOf, liveRevision, REASON, type State, type Trial } from "./states.ts";

/** As many as guard keeps revisions. */
const REMEMBERED = 20;

/** The one way into a state. */
function enter(record: Judging, state: State, { now }: Pick<Facts, "now">): Judging {
  const { current } = record;
  const changed = state.phase === current.state.phase ? current.changed : now.wall;
  return { ...record, current: { ...current, state, changed } };
}

/** Changes what is known of the current trial, and not its phase. */
export function amend(record: Judging, changes: Partial<Trial>): Judging {
  return { ...record, current: { ...record.current, ...changes } };
}

/** A trial of the live revision, which is not yet in the record. */
export function newTrial({ lastTrial }: TargetRecord, state: State, facts: Facts): Trial {
  const { live, installation, owner, now } = facts;
  const usualArrival = owner === "guard" ? "edited" : "installed";
  return {
    id: lastTrial + 1,
    revision: live.revision,
    arrival: live.kind === "revision" ? live.arrival : usualArrival,
    installation: installation?.stamp,
    digest: live.kind === "revision" ? live.digest : undefined,
    began: now.wall,
    changed: now.wall,
    renewals: 0,
    state,
  };
}

/** Ends the current trial, whatever its state. */
export function begin(record: TargetRecord, trial: Trial): Judging {
  const ended = record.current;
  // What guard found in place may have been edited before it could be accepted, and be all there is to go back to.
  const isOnlyChoice = record.good === undefined && ended?.arrival === "found" && ended.state.phase === "Trial";
  const hadWorked = isOnlyChoice && ended.wasReady && !ended.approval;
  return {
    ...numbered(hadWorked ? withGood(record, ended.revision) : record, trial),
    current: trial,
    unusable: undefined,
    requested: undefined,
    added: record.added === trial.digest ? record.added : undefined,
  };
}

/** Begins a further trial of the revision that is live after the current one's verdict. */
export function beginAfterVerdict(record: Judging, facts: Facts): Judging {
  const { current } = record;
  const { live } = facts;
  return begin(record, {
    ...newTrial(record, current.state, facts),
    revision: liveRevision(current),
    arrival: current.arrival,
    digest: live.kind === "invalid" ? undefined : live.digest,
    wasReady: true,
  });
}

export function resumeTrial(record: Judging, deadline: Deadline, facts: Facts): Judging {
  return enter(record, { phase: "Trial", deadline }, facts);
}

/** A person wants to keep a revision that was left in place, and takes the place of every approval. */
export function overruleVerdict(record: Judging, deadline: Deadline, facts: Pick<Facts, "now">): Judging {
  const { state } = record.current;
  const isEmpty = "cause" in state && state.cause.reason === REASON.emptyCluster;
  const kept = isEmpty ? amend({ ...record, emptyDataMadeAt: undefined }, { keepsEmptyCluster: true }) : record;
  return enter(amend(kept, { approval: undefined }), { phase: "Trial", deadline }, facts);
}

export function accept(record: Judging, facts: Facts): Judging {
  const { revision, digest = "" } = record.current;
  const { [digest]: _, ...failures } = record.failures;
  const data = onlyWrittenBy(record.data, revisionIn(facts, revision));
  return enter({ ...withGood(record, revision), failures, data }, { phase: "Healthy" }, facts);
}

export function leaveInPlace(record: Judging, cause: Cause, facts: Facts): Judging {
  return enter(withFailure(record, cause, 0, facts), { phase: "Failed", kind: "LeftInPlace", cause }, facts);
}

/** Whoever puts the same manifest there by hand afterwards wants it to stay. */
export function beginRemoval(record: Judging, cause: Cause, facts: Facts): Judging {
  const ended = { ...record, added: undefined, unusable: undefined, rescue: undefined };
  return enter(ended, { phase: "Failed", kind: "Removed", cause }, facts);
}

export function beginFallback(record: Judging, goal: Goal, facts: Facts): Judging {
  const { to, cause } = goal;
  const isByPerson = [REASON.manual, REASON.notConfirmed, REASON.notVerified].some((reason) => reason === cause.reason);
  const failed = withFailure(record, cause, isByPerson ? 0 : 1, facts);
  const previous = record.previous.filter((older) => older < to);
  return enter({ ...failed, good: to, previous, rescue: undefined }, { phase: "FallingBack", fallback: goal }, facts);
}

/** The fallback's manifest is seen on the disk. */
export function noteSwap(record: Judging, goal: Goal, deadline: Deadline, facts: Facts): Judging {
  const { to, force } = goal;
  // The failed revision was proven harmless, or it would be among the used ones or not have been undone.
  const data = force ? onlyWrittenBy(record.data, revisionIn(facts, to)) : { ...record.data, unproven: undefined };
  return enter({ ...record, good: to, data }, { phase: "FallingBack", fallback: goal, deadline }, facts);
}

/** The fallback's manifest has been damaged, so the swap is owed again. */
export function repeatSwap(record: Judging, fallback: Goal, facts: Facts): Judging {
  const owing = amend({ ...record, rescue: undefined }, { installation: facts.installation?.stamp });
  return enter(owing, { phase: "FallingBack", fallback }, facts);
}

/** The revision that was swapped in has failed with a changed file, which now goes back too. */
export function widenFallback(record: Judging, fallback: Goal, deadline: Deadline, facts: Facts): Judging {
  return enter(record, { phase: "FallingBack", fallback, deadline }, facts);
}

export function finishFallback(record: Judging, fallback: Goal, facts: Facts): Judging {
  return enter(record, { phase: "FellBack", fallback }, facts);
}

export function giveUpOnFallback(record: Judging, fallback: Goal, cause: Cause, facts: Facts): Judging {
  return enter(record, { phase: "Failed", kind: "FallbackDown", cause, fallback }, facts);
}

/** The verdict before it stays in the history. */
export function relapse(record: Judging, cause: Cause, facts: Facts): Judging {
  const next = amend(beginAfterVerdict(record, facts), { noFallback: "no edit caused this", wasReady: undefined });
  return enter(next, { phase: "Failed", kind: "Relapsed", cause }, facts);
}

/** The save gets a verdict of its own, and the current trial is left alone. */
export function rejectUnusable(record: Judging, cause: Cause, facts: Facts): Judging {
  const { state, revision } = record.current;
  const fallback = { to: goalOf(state)?.to ?? revision, cause };
  const unusable = newTrial(record, { phase: "FallingBack", fallback }, facts);
  return {
    ...numbered(record, unusable),
    unusable,
    data: { ...withUnjudged(record.data, facts), upTo: unusable.revision },
  };
}

/** The previous bytes are seen on the disk again. */
export function finishPutBack(record: Judging, unusable: Trial, { now }: Facts): Judging {
  const fallback = goalOf(unusable.state);
  return fallback
    ? { ...record, unusable: { ...unusable, state: { phase: "FellBack", fallback }, changed: now.wall } }
    : record;
}

/** A person has asked for this manifest, so it gets a trial however often it has failed. */
export function forgive(record: TargetRecord, digest: string): TargetRecord {
  const failure = record.failures[digest];
  if (!failure || failure.undone < 2) return record;
  return { ...record, failures: { ...record.failures, [digest]: { ...failure, undone: 1 } } };
}

/** An installer has made a revision live that nothing will judge. */
export function endUnjudged(record: TargetRecord, revision: number): TargetRecord {
  const { data } = record;
  const upTo = data.upTo === undefined ? undefined : Math.min(data.upTo, revision - 1);
  return { ...record, current: undefined, rescue: undefined, data: { ...data, upTo } };
}

/** With files that were saved after it failed, the same manifest may well work. */
export function hasOtherFiles({ at }: Failure, { files, monotonic }: Facts): boolean {
  return files !== undefined && monotonic(at) < files.writtenAt;
}

function numbered<T extends TargetRecord>(record: T, { id, revision }: Trial): T {
  return { ...record, lastTrial: id, lastRevision: Math.max(record.lastRevision, revision) };
}

function withGood<T extends TargetRecord>(record: T, revision: number): T {
  const { good, previous } = record;
  const earlier = good === undefined ? previous : [good, ...previous];
  return { ...record, good: revision, previous: earlier.filter((each) => each !== revision).slice(0, REMEMBERED) };
}

function withFailure(record: Judging, cause: Cause, undone: number, facts: Facts): Judging {
  const { digest } = record.current;
  if (digest === undefined) return record;
  const { [digest]: earlier, ...others } = record.failures;
  const undoneBefore = earlier && !hasOtherFiles(earlier, facts) ? earlier.undone : 0;
  const failure = {
    undone: undoneBefore + undone,
    at: facts.now.wall,
    cause: undone > 0 ? cause : (earlier?.cause ?? cause),
  };
  return { ...record, failures: Object.fromEntries([...Object.entries(others), [digest, failure]].slice(-REMEMBERED)) };
}
