/**
 * Keeps the record of how data may have been written.
 *
 * 1. A manifest's data settings are unproven from the moment that it is seen.
 * 2. Only a fallback clears them, and only with the proof of `data-proof.ts`.
 * 3. Anything else moves them to `used`: an answer, a pod whose logs have gone, a reboot, another save.
 * 4. `used` shrinks only when a revision is accepted, or on `--force`.
 */
import { onceAccepted } from "../components/data.ts";
import { mayHaveWritten, underRescue, withStarts } from "./data-proof.ts";
import { type Disk, isNewlyWritten, type Live, type Revision, revisionIn, wantedRevision } from "./disk.ts";
import { isEqual } from "./equal.ts";
import type { Facts, Judging } from "./facts.ts";
import type { DataMark, Writer } from "./record.ts";
import type { Running } from "./running.ts";
import type { Trial } from "./states.ts";
import { gapAfter } from "./unseen-edit.ts";

const VERSIONS_KEPT = 20;

/** The mark after this turn's facts. `facts.record` is the record as the last turn left it. */
export function updatedMark({ current: trial, data }: Judging, facts: Facts): DataMark {
  const { live } = facts;
  let mark = withVersions(data, trial, facts);
  mark = { ...mark, gap: gapAfter(mark, facts) };
  if (isAnotherSave(trial, facts)) mark = afterAnotherSave(mark, facts);
  mark = withUnjudged(mark, facts);
  if (facts.revisions.length > 0) mark = { ...mark, upTo: Math.max(mark.upTo ?? live.revision, live.revision) };
  return withLiveSettings(mark, trial, facts);
}

/** Counts as used whatever has come and gone since the last turn. */
export function withUnjudged(mark: DataMark, facts: Facts): DataMark {
  return unjudgedWriters(mark, facts).reduce(withUsed, mark);
}

export function unjudgedWriters(mark: DataMark, facts: Facts): Writer[] {
  const stored = skippedRevisions(facts, facts.live).map((revision) => writerOf(revision, mark));
  return [...stored, ...facts.passedOver.map((settings) => ({ settings }))];
}

/** After an acceptance, or a forced fallback, only this revision's data counts. */
export function onlyWrittenBy(mark: DataMark, revision: Revision | undefined): DataMark {
  if (!revision) return mark;
  const { settings } = writerOf(revision, mark);
  const { upTo, versions } = mark;
  return { used: [{ revision: revision.number, settings: onceAccepted(settings) }], upTo, versions };
}

/** A revision's settings, with the version that its program announced in place of its image's tag. */
export function writerOf({ number, settings }: Revision, { versions }: DataMark): Required<Writer> {
  const version = versions[number];
  return { revision: number, settings: version ? { ...settings, version } : settings };
}

/** Stored revisions that no turn has seen, as where an installer ran with no monitor. Any of them may have run. */
export function skippedRevisions({ record, revisions, fallbackTarget }: Disk, live: Live): Revision[] {
  // A fallback was made only because its target could read what those before it had written.
  if (live.kind === "fallback") return [];
  const upTo = record.data.upTo ?? record.good ?? fallbackTarget?.number ?? live.revision;
  return revisions.filter(({ number }) => number > upTo && number < live.revision);
}

/** The same manifest counts too, where it may have been away in between. */
function isAnotherSave({ id, digest }: Trial, facts: Facts): boolean {
  const { record, live, sawEverySave, passedOver } = facts;
  const { current } = record;
  if (id !== current?.id && digest !== current?.digest) return true;
  const mayHaveBeenAway = !sawEverySave || passedOver.length > 0 || current?.state.phase === "FallingBack";
  return mayHaveBeenAway && isNewlyWritten(facts, live);
}

function afterAnotherSave(mark: DataMark, { record, live, sawEverySave }: Facts): DataMark {
  const { unproven } = mark;
  if (!unproven) return mark;
  // Its fallback had been decided, so it was proven harmless at the last look.
  const wasProven = record.current?.state.phase === "FallingBack" && (sawEverySave || live.kind === "fallback");
  return { ...(wasProven || unproven.cannotStart ? mark : withUsed(mark, unproven)), unproven: undefined };
}

function withLiveSettings(mark: DataMark, trial: Trial, facts: Facts): DataMark {
  const { live, now } = facts;
  const revision = revisionIn(facts, wantedRevision(live));
  if (!revision) return mark;
  const writer = writerOf(revision, mark);
  const asUsed = (): DataMark => ({ ...withUsed(mark, writer), unproven: undefined });
  if (live.kind === "fallback") return withUsed(mark, writer);
  // An installer's file has been damaged, and nothing shows how far its pod had got.
  if (live.kind === "invalid") return asUsed();
  const isUsed = mark.used.some((each) => each.revision === writer.revision || isEqual(each.settings, writer.settings));
  if (isUsed || mark.gap || trial.wasReady) return asUsed();

  const noted = { boot: now.boot, harmlessStarts: 0, ...mark.unproven, ...writer };
  const unproven = live.rescueStage ? underRescue(noted, revision.pod, facts) : noted;
  if (!unproven || mayHaveWritten(unproven, revision.pod, facts)) return asUsed();
  return { ...mark, unproven: withStarts(unproven, revision.pod, facts) };
}

function withUsed(mark: DataMark, { revision, settings }: Writer): DataMark {
  if (mark.used.some((each) => isEqual(each.settings, settings))) return mark;
  // A revision's version may be learned after it is first noted.
  const isOutdated = (each: Writer): boolean =>
    each.revision === revision && isEqual({ ...each.settings, version: settings.version }, settings);
  return { ...mark, used: [...mark.used.filter((each) => !isOutdated(each)), { revision, settings }] };
}

/** Where it is not known which pod answers, the first answer is the replaced pod's, and the latest the new one's. */
function withVersions(mark: DataMark, { revision, replaced }: Trial, facts: Facts): DataMark {
  const { live, running, answer, pods = [] } = facts;
  if (live.kind !== "revision") return mark;
  const loggedBy = (isNew: boolean): string | undefined =>
    pods
      .filter(({ uid }) => running.kind !== "unknown" && (running.kind === "new" && uid === running.uid) === isNew)
      .flatMap(({ containers }) => Object.values(containers).flat())
      .toSorted((a, b) => a.startedAt - b.startedAt)
      .findLast((run) => run.version)?.version;
  const servedUnless = (kind: Running["kind"]): string | undefined =>
    running.kind === kind ? undefined : answer?.version;

  const versions = { ...mark.versions };
  const own = loggedBy(true) ?? servedUnless("previous");
  if (own) versions[revision] = own;
  const before = revisionIn(facts, replaced);
  const isUntold = before && !before.settings.version && !versions[before.number];
  const theirs = isUntold && (servedUnless("new") ?? loggedBy(false));
  if (theirs) versions[before.number] = theirs;
  return { ...mark, versions: Object.fromEntries(Object.entries(versions).slice(-VERSIONS_KEPT)) };
}
