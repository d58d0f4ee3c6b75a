import { type Cause, cause } from "../manifest/cause.ts";
import { NO_PROBE, SHADOWED } from "./diagnose.ts";
import type { Step } from "./facts.ts";
import { unfinishedBefore } from "./journal.ts";
import type { Decision, Turn } from "./turn.ts";
import { harmOf, unsafeCause } from "./unsafe.ts";

/** A revision has failed: go back, or say why it is left in place. */
export function fail({ trial, facts, policy, evidence }: Turn, failure: Cause): Decision {
  const { live, wayBack } = facts;
  const pod = live.kind === "invalid" ? undefined : live.pod;
  const steps: Step[] = pod && evidence ? [{ kind: "keep-logs", pod, uid: evidence.uid, trial: trial.id }] : [];
  const strand = (why: Cause, final = false): Decision => ({
    trial: { ...trial, state: { kind: "stranded", cause: why, final } },
    memory: {},
    steps,
  });
  const leftBecause = (why: string): Cause => cause(failure.reason, `${failure.message}; left in place: ${why}`);

  if (failure.reason === SHADOWED || failure.reason === NO_PROBE) return strand(failure);
  if (trial.noWayBack) return strand(leftBecause(trial.noWayBack));
  if (policy.onFailure === "report") return strand(failure);
  if (!wayBack) return strand(leftBecause("there is no older revision"), true);
  // An attempt just before this one may already have changed the data.
  const unfinished = unfinishedBefore(trial, facts.journal);
  // A manifest may have broken only after its revision had run.
  const wasGood = facts.lastKnownGood === trial.revision;
  const harm = harmOf({
    name: policy.name,
    from: pod ?? (trial.digest || wasGood ? facts.judged : undefined),
    to: wayBack,
    wasReady: wasGood || [trial, ...unfinished].some(({ wasReady }) => wasReady),
    evidence: facts.logs && unfinished.length === 0 && !trial.origin.unsure ? evidence : "unknown",
    answer: facts.answer,
  });
  if (harm) return strand(unsafeCause(wayBack.number, harm, failure));
  // Where exact bytes are restored, starts in the replaced pod's folder may be the very pod that we return to.
  const failedPod = evidence?.doubtful && policy.nudge === "never" ? undefined : evidence?.uid;
  return {
    trial: { ...trial, state: { kind: "swapping", to: wayBack.number, cause: failure, failedPod } },
    memory: {},
    steps,
  };
}
