/**
 * Until it has heard from the API server, a freshly started kubelet deletes no pod. So it never stops a failed
 * kube-apiserver, and the fallback waits for ever. It does still update a pod in place, and this uses that:
 *
 * 1. stop:   the failed pod's UID with an absent image, which makes the kubelet stop its containers.
 * 2. forget: the ordinary fallback, so that the next write is a new pod. A rename in place panics the kubelet.
 * 3. revive: the failed pod's UID with the old revision, its containers renamed to escape their crash back-off.
 * 4. Once that answers, the ordinary fallback again, so that no later manifest is an update in place.
 *
 * The stage is recorded before its manifest is written, and is repeated in full after a kill.
 */

import { programOf } from "../components/program.ts";
import type { Rescue } from "../manifest/fallback.ts";
import { allContainers, gracePeriodMs } from "../manifest/pod.ts";
import { type LiveFallback, type Step, storedPod, type Turn } from "./facts.ts";
import { isPortClosed } from "./health.ts";
import type { Fallback } from "./states.ts";

/** How long after the failed pod's grace a working kubelet has surely started the fallback. */
const STUCK_AFTER_MS = { nudged: 10_000, unaided: 30_000 };
const STOP_MS = { least: 5000, most: 30_000 };
const FORGET_MS = 2000;
const REVIVE_MS = 90_000;

export interface RescueMove {
  fallback: Fallback;
  steps: Step[];
}

/** The next move of a rescue, or nothing when none is needed. */
export function rescue(turn: Turn, fallback: Fallback, live: LiveFallback): RescueMove | undefined {
  const { facts, timers } = turn;
  const { to, cause, failedPod, rescue: underway } = fallback;
  const swap = { revision: live.revision, to, cause };
  const enter = (next: Rescue, pod: string): RescueMove => ({
    fallback: { ...fallback, failedPod: pod, rescue: next },
    steps: [{ kind: "rescue", ...swap, failedPod: pod, rescue: next }],
  });
  const finish: RescueMove = { fallback: { ...fallback, rescue: undefined }, steps: [{ kind: "swap", ...swap }] };
  if (!underway || !failedPod) {
    // A rescue whose record was lost must not leave its manifest behind.
    if (live.rescueStage) return finish;
    const stuckPod = podThatBlocks(turn, fallback, live);
    return stuckPod
      ? enter({ stage: "stop", round: Math.floor(facts.now.ms / 1000).toString(36) }, stuckPod)
      : undefined;
  }
  if (live.rescueStage !== underway.stage) return enter(underway, failedPod);

  // A kubelet that is down would miss a stage, and see the rename in place.
  const spent = timers.lasted(`rescue ${underway.stage}`, facts.kubelet !== "down");
  const wait: RescueMove = { fallback, steps: [] };
  switch (underway.stage) {
    case "stop":
      if (isPortClosed(facts.answer) && spent >= STOP_MS.least)
        return enter({ ...underway, stage: "forget" }, failedPod);
      return spent >= STOP_MS.most ? finish : wait;
    case "forget":
      return spent >= FORGET_MS ? enter({ ...underway, stage: "revive" }, failedPod) : wait;
    case "revive":
      return facts.answer?.kind === "healthy" || spent >= REVIVE_MS ? finish : wait;
  }
}

/** The UID of the pod that the kubelet has not stopped, once the fallback is surely stuck behind it. */
function podThatBlocks({ facts, settings, timers }: Turn, fallback: Fallback, live: LiveFallback): string | undefined {
  const { running, answer, pods } = facts;
  const failed = storedPod(facts, live.revision);
  const pod = running.kind === "new" ? undefined : pods?.find(({ uid }) => uid === running.uid);
  const excused = facts.shadow || facts.dependencyDown || facts.kubelet === "down" || fallback.exact;
  if (!pod || !failed || excused || programOf(live.pod)?.name !== "kube-apiserver") return undefined;
  // Where it is not known to be another manifest's, the pod may be the fallback's own.
  if (running.kind === "unknown" && pod.uid !== fallback.failedPod) return undefined;
  // The first stage repeats the failed manifest's containers, and must not rename one.
  const started = Object.entries(pod.containers).filter(([, runs]) => runs.length > 0);
  const isKnown = allContainers(failed).some(({ name }) => started.some(([each]) => each === name));
  if (!isKnown && started.length > 0) return undefined;
  // An API server that serves lets the kubelet go on by itself, though it may take a minute to notice.
  const serving = answer?.kind === "healthy" || (answer?.kind === "unhealthy" && answer.serving);
  const wasNudged = settings.nudge && live.nudges > 0 && running.uid === fallback.failedPod;
  const margin = wasNudged ? STUCK_AFTER_MS.nudged : STUCK_AFTER_MS.unaided;
  return timers.lasted("stuck", !serving) >= gracePeriodMs(failed) + margin ? pod.uid : undefined;
}
