/** Is the live manifest's pod healthy? An answer counts only if it came from that pod. */

import { defaultMinReadyMs } from "../components/traits.ts";
import { gracePeriodMs, lastingContainers, type Pod, probedContainers } from "../manifest/pod.ts";
import { type Revision, revisionIn } from "./disk.ts";
import type { Answer, Run } from "./evidence.ts";
import type { Facts, Turn } from "./facts.ts";
import type { ContainerRuns } from "./running.ts";
import { liveRevision } from "./states.ts";

/** The kubelet notices any change of its folder within this time. */
const RESCAN_MS = 21_000;
/** It restarts a container that has exited at once, then after 15 s, and then after twice as long each time. */
const BACK_OFF_MS = { first: 2000, second: 20_000, longest: 320_000 };

export interface Health {
  /** How long the pod has passed its probes with no restart; absent while it does not. */
  passingMs?: number;
  /** No container may be waiting for its next start. */
  stable: boolean;
  /** The probes pass, and only time can show whose answers those are. */
  unproven: boolean;
  /** A pod with no probe, which might have been the previous one, has been there for longer than that could have. */
  hasOutlasted?: boolean;
}

/** Whether a verdict against the pod, which has not been acted on yet, may no longer hold. */
export function mayWork({ passingMs, stable, unproven }: Health): boolean {
  return (passingMs !== undefined && stable) || unproven;
}

export function healthOf(turn: Turn): Health {
  const { facts, timers } = turn;
  const { live, answer, shadow } = facts;
  if (live.kind === "invalid" || shadow || !answer) return { stable: false, unproven: false };
  const containers = runningContainers(facts);
  const closed = timers.hasEverHeld("portWasClosed", isPortClosed(answer), live.changedAt);
  const own = isOwnAnswer(turn, live.pod, closed);
  timers.hasEverHeld("hasListened", own && answer.kind === "unhealthy" && answer.contact === "answered");
  const hasExited = containers.some(({ runs }) => runs.at(-1)?.status?.kind === "exited");
  const lacksImage = facts.obstacles.some(({ kind }) => kind === "image");
  const unprobed = containers.filter(({ name }) => !isProbed(facts, name));
  // A log shows an exit only by the next start, which needs the kubelet.
  const isUnseen = facts.kubelet === "down" && unprobed.some(({ runs }) => !runs.at(-1)?.status);
  const passing = answer.kind !== "unhealthy" && own && !hasExited && !lacksImage && !isUnseen;
  const doubtfulMs = timers.elapsed("inDoubt", isUnprobedAndInDoubt(facts), live.changedAt);
  return {
    passingMs: timers.elapsed("passing", passing, containers.map(({ runs }) => runs.at(-1)?.restart).join()),
    stable: !unprobed.some((container) => mayBeInBackOff(turn, container)),
    unproven:
      doubtfulMs !== undefined || (answer.kind === "healthy" && !own && (facts.running.kind === "unknown" || closed)),
    hasOutlasted: doubtfulMs !== undefined && doubtfulMs >= replacementMs(facts),
  };
}

export function minReadyMs({ facts: { live }, settings }: Turn): number {
  return settings.minReadyMs ?? (live.kind === "invalid" ? 0 : defaultMinReadyMs(live.pod));
}

export function isPortClosed(answer: Answer | undefined): boolean {
  return answer?.kind === "unhealthy" && answer.contact === "refused";
}

export function isProbed({ live, answer }: Facts, container: string): boolean {
  if (live.kind === "invalid" || answer?.kind === "unprobeable") return false;
  return probedContainers(live.pod).some(({ name }) => name === container);
}

/** The new pod's containers that have started, and are meant to go on running. */
export function runningContainers({ running }: Facts): ContainerRuns[] {
  return running.kind === "new" ? running.containers.filter(({ completed }) => !completed) : [];
}

/** The revision whose pod the live manifest has to replace. */
export function replacedRevision(facts: Facts): Revision | undefined {
  const { live, running, baseline, fallbackTarget } = facts;
  const { current } = facts.record;
  const made = running.kind === "previous" ? revisionIn(facts, baseline?.revision) : undefined;
  if (made) return made;
  if (live.kind === "fallback") return revisionIn(facts, live.revision);
  const isRecorded = current?.revision === live.revision;
  return revisionIn(facts, isRecorded ? current.replaced : current && liveRevision(current)) ?? fallbackTarget;
}

/** After this long, a working kubelet has surely stopped the pod that was replaced. */
export function replacementMs(facts: Facts): number {
  return gracePeriodMs(replacedRevision(facts)?.pod) + RESCAN_MS;
}

/** When the container's present start was first seen, on the monotonic clock. */
export function startedAtMs({ starts, facts }: Turn, { name, runs }: ContainerRuns): number {
  const { live, record, now, monotonic } = facts;
  const [seen, run] = [Object.hasOwn(starts, name) ? starts[name] : undefined, runs.at(-1)];
  if (seen) return seen.restart === run?.restart ? seen.since : now.ms;
  // The wall clock may have been stepped before the watcher started, so it vouches only for a pod that was there before any change.
  const isEstablished = (live.kind === "revision" && live.arrival === "found") || live.revision === record.good;
  return isEstablished && run ? monotonic(run.startedAt) : now.ms;
}

function isOwnAnswer({ facts, timers }: Turn, pod: Pod, portWasClosed: boolean): boolean {
  const { running, answer, live, kubelet } = facts;
  if (answer?.kind === "healthy" && answer.identified) return true;
  if (running.kind === "new") {
    if (running.uid === undefined) return answer?.kind !== "unprobeable";
    const needed = answer?.kind === "unprobeable" ? lastingContainers(pod) : probedContainers(pod);
    return needed.every(({ name }) => running.containers.some((started) => started.name === name));
  }
  const answering = answer?.kind === "healthy" && kubelet !== "down";
  const outlasted = timers.hasLasted("answering", replacementMs(facts), answering, live.changedAt);
  // Logs that show no new start after the port has closed and opened again are not this kubelet's.
  if (running.kind === "previous") return outlasted && portWasClosed;
  return outlasted || (portWasClosed && answering && running.uid === undefined);
}

function isUnprobedAndInDoubt(facts: Facts): boolean {
  const { answer, running, live, kubelet } = facts;
  const mayBeReplaced = kubelet !== "down" && !(live.kind === "revision" && live.refusal);
  return answer?.kind === "unprobeable" && running.kind === "unknown" && mayBeReplaced && lastRuns(facts).length > 0;
}

/** Whether the list shows the last pod with a container that is not known to have exited. */
export function mayBeRunning(facts: Facts): boolean {
  return lastRuns(facts).some(({ status }) => status?.kind !== "exited");
}

export function lastRuns({ running, pods }: Facts): Run[] {
  const containers = pods?.find(({ uid }) => uid === running.uid)?.containers ?? {};
  return Object.values(containers).flatMap((runs) => runs.slice(-1));
}

/** A log does not show that a container has exited, so one with no probe must outlast the kubelet's back-off. */
function mayBeInBackOff(turn: Turn, container: ContainerRuns): boolean {
  const { now } = turn.facts;
  const run = container.runs.at(-1);
  if (!run || run.status) return false;
  const { first, second, longest } = BACK_OFF_MS;
  // After an error in its log, a kubelet that is slow to start it again is the likelier story.
  const afterFirstRun = run.lastError ? second : first;
  const backOff = run.restart === 0 ? afterFirstRun : Math.min(second * 2 ** (run.restart - 1), longest);
  return now.ms - startedAtMs(turn, container) < backOff;
}
