/**
 * Hurries the kubelet, which makes a replacement pod wait up to 15 s unless its manifest changes.
 *
 * A fallback is ours, so its `nudge` annotation is counted up until its pod is made. A person's manifest must end as
 * their own bytes. It has the annotation while the previous pod stops, and to take that off is the change that starts it.
 */
import { fallbackNote } from "../manifest/annotations.ts";
import type { LiveFallback, LiveRevision } from "./disk.ts";
import type { Facts, Judging, Step, Turn } from "./facts.ts";
import { replacementMs } from "./health.ts";
import { type Goal, goalOf, isAtRest, isSwapped, type RestartStage } from "./states.ts";

/** Without a pinned UID each change is a new pod, which needs time to show itself before the next would stop it. */
const NUDGE_EVERY_MS = { pinned: 450, unpinned: 1900, whileStopping: 5000 };
/** The kubelet lists sandboxes each second, and lets the next pod start once it has seen the last one stopped. */
const RELIST_MS = 1100;
/** From when the previous pod's sandbox has stopped until the kubelet has done with that pod. */
const CLEAN_UP_MS = 2500;
/** After a rescue, the kubelet may take a minute or two to find the API and stop the revived pod. */
const GIVE_UP_MS = 300_000;
/** An annotation that is older was left by a process that was killed. Its pod is not restarted to be rid of it. */
const LEFTOVER_MS = 60_000;

export function nudges(turn: Turn, { current: { state, restart }, data }: Judging): Step[] {
  const { live } = turn.facts;
  const goal = goalOf(state);
  if (isAtRest(state) || live.kind === "invalid" || live.rescueStage) return [];
  if (restart === "owed" && !goal) return [{ kind: "begin-restart" }];
  // The kubelet would replace a pod that has started, and delete the logs that show whether it reached its data.
  if (live.kind === "revision" && data.unproven?.lastStart) return [];
  if (live.kind === "revision") return !goal && isBeingHurried(turn.facts) ? nudgeRevision(turn, live, restart) : [];
  return goal && state.phase === "FallingBack" && isSwapped(state) ? nudgeFallback(turn, goal, live) : [];
}

/** Whether a person's manifest still has to get its own bytes back. */
export function isBeingHurried({ live, running, now, monotonic }: Facts): boolean {
  // A fallback keeps its nudge, also when its pod goes on as another revision.
  if (live.kind !== "revision" || live.nudges === 0 || fallbackNote(live.pod)) return false;
  return running.kind === "previous" || now.ms - monotonic(live.changedAt) < LEFTOVER_MS;
}

function nudgeRevision({ facts, timers }: Turn, live: LiveRevision, restart: RestartStage | undefined): Step[] {
  const isGone = timers.hasLasted("previousStopped", CLEAN_UP_MS, !previousPodRuns(facts));
  // Without its nudge, the manifest of a restart asks nothing of the kubelet.
  const isLate = timers.hasLasted("watching", GIVE_UP_MS) && !restart;
  if (isGone || isLate || facts.running.kind === "new") return [{ kind: "write", revision: live.revision }];
  const isDue = timers.hasLasted("sinceNudge", NUDGE_EVERY_MS.whileStopping, previousPodRuns(facts), live.nudges);
  return isDue ? [{ kind: "nudge", count: live.nudges + 1 }] : [];
}

function previousPodRuns({ pods, running }: Facts): boolean {
  const pod = pods?.find(({ uid }) => uid === running.uid);
  return pod !== undefined && !pod.stopped && Object.values(pod.containers).some((runs) => runs.length > 0);
}

function nudgeFallback({ facts, settings, timers }: Turn, goal: Goal, live: LiveFallback): Step[] {
  const { running, pods, shadow } = facts;
  // Only a list that is known to show this kubelet's pods can tell when to stop.
  const failedPodHasGone = running.kind === "unknown" && !running.uid && pods && goal.failedPod;
  const waitsForPod = running.kind === "previous" || failedPodHasGone;
  if (!settings.nudge || !waitsForPod || shadow || timers.hasLasted("watching", replacementMs(facts))) return [];
  const interval = NUDGE_EVERY_MS[live.pod.metadata.uid ? "pinned" : "unpinned"];
  const sinceNudge = timers.elapsed("sinceNudge", true, live.nudges) ?? 0;
  const sinceStop = timers.elapsed("previousStopped", pods?.find(({ uid }) => uid === running.uid)?.stopped === true);
  // A nudge that comes a moment too early costs a whole interval.
  const aimsAtStop = sinceStop !== undefined && sinceStop < sinceNudge && interval > RELIST_MS;
  const isDue = aimsAtStop ? sinceStop >= RELIST_MS : sinceNudge >= interval;
  return isDue ? [{ kind: "nudge", count: live.nudges + 1 }] : [];
}
