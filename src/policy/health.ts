/** Is the live manifest's pod healthy? An answer counts only if it came from that pod. */

import { programOf } from "../components/program.ts";
import { gracePeriodMs, LEADER_ELECTED, lastingContainers, type Pod, probedContainers } from "../manifest/pod.ts";
import type { Answer, Run } from "./evidence.ts";
import { type Facts, storedPod, type Turn } from "./facts.ts";
import { triedManifests } from "./journal.ts";
import type { ContainerRuns } from "./running.ts";
import { liveRevision } from "./states.ts";

/** The kubelet notices any change of its folder within this time. */
const RESCAN_MS = 21_000;
/** It restarts a container that has exited at once, then after 15 s, and then after twice as long each time. */
const BACK_OFF_MS = { first: 2000, second: 20_000, longest: 320_000 };

export interface Health {
  /** How long the pod has passed its probes with no restart; negative while it does not. */
  passingMs: number;
  /** No container may be waiting for its next start. */
  stable: boolean;
  /** The probes pass, and only time can show whose answers those are. */
  unproven: boolean;
  /** A pod with no probe, which might have been the previous one, has been there for longer than that could have. */
  hasOutlasted?: boolean;
}

export function healthOf(turn: Turn): Health {
  const { facts, timers } = turn;
  const { live, answer, shadow } = facts;
  if (live.kind === "invalid" || shadow || !answer) return { passingMs: -1, stable: false, unproven: false };
  const containers = runningContainers(facts);
  const closed = timers.ever(`port closed ${live.changedAt}`, isPortClosed(answer));
  const own = isOwnAnswer(turn, live.pod, closed);
  const hasExited = containers.some(({ runs }) => runs.at(-1)?.status?.kind === "exited");
  const lacksImage = facts.obstacles.some(({ kind }) => kind === "image");
  const unprobed = containers.filter(({ name }) => !isProbed(facts, name));
  // A log shows an exit only by the next start, which needs the kubelet.
  const isUnseen = facts.kubelet === "down" && unprobed.some(({ runs }) => !runs.at(-1)?.status);
  const passing = answer.kind !== "unhealthy" && own && !hasExited && !lacksImage && !isUnseen;
  const doubtfulMs = timers.lasted(`in doubt ${live.changedAt}`, isUnprobedAndInDoubt(facts));
  return {
    passingMs: timers.lasted(`passing ${containers.map(({ runs }) => runs.at(-1)?.restart)}`, passing),
    stable: unprobed.filter((container) => mayBeInBackOff(turn, container)).length === 0,
    unproven: doubtfulMs >= 0 || (answer.kind === "healthy" && !own && (facts.running.kind === "unknown" || closed)),
    hasOutlasted: doubtfulMs >= 0 && doubtfulMs >= replacementMs(facts),
  };
}

export function minReadyMs({ facts: { live }, settings }: Turn): number {
  const name = live.kind === "invalid" ? undefined : programOf(live.pod)?.name;
  // These two answer while they wait for their lease, and may crash only once they lead.
  return settings.minReadyMs ?? (LEADER_ELECTED.includes(name ?? "") ? 60_000 : 10_000);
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

/** The manifest that the live one replaced. */
export function replacedPod(facts: Facts): Pod | undefined {
  const { live, journal, fallbackTarget } = facts;
  if (live.kind === "fallback") return storedPod(facts, live.revision);
  const before = triedManifests(journal).find((trial) => liveRevision(trial) !== live.revision);
  return storedPod(facts, before && liveRevision(before)) ?? fallbackTarget?.pod;
}

/** After this long, a working kubelet has surely stopped the pod that was replaced. */
export function replacementMs(facts: Facts): number {
  return gracePeriodMs(replacedPod(facts)) + RESCAN_MS;
}

/** The name of the timer that the slow path runs on. */
export function answeringSince(changedAt: number): string {
  return `answering ${changedAt}`;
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
  const outlasted = timers.lasted(answeringSince(live.changedAt), answering) >= replacementMs(facts);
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

function lastRuns({ running, pods }: Facts): Run[] {
  const containers = pods?.find(({ uid }) => uid === running.uid)?.containers ?? {};
  return Object.values(containers).flatMap((runs) => runs.slice(-1));
}

/** A log does not show that a container has exited, so one with no probe must outlast the kubelet's back-off. */
function mayBeInBackOff({ facts, timers }: Turn, { name, runs }: ContainerRuns): boolean {
  const run = runs.at(-1);
  if (!run || run.status) return false;
  const { first, second, longest } = BACK_OFF_MS;
  // After an error in its log, a kubelet that is slow to start it again is the likelier story.
  const afterFirstRun = run.lastError ? second : first;
  const backOff = run.restart === 0 ? afterFirstRun : Math.min(second * 2 ** (run.restart - 1), longest);
  return Math.max(timers.lasted(`run ${name} ${run.restart}`), facts.now.wall - run.startedAt) < backOff;
}
