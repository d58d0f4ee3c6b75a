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

import { API_SERVER, allContainers, gracePeriodMs } from "../manifest/pod.ts";
import { isPortClosed } from "./answer.ts";
import { deadlineIn } from "./deadline.ts";
import type { LiveFallback, Step } from "./facts.ts";
import { fallbackTimeoutMs } from "./follow.ts";
import { hasRuns } from "./origin.ts";
import type { Rescue, Returning } from "./trial.ts";
import type { Decision, Turn } from "./turn.ts";

/** How long after the failed pod's grace a working kubelet has surely started the fallback. */
const STUCK_AFTER_MS = { nudged: 10_000, unaided: 30_000 };
const STOP_MS = { least: 5000, most: 30_000 };
const FORGET_MS = 2000;
const REVIVE_MS = 90_000;

/** The next move of a rescue, or nothing when none is needed. */
export function rescue(turn: Turn, state: Returning, live: LiveFallback): Decision | undefined {
  const { facts, memory, trial, evidence } = turn;
  const { failedPod, rescue: underway } = state;
  if (!underway || !failedPod) {
    // A rescue whose record was lost must not leave its manifest behind.
    if (live.rescueStage) return settle(turn, state);
    const round = Math.floor(facts.now.ms / 1000).toString(36);
    const stuckPod = evidence ? undefined : podThatBlocks(turn, state);
    return stuckPod ? enter(turn, { ...state, failedPod: stuckPod }, { stage: "stop", round }) : undefined;
  }
  if (live.rescueStage !== underway.stage) return enter(turn, state, underway);

  const stageSince = memory.stageSince ?? facts.now.ms;
  const spent = facts.now.ms - stageSince;
  const waiting: Decision = { trial, memory: { ...memory, stageSince }, steps: [] };
  switch (underway.stage) {
    case "stop": {
      const stopped = isPortClosed(facts.answer);
      if (stopped && spent >= STOP_MS.least) return enter(turn, state, { ...underway, stage: "forget" });
      return spent >= STOP_MS.most ? settle(turn, state) : waiting;
    }
    case "forget":
      return spent >= FORGET_MS ? enter(turn, state, { ...underway, stage: "revive" }) : waiting;
    case "revive":
      if (facts.answer?.kind !== "healthy") return spent >= REVIVE_MS ? settle(turn, state) : waiting;
      return settle(turn, { ...state, deadline: deadlineIn(fallbackTimeoutMs(turn.policy), facts.now) });
  }
}

/** The UID of the pod that the kubelet has not stopped, once the fallback is surely stuck behind it. */
function podThatBlocks({ facts, memory, policy, trial }: Turn, state: Returning): string | undefined {
  const log = facts.logs?.find(({ uid }) => uid === (state.failedPod ?? trial.origin.replacedPod));
  if (policy.name !== API_SERVER || !log || !facts.judged || facts.shadow || facts.held) return undefined;
  // The first stage repeats the failed manifest's containers, and must not rename one.
  const known = allContainers(facts.judged).some(({ name }) => Object.hasOwn(log.containers, name));
  if (!known && hasRuns(log)) return undefined;
  const margin = policy.nudge === "never" || state.overdue ? STUCK_AFTER_MS.unaided : STUCK_AFTER_MS.nudged;
  // An API server that serves lets the kubelet go on by itself, though it may take a minute to notice.
  const waited = facts.now.ms - (memory.servedAt ?? memory.watchingSince ?? facts.now.ms);
  return waited >= gracePeriodMs(facts.judged) + margin ? log.uid : undefined;
}

function enter({ trial }: Turn, state: Returning, next: Rescue): Decision {
  const { to, cause, failedPod = "" } = state;
  const step: Step = { kind: "rescue", revision: trial.revision, to, cause, failedPod, rescue: next };
  return { trial: { ...trial, state: { ...state, rescue: next } }, memory: {}, steps: [step] };
}

function settle({ trial }: Turn, state: Returning): Decision {
  const step: Step = { kind: "swap", revision: trial.revision, to: state.to, cause: state.cause };
  return { trial: { ...trial, state: { ...state, rescue: undefined } }, memory: {}, steps: [step] };
}
