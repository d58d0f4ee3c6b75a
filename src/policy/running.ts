/**
 * Which pod is running? Note the pod that runs when a manifest is written, and wait until it is another.
 * Times are used once for each write, to tell what came before it, so that later steps of the clock change nothing.
 */
import { allContainers, lastingContainers, type Pod } from "../manifest/pod.ts";
import type { Instant } from "./deadline.ts";
import { type Disk, type Live, type LiveFallback, type LiveRevision, wantedRevision } from "./disk.ts";
import type { PodInstance, Run } from "./evidence.ts";
import type { Baseline, Start } from "./record.ts";

export type Running =
  /** Made from the live manifest. It has no UID where it has run all along and no list shows it. */
  | { kind: "new"; uid?: string; containers: ContainerRuns[] }
  /** The kubelet has not made the live manifest's pod yet. */
  | { kind: "previous"; uid: string }
  /** It has a UID where there is a pod that may be either. */
  | { kind: "unknown"; why: string; uid?: string };

/** A container that has started at least once. */
export interface ContainerRuns {
  name: string;
  /** An init container that the pod has moved on from. */
  completed: boolean;
  /** Since the manifest was written. */
  starts: number;
  runs: Run[];
}

type Manifest = LiveRevision | LiveFallback;

const EARLIER_MANIFEST = "earlier";
/** The runtime and the logs give slightly different times for one start. */
const SAME_START_MS = 2000;
const CLOCK_SLACK_MS = 5000;
const AGES_MS = 1e15;

export function updatedBaseline(disk: Disk, live: Manifest, pods: PodInstance[] | undefined, now: Instant): Baseline {
  const recorded = disk.record.baseline ?? firstBaseline(disk, live);
  const written = recorded.writtenAt !== live.changedAt;
  if (!pods) return written ? { writtenAt: live.changedAt } : recorded;
  const baseline = written || !recorded.starts ? atWrite(recorded, disk, live, pods, now) : recorded;

  const pinned = live.pod.metadata.uid;
  const isNews = (pod: PodInstance): boolean => !baseline.starts?.[pod.uid] || hasStartedSince(baseline, pod);
  // Under a pinned UID, a new start is the only sign that the kubelet has acted.
  const made = newest(pods.filter((pod) => (pinned ? pod.uid === pinned : pod.uid !== baseline.pod) && isNews(pod)));
  if (!made) return baseline;
  return {
    ...baseline,
    starts: { ...baseline.starts, ...lastStarts(pods.filter((pod) => pod !== made)), ...ownStarts(baseline, made) },
    pod: made.uid,
    ...(disk.shadow ? { madeFrom: undefined, revision: undefined } : madeFrom(live)),
  };
}

export function whichPodRuns(baseline: Baseline, live: Manifest, pods: PodInstance[] | undefined): Running {
  const { pod: uid, madeFrom: identity } = baseline;
  const pod = pods?.find((each) => each.uid === uid);
  if (identity === live.identity) {
    return { kind: "new", uid: pod?.uid, containers: pod ? containersOf(live.pod, pod, baseline) : [] };
  }
  if (!pods || uid === undefined) return { kind: "unknown", why: "neither the runtime nor the pod logs show the pod" };
  if (identity === undefined) return { kind: "unknown", why: "the pod was made while nothing was watching", uid };
  // To the kubelet, the new manifest may be the same pod.
  if (pod && hasStartedSince(baseline, pod)) return { kind: "unknown", why: "the previous pod has restarted", uid };
  return { kind: "previous", uid };
}

/** Whether the list shows a pod that neither the recorded manifest nor the live one has made. */
export function showsUnseenPod(
  before: Baseline | undefined,
  live: Live,
  pods: PodInstance[] | undefined,
  now: Instant,
): boolean {
  if (!before?.starts || !pods) return false;
  const news = pods.filter(
    (pod) => pod.uid !== before.pod && (!before.starts?.[pod.uid] || hasStartedSince(before, pod)),
  );
  return news.length > 1 || news.some((pod) => !mayBeOwnPod(pod, live, now));
}

/** Whether the list proves that there was no such pod. A pod's folder outlasts those of the pods before it. */
export function showsNoOtherPod(
  before: Baseline | undefined,
  live: Live,
  pods: PodInstance[] | undefined,
  now: Instant,
): boolean {
  const recorded = pods?.find(({ uid }) => uid === before?.pod);
  if (!pods || !recorded || showsUnseenPod(before, live, pods, now)) return false;
  // A folder that was there already does not show that its pod has come and gone again.
  const isStillThere = startTimes(recorded).length > 0 && !recorded.stopped;
  return isStillThere || pods.every((pod) => pod === recorded || mayBeOwnPod(pod, live, now));
}

function mayBeOwnPod({ createdAt }: PodInstance, live: Live, now: Instant): boolean {
  return live.kind !== "invalid" && live.changedAt <= createdAt && createdAt <= now.wall + CLOCK_SLACK_MS;
}

function madeFrom(live: Manifest): Pick<Baseline, "madeFrom" | "revision"> {
  return { madeFrom: live.identity, revision: wantedRevision(live) };
}

/** With no record, a manifest that guard finds in place, or that is known to be good, is taken to be running. */
function firstBaseline({ record, fallbackTarget }: Disk, live: Manifest): Baseline {
  const isKnown = record.good === live.revision || fallbackTarget?.digest === live.digest;
  const runsAlready = live.kind === "revision" && (live.arrival === "found" || isKnown);
  return { writtenAt: live.changedAt, ...(runsAlready && madeFrom(live)) };
}

function atWrite(recorded: Baseline, disk: Disk, live: Manifest, pods: PodInstance[], now: Instant): Baseline {
  // A time in the future was stamped before the clock was set back, so it is older than any other.
  const corrected = (time: number): number => (time > now.wall + CLOCK_SLACK_MS ? time - AGES_MS : time);
  const isEarlier = (time: number): boolean => corrected(time) < live.changedAt;
  const earlier = pods
    .map((pod) => withRuns(pod, ({ startedAt }) => isEarlier(startedAt)))
    .filter((pod) => isEarlier(pod.createdAt) || startTimes(pod).length > 0);
  const last = newest(earlier, corrected);
  const baseline = { writtenAt: live.changedAt, starts: lastStarts(earlier), pod: last?.uid };

  const neverListed = !recorded.starts && recorded.writtenAt === live.changedAt;
  const isNoted = neverListed || (last !== undefined && last.uid === recorded.pod);
  if (isNoted && recorded.madeFrom !== undefined)
    return { ...baseline, madeFrom: recorded.madeFrom, revision: recorded.revision };
  if (!last) return baseline;
  // A pinned UID that was not running at the last look can only be this manifest's.
  if (recorded.starts && !isNoted && last.uid === live.pod.metadata.uid) return { ...baseline, ...madeFrom(live) };
  // A ctime moves with each chmod, so only an installer's own manifest shows that the pod is older than the revision.
  const isOlder = corrected(last.createdAt) <= (disk.installation?.writtenAt ?? Number.NEGATIVE_INFINITY);
  return { ...baseline, madeFrom: isOlder ? EARLIER_MANIFEST : undefined };
}

function containersOf(manifest: Pod, pod: PodInstance, baseline: Baseline): ContainerRuns[] {
  const runsOf = ({ name }: { name: string }): Run[] =>
    (Object.hasOwn(pod.containers, name) && pod.containers[name]) || [];
  const pastInit = manifest.spec.containers.some((container) => runsOf(container).length > 0);
  return allContainers(manifest)
    .filter((container) => runsOf(container).length > 0)
    .map((container) => ({
      name: container.name,
      completed: pastInit && !lastingContainers(manifest).includes(container),
      starts: startsSince(baseline.starts?.[pod.uid]?.[container.name], runsOf(container)),
      runs: runsOf(container),
    }));
}

function startsSince(before: Start | undefined, runs: Run[]): number {
  const last = runs.at(-1);
  if (!last) return 0;
  // A pod that comes back after its logs were deleted counts its restarts from zero again.
  const isRecounted = ({ restart, startedAt }: Start): boolean =>
    last.restart < restart
      ? last.startedAt > startedAt
      : runs.some((run) => run.restart === restart && Math.abs(run.startedAt - startedAt) > SAME_START_MS);
  return before && !isRecounted(before) ? Math.max(0, last.restart - before.restart) : last.restart + 1;
}

function hasStartedSince({ starts }: Baseline, { uid, containers }: PodInstance): boolean {
  return Object.entries(containers).some(([name, runs]) => startsSince(starts?.[uid]?.[name], runs) > 0);
}

function ownStarts({ starts }: Baseline, { uid }: PodInstance): Baseline["starts"] {
  return { [uid]: starts?.[uid] ?? {} };
}

function lastStarts(pods: PodInstance[]): Baseline["starts"] {
  const lastOfEach = ({ containers }: PodInstance): [string, Start][] =>
    Object.entries(containers).flatMap(([name, runs]) =>
      runs.slice(-1).map(({ restart, startedAt }): [string, Start] => [name, { restart, startedAt }]),
    );
  return Object.fromEntries(pods.map((pod) => [pod.uid, Object.fromEntries(lastOfEach(pod))]));
}

function newest(pods: PodInstance[], corrected: (time: number) => number = Number): PodInstance | undefined {
  const lastActive = (pod: PodInstance): number => Math.max(...[pod.createdAt, ...startTimes(pod)].map(corrected));
  return pods.toSorted((a, b) => lastActive(a) - lastActive(b)).at(-1);
}

function withRuns(pod: PodInstance, keep: (run: Run) => boolean): PodInstance {
  const containers = Object.entries(pod.containers).map(([name, runs]) => [name, runs.filter(keep)]);
  return { ...pod, containers: Object.fromEntries(containers) };
}

function startTimes({ containers }: PodInstance): number[] {
  return Object.values(containers).flatMap((runs) => runs.map(({ startedAt }) => startedAt));
}
