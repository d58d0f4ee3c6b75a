import { deadlineIn } from "./deadline.ts";
import { type Evidence, gather } from "./evidence.ts";
import type { Facts, Policy } from "./facts.ts";
import { anchored, logsSince } from "./origin.ts";
import { isAtRest, type Trial } from "./trial.ts";

/** A job that keeps touching the file must not earn it time for ever. */
const REWRITES_FORGIVEN = 2;

type Sight = Pick<Facts, "live" | "logs" | "now" | "journal" | "installedAt">;

/** Holds the pod logs against a trial: brings its origin up to date, and gives what has happened since. */
export function examine(given: Trial, sight: Sight, policy: Policy): { trial: Trial; evidence?: Evidence } {
  const { live, logs, now } = sight;
  const { state } = given;
  if (live.kind === "invalid" || isAtRest(state) || state.kind === "swapping") return { trial: given };
  if (state.kind === "returning") {
    const origin = anchored(given.origin, logs, now);
    return { trial: { ...given, origin }, evidence: gather(live.pod, origin, logs, state.failedPod) };
  }

  const known = { ...given, origin: anchored(given.origin, logs, now, earliestArrival(sight, policy)) };
  const { rewritten, since } = known.origin;
  const trial = live.changedAt === (rewritten ?? since) ? known : afterRewrite(known, sight, policy);
  const evidence = gather(live.pod, trial.origin, logs);
  return { trial: { ...trial, origin: { ...trial.origin, pod: evidence?.uid ?? trial.origin.pod } }, evidence };
}

/** A ctime moves with each chmod or save, so a manifest that nobody was watching may be older than it looks. */
function earliestArrival({ installedAt, journal }: Sight, policy: Policy): number | undefined {
  const [verdict] = journal.past;
  return policy.resident && verdict && isAtRest(verdict.state) ? verdict.changed : installedAt;
}

/**
 * The file has been written again, and holds the same pod. Perhaps it was only touched, or perhaps it was another pod
 * for a while that left no record. So what is known carries over only if the logs show no pod that we have not met,
 * and the clock starts again, since this pod may have to.
 */
function afterRewrite(trial: Trial, { live, logs, now }: Sight, policy: Policy): Trial {
  const undisturbed = logs && logsSince(trial.origin, logs).every(({ uid }) => uid === trial.origin.pod);
  const origin = undisturbed
    ? { ...trial.origin, rewritten: live.changedAt }
    : anchored({ since: live.changedAt, trusted: false, unsure: true }, logs, now);
  const { state, rewrites = 0 } = trial;
  if (state.kind !== "trying" || rewrites >= REWRITES_FORGIVEN) return { ...trial, origin };
  return { ...trial, origin, rewrites: rewrites + 1, state: { ...state, deadline: deadlineIn(policy.timeoutMs, now) } };
}
