/** The one place that words what is wrong with a pod. The most specific cause wins. */
import { type Cause, cause } from "../manifest/cause.ts";
import { allContainers, type Pod, probedContainers } from "../manifest/pod.ts";
import { newSlips } from "../manifest/unknown-fields.ts";
import { apiReference } from "../manifest/validate.ts";
import { crashingContainer } from "./crashes.ts";
import type { Obstacle } from "./evidence.ts";
import type { Facts, Turn } from "./facts.ts";
import { lastRuns, replacementMs, runningContainers } from "./health.ts";
import type { ContainerRuns } from "./running.ts";
import { type Finding, REASON } from "./states.ts";

const RESTART_KUBELET = "read the kubelet's log, and restart it (`systemctl restart kubelet`)";

/** Why a pod that has had its time is not healthy. */
export function diagnose(turn: Turn): Cause {
  const { live, answer, running, pods, obstacles } = turn.facts;
  if (live.kind === "invalid") return cause(REASON.invalid, live.problem);
  const fault = faultOf(turn) ?? (obstacles[0] && obstacleCause(obstacles[0]));
  if (fault) return fault;
  const waiting = unstarted(turn.facts, live.pod);
  const runs = Object.values(pods?.find(({ uid }) => uid === running.uid)?.containers ?? {}).flat();
  const isEmpty = running.uid !== undefined && runs.length === 0;
  if ((running.kind === "new" || (running.kind === "unknown" && isEmpty)) && waiting) {
    // CRI-O keeps no trace of a container that it could not start.
    const advice = "check that the image is on the node or can be pulled, and has the program";
    return cause(REASON.neverStarted, `no start of ${waiting}; ${advice}`);
  }
  const nothingRuns = pods !== undefined && answer?.kind === "unhealthy" && answer.contact === "refused";
  if (running.kind === "previous" || (running.kind === "unknown" && !running.uid && nothingRuns)) {
    // Where the kubelet's version is not known, such a manifest has had a trial.
    const why = [apiReference(live.pod), RESTART_KUBELET].filter(Boolean).join("; ");
    return cause(REASON.neverStarted, `no start of ${waiting}; the kubelet has not made the pod: ${why}`);
  }
  if (answer?.kind === "unhealthy") return withLastError(answer.cause, turn.facts);
  if (answer?.kind === "healthy")
    return cause(REASON.notReady, "the answers may be those of the pod that was replaced");
  const blind = "the pod has no probe that can be run, and neither the runtime nor the pod logs show its restarts";
  return cause(REASON.noProbe, `${blind}: give --probe-url, or check --pod-logs-dir`);
}

/** What a trial that is not healthy yet is waiting for. What every pod goes through as it starts has no reason. */
export function findingOf(turn: Turn): Finding {
  const { facts, timers, settings } = turn;
  const { live, answer, running, obstacles } = facts;
  if (live.kind === "invalid") return diagnose(turn);
  const fault = faultOf(turn);
  if (fault) return fault;
  if (obstacles[0]) return { message: obstacleCause(obstacles[0]).message };
  if (running.kind === "previous") {
    const isLate = timers.hasLasted("watching", Math.min(replacementMs(facts), settings.timeoutMs));
    return { message: `waiting for the kubelet to replace the pod${isLate ? `: ${RESTART_KUBELET}` : ""}` };
  }
  if (answer?.kind === "unhealthy" && answer.contact === "answered") return answer.cause;
  if (running.kind === "unknown") return { message: `waiting to see which pod answers, since ${running.why}` };
  const waiting = unstarted(facts, live.pod);
  return { message: waiting ? `waiting for ${waiting} to start` : "waiting for the pod to answer its probes" };
}

export function crashCause({ name, starts, runs }: ContainerRuns, probe?: Cause): Cause {
  const exit = runs.map(({ status }) => status).findLast((status) => status?.kind === "exited");
  const line = runs.slice(-3).findLast(({ lastError }) => lastError)?.lastError?.line;
  const details = [
    `container ${name} has started ${starts === 1 ? "once" : `${Math.max(starts, runs.length)} times`}`,
    exit && `${exit.reason}, exit code ${exit.code}`,
    probe?.message,
  ].filter(Boolean);
  // A program that was killed for its memory, or never ran, did not say why.
  const quoted = exit && exit.reason !== "Error" ? exit.message || undefined : line;
  return cause(REASON.crashLooping, quoted ? `${quoted} (${details.join("; ")})` : details.join("; "));
}

export function obstacleCause({ kind, message }: Obstacle): Cause {
  const reasons = {
    etcd: REASON.etcd,
    address: REASON.address,
    image: REASON.neverStarted,
    volume: REASON.neverStarted,
  };
  return cause(reasons[kind], message);
}

/** Adds what `check` would have said of the edit, which a crash or a probe shows only by its effects. */
export function withForeseen({ reason, message }: Cause, { live, fallbackTarget, obstacles }: Facts): Cause {
  const slips = live.kind === "revision" && fallbackTarget ? newSlips(live.pod, fallbackTarget.pod) : [];
  const foreseen = [...obstacles.filter(({ kind }) => kind === "address"), ...slips].map((each) => each.message);
  return cause(reason, [message, ...foreseen.filter((each) => !message.includes(each))].join("; "));
}

/** Something that no healthy pod goes through. */
function faultOf(turn: Turn): Cause | undefined {
  const { live, answer, shadow, running } = turn.facts;
  if (shadow) {
    const advice = "move it out of the folder";
    return cause(REASON.shadowed, `${shadow} defines the same pod and the kubelet prefers it: ${advice}`);
  }
  if (live.kind === "revision" && live.refusal && running.kind !== "new") return cause(REASON.invalid, live.refusal);
  const crashing = crashingContainer(turn);
  const probe = answer?.kind === "unhealthy" && answer.contact === "answered" ? answer.cause : undefined;
  return crashing && crashCause(crashing, probe);
}

/** The containers that are still to start, by name and image. Empty once those that answer the probes have. */
function unstarted({ running, answer }: Facts, pod: Pod): string {
  if (running.kind === "new" && running.uid === undefined) return "";
  const started = running.kind === "new" ? running.containers.map(({ name }) => name) : [];
  const waiting = allContainers(pod).filter(({ name }) => !started.includes(name));
  const matters = answer?.kind === "unprobeable" || probedContainers(pod).some((each) => waiting.includes(each));
  return matters ? waiting.map(({ name, image }) => `container ${name} (image ${image})`).join(", ") : "";
}

function withLastError({ reason, message }: Cause, facts: Facts): Cause {
  const isInDoubt = facts.running.kind === "unknown";
  const latest = isInDoubt ? lastRuns(facts) : runningContainers(facts).map(({ runs }) => runs.at(-1));
  const line = latest.map((run) => run?.lastError?.line).find(Boolean);
  return cause(reason, line ? `${message}; its log says: ${line}` : message);
}
