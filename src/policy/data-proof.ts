/** What the new pod's starts show about its data. Only a proof makes it safe to go back past other data settings. */
import { dataFolders, hasOnlyCommandLine } from "../components/data.ts";
import { programOf } from "../components/program.ts";
import type { Pod } from "../manifest/pod.ts";
import type { Run } from "./evidence.ts";
import type { Facts } from "./facts.ts";
import type { Unproven } from "./record.ts";

/** Whether it has reached its data, or the chance to prove that it did not has gone. */
export function mayHaveWritten(unproven: Unproven, pod: Pod, facts: Facts): boolean {
  const { running, answer, pods, now } = facts;
  const { boot, lastStart, cannotStart } = unproven;
  if (cannotStart) return false;
  // A power cut can take a log's last lines.
  if (boot !== now.boot) return true;
  const runs = programRuns(unproven, pod, facts);
  const isStillShown =
    running.uid === lastStart?.pod && runs.some(({ restart }) => restart >= (lastStart?.restart ?? 0));
  // The kubelet deletes a pod's logs with the pod, and it may have gone on since the last look.
  if (lastStart && pods && !isStillShown) return true;
  if (isJudgedByFolders(pod, facts)) return facts.hasWritten === true;
  const hasAnswered = answer?.kind === "healthy" || (answer?.kind === "unhealthy" && answer.contact === "answered");
  return runs.some(({ reachedData }) => reachedData) || (runs.length > 0 && hasAnswered);
}

/** Before a rescue revives it, notes which starts will be its own. Gives nothing where that cannot be told. */
export function underRescue(unproven: Unproven, pod: Pod, facts: Facts): Unproven | undefined {
  const { rescue } = facts.record;
  if (unproven.borrowed || unproven.cannotStart) return unproven;
  // Where the stuck pod was not known to be another's, its earlier starts may have been this revision's.
  if (!rescue || rescue.stage === "revive" || facts.running.kind !== "previous") return undefined;
  const earlier = programRuns({ borrowed: { pod: rescue.pod, restart: 0 } }, pod, facts);
  const restart = (earlier.at(-1)?.restart ?? -1) + 1;
  return { ...unproven, harmlessStarts: restart, borrowed: { pod: rescue.pod, restart } };
}

/** Notes the starts that this turn shows, since the kubelet keeps only the last log or two. */
export function withStarts(unproven: Unproven, pod: Pod, facts: Facts): Unproven {
  const runs = programRuns(unproven, pod, facts);
  const [last, uid] = [runs.at(-1), facts.running.uid];
  if (!last || uid === undefined) return unproven;
  let { harmlessStarts } = unproven;
  // The latest does not count, since it may yet go on.
  for (const run of runs.slice(0, -1)) if (run.restart === harmlessStarts && diedEarly(run)) harmlessStarts++;
  const isRefused =
    runs.some(({ lastError }) => lastError?.kind === "usage") &&
    hasOnlyCommandLine(pod) &&
    !isJudgedByFolders(pod, facts);
  return {
    ...unproven,
    harmlessStarts,
    cannotStart: unproven.cannotStart || isRefused || undefined,
    lastStart: { pod: uid, restart: last.restart },
  };
}

/** True only where every start so far is known to have ended short of the data. */
export function isProvenHarmless(unproven: Unproven, pod: Pod, facts: Facts): boolean {
  const { running } = facts;
  const { harmlessStarts, cannotStart, borrowed } = unproven;
  if (cannotStart || (running.kind === "previous" && !borrowed)) return true;
  const isListed = borrowed ? running.uid === borrowed.pod : running.kind === "new" && running.uid !== undefined;
  const runs = programRuns(unproven, pod, facts);
  if (isJudgedByFolders(pod, facts)) return facts.hasWritten === false || (isListed && runs.length === 0);
  if (!isListed) return false;
  const later = runs.filter(({ restart }) => restart >= harmlessStarts);
  return later.every((run, index) => run.restart === harmlessStarts + index && diedEarly(run));
}

/** Any start before the latest was harmless, and that one has yet to show how far it gets. */
export function lacksOnlyLatestStart({ harmlessStarts, lastStart }: Unproven): boolean {
  return harmlessStarts === lastStart?.restart;
}

/** The log of a program that we do not know proves nothing. */
function isJudgedByFolders(pod: Pod, { fallbackTarget }: Facts): boolean {
  return dataFolders(pod, fallbackTarget?.pod) !== undefined;
}

function diedEarly({ reachedData, status, lastError }: Run): boolean {
  const neverRan = status?.kind === "exited" && status.neverRan === true;
  return reachedData === false || neverRan || lastError?.kind === "usage";
}

/** The runs of the container that holds the program, or where that is not known, of the first that has started. */
function programRuns({ borrowed }: Pick<Unproven, "borrowed">, pod: Pod, { running, pods }: Facts): Run[] {
  const wanted = programOf(pod)?.container.name;
  if (!borrowed) {
    const containers = running.kind === "new" ? running.containers : [];
    return containers.find(({ name }) => name === (wanted ?? name))?.runs ?? [];
  }
  const containers = Object.entries(pods?.find(({ uid }) => uid === borrowed.pod)?.containers ?? {});
  const [, runs = []] = containers.find(([name]) => name === wanted) ?? containers[0] ?? [];
  return runs.filter(({ restart }) => restart >= borrowed.restart);
}
