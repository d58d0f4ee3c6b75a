import { deadlineIn, type Instant } from "./deadline.ts";
import { INVALID } from "./diagnose.ts";
import type { Disk, LiveFallback, OwnLive, Policy } from "./facts.ts";
import { nextTrialId } from "./journal.ts";
import { isFallback, isSwapped, type Origin, type State, type Trial } from "./trial.ts";

const MIN_FALLBACK_MS = 60_000;

export function fallbackTimeoutMs(policy: Pick<Policy, "timeoutMs">): number {
  return Math.max(policy.timeoutMs, MIN_FALLBACK_MS);
}

/** Whether the record is about what is on the disk now, and not about an earlier attempt. */
export function describes(trial: Trial | undefined, disk: Disk): trial is Trial {
  const { live, installation } = disk;
  if (live.kind === "foreign" || trial?.revision !== live.revision) return false;
  const reinstalled = installation !== undefined && installation !== trial.installation;
  if (live.kind === "fallback") return isFallback(trial.state) && !(reinstalled && trial.state.kind === "returned");
  if (live.kind === "invalid") return !reinstalled && trial.state.kind !== "accepted" && !isSwapped(trial.state);
  return !reinstalled && !isSwapped(trial.state) && live.digest === trial.digest;
}

/**
 * The trial that the disk is in: the recorded one, brought up to date, or a new one. The disk outranks the record.
 * There is none while an installer has written the monitor's pod for a retry, and not yet the manifest.
 */
export function follow(disk: Disk, live: OwnLive, policy: Policy, now: Instant): Trial | undefined {
  const recorded = disk.journal.current;
  const sameRevision = recorded?.revision === live.revision ? recorded : undefined;
  if (live.kind === "fallback") {
    if (sameRevision?.state.kind === "returned" && !describes(recorded, disk)) return undefined;
    return swapSeen(sameRevision ?? newTrial(disk, live.revision, now), live, policy, now);
  }
  const state: State = { kind: "trying", deadline: deadlineIn(policy.timeoutMs, now) };
  if (describes(recorded, disk)) return isMendedInTime(recorded, live) ? { ...recorded, state } : recorded;
  // A manifest that breaks under a fallback is still that fallback's to mend.
  if (live.kind === "invalid" && sameRevision?.state.kind === "returning") {
    const { to, cause, failedPod } = sameRevision.state;
    return { ...sameRevision, installation: disk.installation, state: { kind: "swapping", to, cause, failedPod } };
  }
  const digest = live.kind === "trial" ? live.digest : undefined;
  const trial = { ...newTrial(disk, live.revision, now), digest, origin: originOf(disk, live, digest), state };
  // The monitor came a moment before the manifest, which is no trial of its own.
  const early = sameRevision?.state.kind === "trying" && sameRevision.digest === undefined;
  return early ? { ...trial, id: sameRevision.id } : trial;
}

export function newTrial(disk: Pick<Disk, "journal" | "installation">, revision: number, now: Instant): Trial {
  return {
    id: nextTrialId(disk.journal),
    revision,
    installation: disk.installation,
    began: now.wall,
    changed: now.wall,
    reboots: 0,
    wasReady: false,
    origin: { since: now.wall, trusted: false },
    state: { kind: "trying", deadline: deadlineIn(0, now) },
  };
}

/** It was the file that failed and not its pod, and the swap has not been made. */
function isMendedInTime({ state }: Trial, live: OwnLive): boolean {
  return live.kind === "trial" && state.kind === "swapping" && state.cause.reason === INVALID;
}

function originOf(disk: Disk, live: OwnLive, digest: string | undefined): Origin {
  const earlier = disk.journal.current;
  const fresh = { since: live.changedAt, trusted: false };
  if (digest === undefined) return fresh;
  // The same pod again was never restarted. If it had answered before, it is still the one that answers.
  if (earlier?.digest === digest && !isFallback(earlier.state)) {
    return earlier.wasReady ? { ...fresh, trusted: true, pod: earlier.origin.pod } : earlier.origin;
  }
  const unrecorded = !earlier && disk.journal.past.length === 0;
  const unchanged = unrecorded && (disk.lastKnownGood === live.revision || disk.wayBack?.digest === digest);
  return { ...fresh, trusted: unchanged };
}

function swapSeen(trial: Trial, live: LiveFallback, policy: Policy, now: Instant): Trial {
  const { state } = trial;
  if (isSwapped(state) && state.to === live.to) return trial;
  const intended = state.kind === "swapping" ? state : undefined;
  const verbatim = intended?.verbatim;
  return {
    ...trial,
    // A file put back as it was may never have restarted its pod.
    origin: { since: live.changedAt, trusted: verbatim === true },
    state: {
      kind: "returning",
      to: live.to,
      cause: live.cause,
      verbatim,
      failedPod: intended?.failedPod,
      deadline: deadlineIn(fallbackTimeoutMs(policy), now),
    },
  };
}
