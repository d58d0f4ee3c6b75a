/** A change that passes every check of ours may still be wrong. With an approval, it stays only if a person says so. */
import { type Cause, cause } from "../manifest/cause.ts";
import { deadlineIn, type Instant, isFromEarlierBoot, timeLeft } from "./deadline.ts";
import { revisionIn } from "./disk.ts";
import type { Facts, Judging } from "./facts.ts";
import { requestFor } from "./record.ts";
import { type Approval, awaitedApproval, type Finding, filesOnTrial, isSwapped, REASON, type Trial } from "./states.ts";
import { timestamp } from "./status.ts";
import { amend } from "./transitions.ts";

/** The command that runs `--verify` keeps asking for this much more time, so one that is killed is soon missed. */
export const VERIFY_LEASE_MS = 20_000;

/** A save on top of an unconfirmed change has that change in it, and so waits for the same confirmation. */
export function approvalFor({ digest, arrival }: Trial, facts: Facts): Approval | undefined {
  const { current: ended, good } = facts.record;
  const request = requestFor(facts.record, digest);
  const isLastKnownGood = digest !== undefined && digest === revisionIn(facts, good)?.digest;
  // Under last-known-good's manifest, only a file can be the change.
  if (isLastKnownGood && !filesOnTrial(ended)) return request?.writtenFiles && request.approval;
  const isOnTop = ended !== undefined && !isSwapped(ended.state) && arrival === "edited";
  const { confirm, verify } = (isOnTop && ended.approval) || {};
  return unlessEmpty({
    confirm,
    verify: digest === ended?.digest ? verify : undefined,
    ...request?.approval,
  });
}

export function unlessEmpty(approval: Approval): Approval | undefined {
  return approval.confirm || approval.verify ? approval : undefined;
}

/** Starts the time for the next approval, once the pod is healthy. */
export function withApprovalTimed(record: Judging, now: Instant, isHealthy: boolean): Judging {
  const { approval } = record.current;
  const { verify, confirm } = approval ?? {};
  const timed = (changes: Approval): Judging => amend(record, { approval: { ...approval, ...changes } });
  if (confirm?.deadline && isFromEarlierBoot(confirm.deadline, now)) {
    const left = Math.min(Math.max((confirm.until ?? 0) - now.wall, 0), confirm.withinMs);
    return timed({ confirm: { ...confirm, deadline: deadlineIn(left, now), until: now.wall + left } });
  }
  if (!isHealthy) return record;
  if (verify)
    return verify.deadline ? record : timed({ verify: { ...verify, deadline: deadlineIn(VERIFY_LEASE_MS, now) } });
  if (!confirm || confirm.deadline) return record;
  const { withinMs } = confirm;
  return timed({ confirm: { withinMs, deadline: deadlineIn(withinMs, now), until: now.wall + withinMs } });
}

/** Why the change must go back, however well its pod is. */
export function refusedApproval({ approval = {} }: Trial, now: Instant): Cause | undefined {
  const { verify, confirm } = approval;
  if (verify?.failure) return cause(REASON.notVerified, verify.failure);
  if (verify?.deadline && (isFromEarlierBoot(verify.deadline, now) || timeLeft(verify.deadline, now) <= 0)) {
    return cause(REASON.notVerified, "the command that was to run --verify has ended with no result");
  }
  if (confirm?.isDeclined) return cause(REASON.notConfirmed, "the person who made the change did not want to keep it");
  const isOver = confirm?.deadline && !isFromEarlierBoot(confirm.deadline, now) && timeLeft(confirm.deadline, now) <= 0;
  if (!isOver) return undefined;
  return cause(REASON.notConfirmed, `nobody ran \`startup-monitor confirm\` within ${confirm.withinMs / 1000} s`);
}

export function approvalFinding(trial: Trial): Finding | undefined {
  const awaited = awaitedApproval(trial);
  if (awaited !== "confirm") return awaited && { message: "waiting for its --verify command" };
  const until = timestamp(trial.approval?.confirm?.until ?? 0);
  return { message: `it goes back at ${until}, unless someone runs \`startup-monitor confirm\`` };
}
