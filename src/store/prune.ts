import { validManifest } from "../fs/manifests.ts";
import { revisionLabel } from "../manifest/pod.ts";
import { goalOf, isAtRest, liveRevision, type Trial } from "../policy/states.ts";
import type { DiskTarget } from "./disk-target.ts";
import { monitoredRevision } from "./installed-target.ts";
import { writeRecord } from "./record-file.ts";
import { removeRevision } from "./revision-store.ts";
import { linkedRevision, prunedUpTo, revisionNumbers } from "./revisions.ts";

/** Removes all but the newest revisions and those in use, and gives their numbers. Call it under the lock. */
export function pruneRevisions(target: DiskTarget, keep: number): number[] {
  const { layout, livePath } = target;
  const { record, linked, fallbackTarget } = target.read();
  const { current, good } = record;
  const live = validManifest(livePath);
  const monitored = monitoredRevision(layout);
  const undecided = monitored !== undefined || (current && !isAtRest(current.state));
  const inUse = [
    ...[good, linked, monitored, linkedRevision(layout, livePath), live && revisionLabel(live.pod)],
    undecided ? fallbackTarget?.number : undefined,
    ...(current ? revisionsNeededBy(current) : []),
  ];
  const doomed = revisionNumbers(layout)
    .slice(keep)
    .filter((number) => !inUse.includes(number));
  if ((doomed[0] ?? -1) > prunedUpTo(layout)) writeRecord(layout.pruneMark, { upTo: doomed[0] });
  for (const number of doomed) removeRevision(layout, number);
  return doomed.toReversed();
}

function revisionsNeededBy(trial: Trial): (number | undefined)[] {
  const { state, revision, replaced } = trial;
  return isAtRest(state) ? [liveRevision(trial)] : [revision, replaced, goalOf(state)?.to];
}
