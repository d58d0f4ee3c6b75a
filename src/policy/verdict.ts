/** When a trial need not wait for its deadline, and when its clock must wait. */
import { isLastingFault } from "../components/traits.ts";
import { type Cause, cause } from "../manifest/cause.ts";
import { withFilesLeft } from "./changed-files.ts";
import { crashingContainer, hasJustRestarted, hopelessContainer, ownStarts, wasKilled } from "./crashes.ts";
import { lacksKeyToStoredData } from "./data-risk.ts";
import { crashCause, diagnose, obstacleCause } from "./diagnose.ts";
import type { Obstacle } from "./evidence.ts";
import type { Facts, Judging, Turn } from "./facts.ts";
import { type Health, mayBeRunning, runningContainers } from "./health.ts";
import { REASON, type Trial } from "./states.ts";
import { hasOtherFiles } from "./transitions.ts";

/** Long enough for any writer that takes no lock to finish, and for an editor's backup to go away. */
const SETTLE_MS = 3000;
const OBSTACLE_MS = 1500;
/** The kubelet waits up to 15 s before it makes the next pod. */
const UNREACHABLE_MS = { made: 10_000, unmade: 20_000 };
/** kube-apiserver refuses anonymous probes for a few seconds, until it has read its roles. */
const LASTING_FAULT_MS = 15_000;
/** It is ready within a few seconds of its first answer, unless it cannot list what it has stored. */
const CANNOT_READ_MS = 25_000;
/** An edit that is older was saved while guard was off, and may well be serving. */
const FRESH_EDIT_MS = 5000;
const FAILURES_FORGIVEN = 2;
const REPEATED = " (undone at once, since it has failed twice; `startup-monitor retry` gives it another trial)";
/** Longer than a missed probe or two. */
const RELAPSE_MS = 10_000;
/** A save that renames the file restarts the pod, whatever it changed. */
const RESTART_MS = 90_000;

/** A failure that more time would not change. */
export function certainFailure(turn: Turn, record: Judging, health: Health): Cause | undefined {
  const { facts, settings, timers } = turn;
  const { live, running, shadow } = facts;
  // Guard has let the edit settle already.
  if (live.kind === "invalid" && facts.owner === "guard") return diagnose(turn);
  if (!settings.earlyFallback) return undefined;
  const abandoned = live.kind === "invalid" && !live.missing && !facts.installerBusy;
  if (abandoned || shadow) return timers.hasLasted("settling", SETTLE_MS, true, shadow) ? diagnose(turn) : undefined;
  if (live.kind !== "revision") return undefined;

  const hasNoPod = running.kind !== "new" && !health.unproven;
  if (live.refusal && (isFreshEdit(facts) || hasNoPod)) return cause(REASON.invalid, live.refusal);
  const excused = outsideCause(facts, health) !== undefined;
  const hopeless = hopelessContainer(turn, record.current, excused);
  if (hopeless) return crashCause(hopeless);
  if (health.passingMs !== undefined || running.kind === "unknown") return undefined;

  const repeated = settings.onFailure === "fallback" ? repeatedFailure(record, facts) : undefined;
  if (repeated || excused) return repeated;
  const obstacle = facts.obstacles.find((each) => isLasting(turn, each));
  return obstacle ? obstacleCause(obstacle) : lastingRefusal(turn, record);
}

/** Whether a person has just saved it, so that its pod cannot be serving yet. */
export function isFreshEdit({ owner, live, now, monotonic }: Facts): boolean {
  return owner === "guard" && now.ms - monotonic(live.changedAt) < FRESH_EDIT_MS;
}

/** The new pod answers, and will go on saying no. */
function lastingRefusal(turn: Turn, record: Judging): Cause | undefined {
  const { facts, timers } = turn;
  const { live, running, answer } = facts;
  if (live.kind !== "revision" || running.kind !== "new") return undefined;
  if (answer?.kind !== "unhealthy" || answer.contact !== "answered") return undefined;
  if (timers.hasLasted("lastingFault", LASTING_FAULT_MS, isLastingFault(live.pod, answer))) return diagnose(turn);
  if (!timers.hasLasted("cannotReadData", CANNOT_READ_MS, lacksKeyToStoredData(record, facts))) return undefined;
  const { reason, message } = diagnose(turn);
  return cause(reason, `it lacks an encryption key that data has been stored with: ${message}`);
}

/** The failure of a trial whose deadline has passed. A healthy streak that has begun may finish, but not start again. */
export function lateFailure(turn: Turn, health: Health): Cause | undefined {
  const restarted = runningContainers(turn.facts).find((container) => hasJustRestarted(turn, container));
  if (health.passingMs !== undefined) return restarted && crashCause(restarted);
  return health.unproven ? undefined : diagnose(turn);
}

/** Something outside the revision that explains why its pod is not healthy. No clock runs meanwhile. */
export function outsideCause(facts: Facts, health: Health): string | undefined {
  const { kubelet, dependencyDown, live, shadow } = facts;
  if (health.passingMs !== undefined || shadow) return undefined;
  if (kubelet === "down") return "the kubelet is down, so the clock waits until it is started";
  const needsIt = dependencyDown && live.kind !== "invalid" && !isOwnFault(facts);
  return needsIt ? `${dependencyDown} is down, so the clock waits until it is back` : undefined;
}

/** The previous pod serves on: the kubelet is stuck, or to it the new manifest changes nothing. */
export function isIgnoredByKubelet(facts: Facts, health: Health): boolean {
  const { running, answer, shadow } = facts;
  const serves = answer?.kind === "unprobeable" ? mayBeRunning(facts) : answer?.kind !== "unhealthy";
  return running.kind === "previous" && serves && !health.unproven && !shadow;
}

/** Why a pod that had its verdict has been unhealthy for too long. */
export function whyRelapsed(turn: Turn, trial: Trial, health: Health): Cause | undefined {
  const { facts, settings, timers } = turn;
  const excused =
    hasDependencyJustReturned(turn) ||
    outsideCause(facts, health) !== undefined ||
    isRestarting(facts, trial, settings.timeoutMs);
  const isFailing = !excused && facts.answer?.kind === "unhealthy";
  const hasFailedLong = timers.hasLasted("failing", Math.min(RELAPSE_MS, settings.timeoutMs), isFailing);
  const crashing = !excused && facts.answer?.kind === "unprobeable" && crashingContainer(turn);
  const isLooping = crashing && ownStarts(turn, crashing) >= 3 && !crashing.runs.slice(-2).some(wasKilled);
  return isLooping || hasFailedLong ? relapseCause(turn) : undefined;
}

/** A scheduler exits when it loses its lease with the API, and may be in the kubelet's back-off when that is back. */
function hasDependencyJustReturned({ facts, settings, timers }: Turn): boolean {
  const isDown = timers.hasLasted("dependencyDown", 0, facts.dependencyDown !== undefined);
  const isBack = !isDown && (timers.heldLastTurn("dependencyDown") || timers.heldLastTurn("dependencyBack"));
  return isBack && !timers.hasLasted("dependencyBack", Math.min(RESTART_MS, settings.timeoutMs));
}

export function relapseCause(turn: Turn): Cause {
  const { answer, running, files, shadow } = turn.facts;
  // A manifest that has had its verdict has made its pod, whatever the list shows, unless a copy overrules it.
  const isListMisleading = running.kind !== "new" && !shadow;
  const { reason, message } = isListMisleading && answer?.kind === "unhealthy" ? answer.cause : diagnose(turn);
  return withFilesLeft(cause(reason, `unhealthy with no edit: ${message}`), files);
}

/** Whether the manifest has just been saved or put back with the same pod in it. */
export function isRestarting(
  { live, now, monotonic }: Pick<Facts, "live" | "now" | "monotonic">,
  trial: Trial,
  timeoutMs = RESTART_MS,
): boolean {
  const changedAt = monotonic(live.changedAt);
  const rewritten = changedAt > monotonic(trial.changed) + 1;
  return rewritten && now.ms - changedAt < Math.min(RESTART_MS, timeoutMs);
}

/** A pod that is down does not explain a container that cannot start, that crashes by itself, or that lost its network. */
function isOwnFault(facts: Facts): boolean {
  const { live, running, fallbackTarget, obstacles } = facts;
  const lostNetwork = live.kind === "revision" && fallbackTarget?.pod.spec.hostNetwork && !live.pod.spec.hostNetwork;
  const cannotStart = running.kind === "new" && running.uid !== undefined && running.containers.length === 0;
  const crashesByItself = runningContainers(facts).some(
    ({ runs }) =>
      runs.length >= 2 && runs.slice(-2).every(({ lastError }) => lastError && lastError.kind !== "passing"),
  );
  return Boolean(lostNetwork) || cannotStart || crashesByItself || obstacles.some(({ kind }) => kind !== "etcd");
}

/** What was foreseen counts only once it has come about. With no network plugin, the kubelet makes no pod at all. */
function isUnreachable({ facts, timers }: Turn): boolean {
  const { running, answer } = facts;
  const isSilent = answer?.kind === "unhealthy" && answer.contact !== "answered";
  if (running.kind === "new") return timers.hasLasted("address", UNREACHABLE_MS.made, isSilent, "made");
  return timers.hasLasted("address", UNREACHABLE_MS.unmade, isSilent && !mayBeRunning(facts));
}

function isLasting(turn: Turn, obstacle: Obstacle): boolean {
  const { timers, settings } = turn;
  if (obstacle.kind === "address") return isUnreachable(turn);
  const pull = obstacle.kind === "image" ? obstacle.pull : "never";
  // A pull that makes progress has until the trial's own deadline.
  if (pull === "progressing") return false;
  const limit = pull === "unknown" ? (settings.imagePullTimeoutMs ?? Number.POSITIVE_INFINITY) : OBSTACLE_MS;
  return timers.hasLasted(obstacle.kind, limit, true, pull);
}

/** Why this very manifest was last undone, if that has happened twice since it last worked or its files changed. */
function repeatedFailure({ current, failures }: Judging, facts: Facts): Cause | undefined {
  const failure = failures[current.digest ?? ""];
  if (!failure || failure.undone < FAILURES_FORGIVEN || hasOtherFiles(failure, facts)) return undefined;
  if (current.arrival !== "edited" || !isFreshEdit(facts)) return undefined;
  return cause(failure.cause.reason, failure.cause.message.replace(REPEATED, "") + REPEATED);
}
