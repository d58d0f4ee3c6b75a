/** Which revisions may have written data, and so whether going back past them is safe. */

import { programOf } from "../components/program.ts";
import type { Pod } from "../manifest/pod.ts";
import { dataRisk, harmlessStarts, neverReachedData, type Revised, storesData } from "./data-risk.ts";
import type { Run } from "./evidence.ts";
import { type Facts, type Revision, storedPod, type Turn } from "./facts.ts";
import type { Health } from "./health.ts";
import { allTrials, recordedGood, triedManifests, unfinishedTrials } from "./journal.ts";
import type { Running } from "./running.ts";
import { isAtRest, type Progress, type Trial } from "./states.ts";

const FIRST_LINES_MS = 20_000;

/** Notes how far the revision on trial has got, and as which version. */
export function withProgress(trial: Trial, facts: Facts, health: Health): Trial {
  if (facts.live.kind !== "revision") return trial;
  const harmless = harmlessStarts(programRuns(facts), trial.harmlessStarts ?? 0);
  const noted = { ...trial, ...versionsOf(trial, facts), harmlessStarts: harmless || undefined };
  return { ...noted, progress: progressOf(noted, facts.live.pod, facts, health) };
}

/** That it has served is never taken back. */
function progressOf(trial: Trial, pod: Pod, facts: Facts, health: Health): Progress {
  const { running, answer } = facts;
  const { progress } = trial;
  if (health.passingMs >= 0 && answer?.kind === "healthy") return "Ready";
  if (progress !== "Ready" && trial.arrival !== "installed" && followsUnseenEdit(facts)) return "Served";
  if (progress === "Ready" || progress === "Served" || running.kind === "previous") return progress;
  if (running.kind === "unknown" || running.uid === undefined) return "Unknown";
  const { containers } = running;
  const answered = containers.length > 0 && answer?.kind === "unhealthy" && answer.contact === "answered";
  if (answered || containers.some(({ runs }) => runs.some((run) => run.reachedData))) return "Served";
  const runs = Object.fromEntries(containers.map(({ name, runs }) => [name, runs]));
  return neverReachedData(pod, runs, trial.harmlessStarts) ? "None" : "Unknown";
}

/** An earlier pod that was never listed ran an edit that nobody saw. This one answers for what that may have written. */
function followsUnseenEdit({ journal, pods = [], live }: Facts): boolean {
  const listed = journal.baseline?.starts;
  return listed !== undefined && pods.some(({ uid, createdAt }) => !listed[uid] && createdAt < live.changedAt);
}

/** Where it is not known which pod answers, the first answer is the replaced pod's, and the latest the new one's. */
function versionsOf(trial: Trial, { running, answer, pods = [] }: Facts): Pick<Trial, "version" | "replacedVersion"> {
  const loggedBy = (isNew: boolean): string | undefined =>
    pods
      .filter(({ uid }) => running.kind !== "unknown" && (running.kind === "new" && uid === running.uid) === isNew)
      .flatMap(({ containers }) => Object.values(containers).flat())
      .toSorted((a, b) => a.startedAt - b.startedAt)
      .findLast((run) => run.version)?.version;
  const servedUnless = (kind: Running["kind"]): string | undefined =>
    running.kind === kind ? undefined : answer?.version;
  return {
    version: loggedBy(true) ?? servedUnless("previous") ?? trial.version,
    replacedVersion: trial.replacedVersion ?? servedUnless("new") ?? loggedBy(false),
  };
}

/**
 * A failure is often seen just as a container starts again, before its log shows whether it gets to its data this time.
 * Where it never did before, and the fallback depends on it, the verdict waits a little.
 */
export function isTooSoonToTell({ facts, timers }: Turn, trial: Trial): boolean {
  const { fallbackTarget } = facts;
  const neverDid = trial.harmlessStarts !== undefined && trial.harmlessStarts === programRuns(facts).at(-1)?.restart;
  if (trial.progress !== "Unknown" || !neverDid || !fallbackTarget) return false;
  return riskOfFallback(trial, fallbackTarget, facts) !== undefined && timers.lasted("too soon") < FIRST_LINES_MS;
}

/** Why going back from this trial to `target` would endanger data, if it would. */
export function riskOfFallback(trial: Trial, target: Revision, facts: Facts): string | undefined {
  const { journal, live, running, answer } = facts;
  const trials = [trial, ...allTrials(journal)];
  const versionOf = (revision: number): string | undefined =>
    trials.find((each) => each.revision === revision && each.version)?.version;
  const livePod = live.kind === "invalid" ? undefined : live.pod;
  const revised = (revision: number): Revised[] => {
    const isLive = revision === (live.kind === "fallback" ? live.to : live.revision);
    // A revision whose manifest has been lost may have had the live one's settings.
    const pod = (isLive ? undefined : storedPod(facts, revision)) ?? livePod;
    return pod && revision !== target.number ? [{ pod, version: versionOf(revision) }] : [];
  };
  const writers = possibleWriters(trial, target, facts);
  const lost = writers.find((revision) => revision !== trial.revision && !storedPod(facts, revision));
  if (!livePod && lost !== undefined && storesData(target.pod)) {
    return `revision ${lost} may have changed the data, and its manifest is no longer stored. Fix the file`;
  }
  const mayHaveWritten = [...writers, ...(live.kind === "fallback" ? [live.to] : [])].flatMap(revised);
  const ownAnswer = running.kind === "previous" ? undefined : answer;
  const successor = trials.findLast(({ revision, replacedVersion }) => revision > target.number && replacedVersion);
  const version = versionOf(target.number) ?? programOf(target.pod)?.taggedVersion ?? successor?.replacedVersion;
  return dataRisk({ pod: target.pod, version }, mayHaveWritten, ownAnswer);
}

/** This revision and the attempts just before it, if they got that far, and the last good one if `target` is older. */
function possibleWriters(trial: Trial, target: Revision, { journal, lastKnownGood }: Facts): number[] {
  const attempts = [trial, ...unfinishedTrials(journal).filter(({ id }) => id !== trial.id)]
    .filter(({ progress, revision }) => progress !== "None" || revision === lastKnownGood)
    .map(({ revision }) => revision);
  const good = recordedGood(journal) ?? lastKnownGood;
  return good !== undefined && good > target.number ? [...attempts, good] : attempts;
}

/** A file that does not parse may hide an edit before it, which ran while guard was paused or off. */
export function riskOfUnseenEdit(trial: Trial, target: Revision, facts: Facts): string | undefined {
  const program = programOf(target.pod)?.name;
  if (facts.live.kind !== "invalid" || !storesData(target.pod)) return undefined;
  // While a change is under way, a pod that has not been listed yet is that change's.
  const before = triedManifests(facts.journal)[0]?.state;
  return trial.arrival === "found" || (before && isAtRest(before) && followsUnseenEdit(facts))
    ? `${program} may have run with an edit that guard did not see, and changed its data. Fix the file`
    : undefined;
}

/** The runs of the container that holds the new pod's control-plane component. */
function programRuns({ live, running }: Facts): Run[] {
  if (live.kind === "invalid" || running.kind !== "new") return [];
  return running.containers.find(({ name }) => name === programOf(live.pod)?.container.name)?.runs ?? [];
}
