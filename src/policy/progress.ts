/** Which revisions may have written data, and so whether going back past them is safe. */
import { dataRisk, neverReachedData, type Revised } from "./data-risk.ts";
import { type Facts, type Revision, storedPod } from "./facts.ts";
import type { Health } from "./health.ts";
import { allTrials, unfinishedTrials } from "./journal.ts";
import type { Trial } from "./states.ts";

/** Notes how far the revision on trial has got. That it has served is never taken back. */
export function withProgress(trial: Trial, { live, running, answer }: Facts, health: Health): Trial {
  if (live.kind !== "revision") return trial;
  const containers = running.kind === "new" ? running.containers : [];
  const version = containers.flatMap(({ runs }) => runs).findLast((run) => run.version)?.version ?? trial.version;
  if (health.passingMs >= 0 && answer?.kind === "healthy") return { ...trial, version, progress: "Ready" };
  if (trial.progress === "Ready" || trial.progress === "Served" || running.kind === "previous")
    return { ...trial, version };
  if (running.kind === "unknown" || running.uid === undefined) return { ...trial, progress: "Unknown" };
  const answered = containers.length > 0 && answer?.kind === "unhealthy" && answer.contact === "answered";
  const harmless = neverReachedData(live.pod, Object.fromEntries(containers.map(({ name, runs }) => [name, runs])));
  return { ...trial, version, progress: answered ? "Served" : harmless ? "None" : "Unknown" };
}

/** Why going back from this trial to `target` would endanger data, if it would. */
export function riskOfFallback(trial: Trial, target: Revision, facts: Facts): string | undefined {
  const { journal, live, running, answer, lastKnownGood } = facts;
  const versionOf = (revision: number): string | undefined =>
    [trial, ...allTrials(journal)].find((each) => each.revision === revision && each.version)?.version;
  const revised = (revision: number): Revised[] => {
    const isLive = live.kind !== "invalid" && revision === (live.kind === "fallback" ? live.to : live.revision);
    const pod = isLive ? live.pod : storedPod(facts, revision);
    return pod && revision !== target.number ? [{ pod, version: versionOf(revision) }] : [];
  };
  // An attempt just before this one may have changed the data already.
  const writers = [trial, ...unfinishedTrials(journal).filter(({ id }) => id !== trial.id)]
    .filter(({ progress, revision }) => progress !== "None" || revision === lastKnownGood)
    .map(({ revision }) => revision);
  const mayHaveWritten = [...writers, ...(live.kind === "fallback" ? [live.to] : [])].flatMap(revised);
  const ownAnswer = running.kind === "previous" ? undefined : answer;
  return dataRisk({ pod: target.pod, version: versionOf(target.number) }, mayHaveWritten, ownAnswer);
}
