import { type Cause, cause } from "../manifest/cause.ts";
import { allContainers, type Pod, probedContainers } from "../manifest/pod.ts";
import type { LastError } from "../policy/evidence.ts";
import { isPortClosed } from "./answer.ts";
import { type Evidence, lastEnding, type Started } from "./evidence.ts";
import type { Turn } from "./turn.ts";

export const INVALID = "InvalidManifest";
export const SHADOWED = "Shadowed";
export const NO_PROBE = "NoProbe";

/** Words what is wrong with a pod that does not count as healthy. The most specific cause wins. */
export function diagnose({ facts, trial, evidence }: Turn): Cause {
  const { live, answer, shadow, logs } = facts;
  if (live.kind === "invalid") return cause(INVALID, live.problem);
  if (shadow) {
    return cause(SHADOWED, `${shadow} defines the same pod and the kubelet prefers it: move it out of the folder`);
  }
  const probe = answer?.kind === "unhealthy" ? answer : undefined;
  const crashing = evidence?.started.find(
    (started) => isCrashLooping(started, probe?.contact === "answered") && (probe || hasDiedAgain(started)),
  );
  if (crashing) return crashCause(crashing, probe?.contact === "answered" ? probe.cause : undefined);
  if (answer?.kind === "unprobeable") {
    return cause(NO_PROBE, "the pod has no httpGet or tcpSocket probe, so it cannot be judged: give --probe-url");
  }
  // A pod that was already running has no start to show.
  const runsOn = trial.origin.trusted || (trial.origin.unsure && !evidence && !isPortClosed(answer));
  if (logs && !evidence?.proof && !runsOn) return neverStarted(live.pod, evidence);
  return probe?.cause ?? cause("NotReady", "the answers may still be those of the pod that was replaced");
}

/** A crash that will repeat however long we wait. When in doubt there is none. */
export function hopelessCrash({ trial, facts, evidence }: Turn): Cause | undefined {
  if (!evidence || evidence.doubtful) return undefined;
  const hopeless = evidence.started.find((started) => {
    if (started.completed) return false;
    if (hasUsageError(started)) return true;
    const [earlier, later] = started.runs.filter((run) => run.lastError).slice(-2);
    const repeated = later?.lastError?.kind === "fatal" && isSameEnding(earlier?.lastError, later.lastError);
    // A pod that has answered may have got over it, unless its latest run says the same again.
    const stillDown = !trial.wasReady || (hasDiedAgain(started) && facts.answer?.kind === "unhealthy");
    return started.starts >= 3 && repeated && stillDown && !facts.held;
  });
  return hopeless && crashCause(hopeless);
}

/** A container that no probe covers, and that has crashed again with the same words. */
export function hasDeadSidecar(pod: Pod, evidence: Evidence | undefined): boolean {
  const probed = probedContainers(pod).map(({ name }) => name);
  return (evidence?.started ?? []).some(
    (started) => !started.completed && !probed.includes(started.container) && hasDiedAgain(started),
  );
}

function hasUsageError({ starts, runs }: Started): boolean {
  return starts >= 2 && runs.slice(-2).some((run) => run.lastError?.kind === "usage");
}

function isCrashLooping(started: Started, answering: boolean): boolean {
  // One restart of a container that now answers is history; the probe says what is wrong now.
  return !started.completed && started.starts >= (answering ? 3 : 2);
}

function hasDiedAgain({ runs }: Started): boolean {
  // A program that lives may well complain of passing trouble, and then fall silent.
  const last = runs.at(-1)?.lastError;
  return last?.kind !== "passing" && isSameEnding(runs.at(-2)?.lastError, last);
}

function isSameEnding(a: LastError | undefined, b: LastError | undefined): boolean {
  // Times, process ids and addresses differ from run to run.
  const words = ({ line }: LastError): string => line.replace(/\s*\d+/g, "");
  return a !== undefined && b !== undefined && words(a) === words(b);
}

function crashCause(started: Started, probe?: Cause): Cause {
  const count = `container ${started.container} has started ${started.starts} times`;
  const line = lastEnding(started)?.line ?? started.runs.at(-2)?.lastLine;
  const details = probe ? `${count}; ${probe.message}` : count;
  return cause("CrashLooping", line ? `${line} (${details})` : details);
}

function neverStarted(pod: Pod, evidence: Evidence | undefined): Cause {
  const started = evidence?.started.map(({ container }) => container) ?? [];
  const waiting = allContainers(pod).filter(({ name }) => !started.includes(name));
  const names = waiting.map(({ name, image }) => `${name} (image ${image})`).join(", ");
  const advice = evidence
    ? "check that the image is on the node or can be pulled"
    : "the kubelet has not created the pod: check its log, and that the image is on the node";
  return cause("NeverStartedUp", `no start of container ${names}; ${advice}`);
}
