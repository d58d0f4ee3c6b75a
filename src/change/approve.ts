/** A person's word on a change that is on trial. It is only recorded: the ordinary loop acts on it. */
import { whyCannotRead, whyNeverRestore } from "../components/data.ts";
import { now } from "../fs/clock.ts";
import { withLock } from "../fs/lock.ts";
import type { GuardedTarget } from "../guard/guarded-target.ts";
import type { Manifest } from "../manifest/parse.ts";
import { unlessEmpty } from "../policy/approval.ts";
import { riskOfRequest } from "../policy/data-risk.ts";
import { deadlineIn } from "../policy/deadline.ts";
import { liveTrial, revisionIn } from "../policy/disk.ts";
import { type Approval, isAtRest, REASON, type Trial } from "../policy/states.ts";
import { amend, overruleVerdict } from "../policy/transitions.ts";
import type { Destination } from "./destination.ts";
import type { Change } from "./request.ts";

const NO_GOOD_REVISION = "there is no revision to go back to that is known to work";

/** Why this change could not be taken back, once its pod has run. A new pod is undone by removing its manifest. */
export function whyCannotUndo(
  { live }: Destination,
  target: GuardedTarget | undefined,
  { pod }: Manifest,
): string | undefined {
  const lastGood = target?.store.load().record.good;
  if (live.kind === "missing" && lastGood === undefined) return undefined;
  if (!target) return NO_GOOD_REVISION;
  const disk = target.read(lastGood ?? 0);
  const trial = liveTrial(disk);
  const isAdopted = trial?.arrival === "found" && trial.wasReady && !trial.approval && lastGood === undefined;
  const good = revisionIn(disk, isAdopted ? trial.revision : lastGood);
  const mayWork =
    trial && (isAtRest(trial.state) || (trial.state.phase === "Trial" && (isAdopted || !trial.noFallback)));
  if (!good || !mayWork) return NO_GOOD_REVISION;
  const written = target.dataSettingsOf(pod, [good.pod]);
  const risk = whyNeverRestore(good.pod) ?? whyCannotRead(good.settings, written) ?? riskOfRequest(good.settings, disk);
  return risk && `going back would endanger data. A fallback would be refused with "${risk}"`;
}

/** Does nothing once the change has had its verdict, or has been replaced. */
export function updateApproval(
  target: GuardedTarget,
  { digest }: Change,
  changes: (approval: Approval) => Approval,
): Promise<void> {
  return withLock(target.layout.lock, () => {
    const { record } = target.store.load();
    const { current } = record;
    if (current?.digest !== digest || current.state.phase !== "Trial" || !current.approval) return;
    target.save(
      amend({ ...record, current }, { approval: unlessEmpty({ ...current.approval, ...changes(current.approval) }) }),
    );
  });
}

/** The trial of the live manifest, if it waits for a person. */
export function confirmable(target: GuardedTarget): Trial | undefined {
  const trial = liveTrial(target.readSettled());
  if (trial?.state.phase === "Trial") return trial.approval?.confirm && trial;
  if (trial?.state.phase !== "Failed" || trial.state.kind !== "LeftInPlace") return undefined;
  return trial.approval || trial.state.cause.reason === REASON.emptyCluster ? trial : undefined;
}

/** Call it under the lock. A trial that had failed has `timeoutMs` to show that its pod is healthy. */
export function confirmTrial(target: GuardedTarget, timeoutMs: number): Change | undefined {
  const current = confirmable(target);
  if (!current?.digest) return undefined;
  const record = { ...target.store.load().record, current };
  target.save(
    current.state.phase === "Trial"
      ? amend(record, { approval: unlessEmpty({ ...current.approval, confirm: undefined }) })
      : overruleVerdict(record, deadlineIn(timeoutMs, now()), { now: now() }),
  );
  return { digest: current.digest, after: current.id - 1 };
}
