import type { LiveFallback, Step, Turn } from "./facts.ts";
import { replacementMs } from "./health.ts";
import type { Fallback } from "./states.ts";

/** Without a pinned UID each change is a new pod, which needs time to show itself before the next would stop it. */
const NUDGE_EVERY_MS = { pinned: 450, unpinned: 1900 };
/** The kubelet lists sandboxes each second, and lets the next pod start once it has seen the last one stopped. */
const RELIST_MS = 1100;

/** A replacement pod waits 12 to 15 s unless its manifest changes, so a fallback is changed until its pod is made. */
export function nudges({ facts, settings, timers }: Turn, fallback: Fallback, live: LiveFallback): Step[] {
  const { running, pods, shadow } = facts;
  // Only a list that is known to show this kubelet's pods can tell when to stop.
  const failedPodHasGone = running.kind === "unknown" && !running.uid && pods && fallback.failedPod;
  const waitsForPod = running.kind === "previous" || failedPodHasGone;
  if (!settings.nudge || !waitsForPod || shadow || fallback.exact) return [];
  if (timers.lasted("watching") > replacementMs(facts)) return [];
  const interval = NUDGE_EVERY_MS[live.pod.metadata.uid ? "pinned" : "unpinned"];
  const sinceNudge = timers.lasted(`nudge ${live.nudges}`);
  const sinceStop = timers.lasted("stopped", pods?.find(({ uid }) => uid === running.uid)?.stopped === true);
  // A nudge that comes a moment too early costs a whole interval.
  const aimsAtStop = sinceStop >= 0 && sinceStop < sinceNudge && interval > RELIST_MS;
  const isDue = aimsAtStop ? sinceStop >= RELIST_MS : sinceNudge >= interval;
  return isDue ? [{ kind: "nudge", count: live.nudges + 1 }] : [];
}
