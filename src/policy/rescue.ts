/**
 * Until it has heard from the API server, a freshly started kubelet deletes no pod. So it never stops a failed
 * kube-apiserver or etcd, nor a server that locks it out, and the live manifest waits for ever, whoever wrote it.
 * The kubelet does still update a pod in place:
 *
 * 1. stop:   the stuck pod's UID with an absent image, which makes the kubelet stop its containers.
 * 2. forget: the live manifest's own pod, so that the next write is taken afresh.
 * 3. revive: the stuck pod's UID and container names, with the live manifest's containers.
 * 4. Once that answers, the live manifest again, so that no later one is an update in place.
 *
 * The stage is recorded before its manifest is written, and is repeated in full after a kill.
 */
import { kubeletWaitsFor } from "../components/traits.ts";
import { gracePeriodMs } from "../manifest/pod.ts";
import { kubeletAccess } from "./cluster.ts";
import { deadlineIn, isFromEarlierBoot, timeLeft } from "./deadline.ts";
import { type LiveFallback, type LiveRevision, type Revision, revisionIn, wantedRevision } from "./disk.ts";
import type { PodInstance } from "./evidence.ts";
import type { Facts, Judging, Move, Turn, Wanted } from "./facts.ts";
import { isPortClosed, replacedRevision } from "./health.ts";
import type { Rescue } from "./record.ts";
import { isComingBack } from "./restart.ts";
import { startTimes } from "./starts.ts";
import { goalOf, isAtRest, isSwapped, type Trial } from "./states.ts";
import { amend } from "./transitions.ts";

/** How long after the stuck pod's grace a working kubelet has surely started the next. */
const STUCK_AFTER_MS = { nudged: 10_000, unaided: 30_000 };
/** A working kubelet stops a replaced pod's sandbox within a second or two of its last container. */
const IDLE_SANDBOX_MS = 10_000;
const NEXT_CHANCE_MS = 300_000;
const LONGEST_WAIT_IN_DOUBT_MS = 120_000;
const STOP_MS = { least: 5000, most: 30_000 };
const FORGET_MS = 2000;
const REVIVE_MS = 90_000;
const LONGEST_BACK_OFF_MS = 300_000;
/** The kubelet may take a minute to find the API again, and only then replaces the revived pod. */
const MIN_AFTER_RESCUE_MS = 150_000;

type LivePod = LiveRevision | LiveFallback;

/** The manifest that the record says should be live. */
export function wantedManifest({ state, revision }: Trial): Wanted {
  const goal = goalOf(state);
  return goal ? { kind: "swap", revision, to: goal.to, cause: goal.cause } : { kind: "write", revision };
}

/** The next move of a rescue, or nothing when none is needed. */
export function rescue(turn: Turn, record: Judging): Move | undefined {
  const { facts, timers } = turn;
  const { live, answer } = facts;
  const { state } = record.current;
  const isSwapOwed = state.phase === "FallingBack" && !isSwapped(state);
  if (live.kind === "invalid" || isSwapOwed) return undefined;
  const underWay = record.rescue;
  if (!underWay) {
    // A rescue whose record was lost must not leave its manifest behind, and can be begun again.
    if (live.rescueStage && answer?.kind === "healthy") return finishRescue(turn, record);
    if (live.rescueStage) return { record, steps: [wantedManifest(record.current)] };
    const stuck = isAtRest(state) ? undefined : stuckPod(turn, record, live);
    return (
      stuck &&
      enter(record, {
        ...stuck,
        trial: record.current.id,
        stage: "stop",
        round: Math.floor(facts.now.ms / 1000).toString(36),
      })
    );
  }
  if (record.current.id !== underWay.trial) return yieldToSave(record, live);
  if (live.rescueStage !== underWay.stage) return enter(record, underWay);

  // A kubelet that is down would miss a stage.
  const spent = timers.elapsed("rescueStage", facts.kubelet !== "down", underWay.stage);
  if (spent === undefined) return { record };
  switch (underWay.stage) {
    case "stop":
      if (isPortClosed(answer) && spent >= STOP_MS.least) return enter(record, { ...underWay, stage: "forget" });
      return spent >= STOP_MS.most ? finishRescue(turn, record) : { record };
    case "forget":
      return spent >= FORGET_MS ? enter(record, { ...underWay, stage: "revive" }) : { record };
    case "revive":
      return isRevivalOver(record, facts, spent) ? finishRescue(turn, record) : { record };
  }
}

function isRevivalOver(record: Judging, facts: Facts, spent: number): boolean {
  if (facts.answer?.kind !== "healthy") return spent >= REVIVE_MS && record.current.state.phase !== "Trial";
  return (kubeletAccess(record, facts) ?? "granted") === "granted" || spent >= REVIVE_MS;
}

/** Whether a revision that was revived has had all the time of its trial. */
export function isRevivedInVain({ facts, timers }: Turn, { state }: Trial): boolean {
  if (state.phase !== "Trial") return false;
  const spent = timers.elapsed("rescueStage", facts.kubelet !== "down", "revive") ?? 0;
  if (spent < REVIVE_MS + waitForStart(facts, facts.now.ms - spent)) return false;
  const { deadline } = state;
  return deadline.kind === "paused" || isFromEarlierBoot(deadline, facts.now) || timeLeft(deadline, facts.now) <= 0;
}

/** Kubelet 1.31 and 1.32 start a revived container only once the crash back-off of the failed one is over. */
function waitForStart({ pods = [], monotonic }: Facts, revivedAt: number): number {
  const delays = pods.flatMap(startTimes).map((startedAt) => monotonic(startedAt) - revivedAt);
  // The stage's timer begins a turn after its manifest is written.
  return Math.max(0, Math.min(LONGEST_BACK_OFF_MS, ...delays.filter((delay) => delay > -STOP_MS.least)));
}

function enter(record: Judging, rescue: Rescue): Move {
  return { record: { ...record, rescue }, steps: [{ kind: "rescue", wanted: wantedManifest(record.current), rescue }] };
}

/** A rescue that has worked ends in one more restart. One that has not earns no time. */
export function finishRescue({ facts, settings }: Turn, record: Judging): Move {
  const { state } = record.current;
  const ended = { ...record, rescue: undefined };
  const wanted = wantedManifest(record.current);
  const hasWorked = facts.answer?.kind === "healthy" && kubeletAccess(record, facts) !== "refused";
  if (!hasWorked) return { record: amend(ended, { wasRescuedInVain: true }), steps: [wanted] };
  const deadline = deadlineIn(Math.max(settings.timeoutMs, MIN_AFTER_RESCUE_MS), facts.now);
  const isTimed = state.phase === "Trial" || state.phase === "FallingBack";
  return {
    record: isTimed ? amend(ended, { state: { ...state, deadline } }) : ended,
    steps: [wanted.kind === "write" ? { ...wanted, nudges: 1 } : wanted],
  };
}

/** The save may be the stuck pod's own manifest, under whose UID the revived container would run on as it is. */
function yieldToSave(record: Judging, live: LivePod): Move {
  const needsNudge = live.kind === "revision" && !live.refusal && live.nudges === 0;
  return needsNudge ? { record, steps: [{ kind: "nudge", count: 1 }] } : { record: { ...record, rescue: undefined } };
}

/** Whether a trial's pod is held up by one that a rescue is still to deal with. */
export function awaitsRescue(turn: Turn, record: Judging, overdueMs: number): boolean {
  const { live, running } = turn.facts;
  if (live.kind !== "revision" || record.current.wasRescuedInVain) return false;
  // One that may be the trial's own, and that serves now and then, is never rescued.
  if (running.kind === "unknown" && overdueMs > LONGEST_WAIT_IN_DOUBT_MS) return false;
  return blockingPod(turn, record, live) !== undefined;
}

/** The blocking pod, once a working kubelet would surely have replaced it. */
function stuckPod(turn: Turn, record: Judging, live: LivePod): Pick<Rescue, "pod" | "revision"> | undefined {
  const { facts, settings, timers } = turn;
  const trial = record.current;
  const blocking = blockingPod(turn, record, live);
  if (!blocking) return undefined;
  const { pod, madeFrom } = blocking;
  const stuck = { pod: pod.uid, revision: madeFrom.number };
  // A person who is mending a manifest that has failed must find their own file there most of the time.
  const hasHadItsChance = trial.state.phase === "Failed" && facts.baseline?.revision === live.revision;
  if (hasHadItsChance && live.kind === "revision") return timers.hasLasted("stuck", NEXT_CHANCE_MS) ? stuck : undefined;

  const isFailedPod = pod.uid === goalOf(trial.state)?.failedPod;
  const wasNudged = settings.nudge && live.nudges > 0 && isFailedPod;
  const isOverdue = timers.hasLasted(
    "stuck",
    gracePeriodMs(madeFrom.pod) + STUCK_AFTER_MS[wasNudged ? "nudged" : "unaided"],
  );
  // A pod that may be the live manifest's own could just be waiting for its next start.
  const isAnothers = facts.running.kind === "previous" || isFailedPod;
  const isIdle = timers.hasLasted("stuckAndIdle", IDLE_SANDBOX_MS, isAnothers && hasOnlyExitedContainers(pod));
  return isOverdue || isIdle ? stuck : undefined;
}

/** A pod that does not serve, that is not known to be the live manifest's, and that the kubelet has not removed. */
function blockingPod(turn: Turn, record: Judging, live: LivePod): { pod: PodInstance; madeFrom: Revision } | undefined {
  const { facts } = turn;
  const trial = record.current;
  const { running, answer, pods } = facts;
  const pod = running.kind === "new" ? undefined : pods?.find(({ uid }) => uid === running.uid);
  if (!pod || !kubeletWaitsFor(live.pod) || hasBeenRemoved(pod, facts)) return undefined;
  // It is the live manifest's own pod, under the UID that it had.
  if (isComingBack(record, facts) && facts.baseline?.madeFrom === live.identity) return undefined;
  if (facts.shadow || facts.dependencyDown || facts.kubelet === "down") return undefined;
  if (live.kind === "revision" && !couldRun(turn, live)) return undefined;
  // A server that others can use is stopped for the kubelet's sake only until that has proved useless.
  const locksOutKubelet = kubeletAccess(record, facts) === "refused" && !trial.wasRescuedInVain;
  const serves = answer?.kind === "healthy" || (answer?.kind === "unhealthy" && answer.serving);
  // An API server that serves the kubelet lets it go on by itself, though it may take a minute to notice.
  if (serves && !locksOutKubelet) return undefined;
  const failed = pod.uid === goalOf(trial.state)?.failedPod ? revisionIn(facts, trial.revision) : undefined;
  const madeFrom = failed ?? replacedRevision(facts) ?? revisionIn(facts, wantedRevision(live));
  return madeFrom && { pod, madeFrom };
}

/** A person's manifest is rewritten only where that could help. */
function couldRun({ facts, settings }: Turn, live: LiveRevision): boolean {
  return settings.onFailure === "fallback" && !live.refusal && facts.obstacles.length === 0;
}

/** The kubelet deletes a pod's logs when it has done with it, and leaves their folder for a while. */
function hasBeenRemoved({ uid, stopped, containers }: PodInstance, { baseline }: Facts): boolean {
  const hadStarted = Object.keys(baseline?.starts?.[uid] ?? {}).length > 0;
  return stopped === true || (hadStarted && Object.values(containers).every((runs) => runs.length === 0));
}

function hasOnlyExitedContainers({ containers }: PodInstance): boolean {
  const latest = Object.values(containers).flatMap((runs) => runs.slice(-1));
  return latest.length > 0 && latest.every(({ status }) => status?.kind === "exited");
}
