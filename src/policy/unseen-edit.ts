/** A person may save a manifest, and replace it, while nothing watches. Only the list of pods can rule that out. */
import type { Monotonic } from "./deadline.ts";
import { isNewlyWritten, type Live, liveTrial } from "./disk.ts";
import type { PodInstance } from "./evidence.ts";
import type { Facts } from "./facts.ts";
import { type Baseline, type DataMark, latestTrial } from "./record.ts";
import { hasChangedSince, mayBeUp } from "./starts.ts";
import { isAtRest } from "./states.ts";

/** Whether a manifest that nobody saw may have run between the recorded one and the live one. */
export function mayHaveMissedAnEdit(facts: Facts): boolean {
  const { owner, record, live, pods, sawEverySave, monotonic } = facts;
  if (owner === "installer" || !isNewlyWritten(facts, live)) return false;
  const wasAtRest = record.current !== undefined && isAtRest((latestTrial(record) ?? record.current).state);
  // While a change is under way, a write of the same manifest is our own, and a pod that is new is that change's.
  if (!wasAtRest && liveTrial(facts)) return false;
  if (!sawEverySave) return !showsNoOtherPod(record.baseline, live, pods, monotonic);
  return wasAtRest && facts.passedOver.length === 0 && showsUnseenPod(record.baseline, live, pods, monotonic);
}

export function gapAfter({ gap }: DataMark, facts: Facts): DataMark["gap"] {
  const { owner, live, passedOver } = facts;
  // An installer stores each revision before it runs, so none is left to guess at.
  if (owner === "installer") return undefined;
  const isUsable = live.kind === "fallback" || (live.kind === "revision" && !live.refusal);
  const hasClue = isUsable || passedOver.length > 0;
  if (mayHaveMissedAnEdit(facts)) return { hasClue };
  return gap && { hasClue: gap.hasClue || hasClue };
}

/** Whether the list shows a pod that neither the recorded manifest nor the live one has made. */
function showsUnseenPod(
  before: Baseline | undefined,
  live: Live,
  pods: PodInstance[] | undefined,
  monotonic: Monotonic,
): boolean {
  if (!before?.starts || !pods) return false;
  const news = pods.filter((pod) => pod.uid !== before.pod && hasChangedSince(before, pod));
  return news.length > 1 || news.some((pod) => !mayBeOwnPod(pod, live, monotonic));
}

/** Whether the list proves that there was no such pod. A pod's folder outlasts those of the pods before it. */
function showsNoOtherPod(
  before: Baseline | undefined,
  live: Live,
  pods: PodInstance[] | undefined,
  monotonic: Monotonic,
): boolean {
  const recorded = pods?.find(({ uid }) => uid === before?.pod);
  if (!pods || !recorded || showsUnseenPod(before, live, pods, monotonic)) return false;
  // A folder that was there already does not show that its pod has come and gone again.
  return mayBeUp(recorded) || pods.every((pod) => pod === recorded || mayBeOwnPod(pod, live, monotonic));
}

function mayBeOwnPod({ createdAt }: PodInstance, live: Live, monotonic: Monotonic): boolean {
  return live.kind !== "invalid" && monotonic(live.changedAt) <= monotonic(createdAt);
}
