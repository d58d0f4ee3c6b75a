/**
 * Notes the pod that runs when a manifest is written, and then the one that the kubelet makes of it.
 * Times are used once for each write, to tell what came before it, so that later steps of the clock change nothing.
 */
import type { Instant, Monotonic } from "./deadline.ts";
import { type Disk, type LiveFallback, type LiveRevision, wantedRevision } from "./disk.ts";
import type { PodInstance, Run } from "./evidence.ts";
import type { Baseline, Start } from "./record.ts";
import { hasChangedSince, hasStartedSince, mayBeUp, startTimes, timesOf } from "./starts.ts";

type Manifest = LiveRevision | LiveFallback;

const EARLIER_MANIFEST = "earlier";
const CLOCK_STEP_MS = 2000;
/** No time that fits the monotonic clock is this far in its past. */
const UNPLACED_MS = -1e14;

/** What the watcher knows of the time since its last look. */
interface Watch {
  now: Instant;
  monotonic: Monotonic;
  /** It has been looking all along, so it has seen any step of the clock. */
  sawEverySave: boolean;
  /** No manifest has come and gone in that time, not even one of its own. */
  isUnbroken: boolean;
}

export function updatedBaseline(disk: Disk, live: Manifest, pods: PodInstance[] | undefined, watch: Watch): Baseline {
  const recorded = disk.record.baseline ?? firstBaseline(disk, live);
  const { boot, wall, ms } = watch.now;
  const isSteady = recorded.clock?.boot === boot && Math.abs(setBackMs(recorded, watch.now)) < CLOCK_STEP_MS;
  const clock = isSteady ? recorded.clock : { boot, offset: wall - ms };
  return { ...withPods(recorded, disk, live, pods, watch), identity: disk.shadow ? undefined : live.identity, clock };
}

function withPods(
  recorded: Baseline,
  disk: Disk,
  live: Manifest,
  pods: PodInstance[] | undefined,
  watch: Watch,
): Baseline {
  const { monotonic } = watch;
  const written = recorded.writtenAt !== live.changedAt;
  if (!pods) return written ? { writtenAt: live.changedAt } : recorded;
  const baseline = written || !recorded.starts ? atWrite(recorded, disk, live, pods, watch) : recorded;

  const pinned = live.pod.metadata.uid;
  const hasPreviousStopped = pods.some(({ uid, stopped }) => uid === baseline.pod && stopped);
  // A pod that comes back finds its old folder, and may never start a container.
  const hasReturned = (pod: PodInstance): boolean => hasPreviousStopped && pod.stopped === false;
  const isNews = (pod: PodInstance): boolean => hasChangedSince(baseline, pod) || hasReturned(pod);
  // Under a pinned UID, a new start is the only sign that the kubelet has acted.
  const made = newest(
    pods.filter((pod) => (pinned ? pod.uid === pinned : pod.uid !== baseline.pod) && isNews(pod)),
    monotonic,
  );
  if (!made) return baseline;
  return {
    ...baseline,
    starts: { ...baseline.starts, ...lastStarts(pods.filter((pod) => pod !== made)), ...ownStarts(baseline, made) },
    pod: made.uid,
    ...(disk.shadow ? { madeFrom: undefined, revision: undefined } : madeFrom(live)),
  };
}

/** With no record, the first manifest that guard finds, or one that is known to be good, is taken to be running. */
function firstBaseline({ record, owner, fallbackTarget, revisions }: Disk, live: Manifest): Baseline {
  const { good, data } = record;
  // The pod of a revision that was tried since may still be there. An installer may also have gone back to a lower number.
  const wasDisturbed =
    revisions.some(({ number }) => number > (good ?? number) && number < live.revision) ||
    (owner === "installer" && data.gap !== undefined);
  const isKnown = !wasDisturbed && (good === live.revision || fallbackTarget?.digest === live.digest);
  const runsAlready = live.kind === "revision" && ((live.arrival === "found" && good === undefined) || isKnown);
  return { writtenAt: live.changedAt, ...(runsAlready && madeFrom(live)) };
}

function atWrite(recorded: Baseline, disk: Disk, live: Manifest, pods: PodInstance[], watch: Watch): Baseline {
  const { monotonic, isUnbroken } = watch;
  const isOrderLost = wasSetBackUnseen(recorded, live, pods, watch);
  const earlier = isOrderLost ? pods : beforeWrite(recorded, live, pods, monotonic);
  const last = newest(likeliestLast(recorded, earlier, isOrderLost), monotonic);
  const baseline = { writtenAt: live.changedAt, starts: lastStarts(earlier), pod: last?.uid };

  const neverListed = !recorded.starts && recorded.writtenAt === live.changedAt;
  const isNoted = neverListed || (last !== undefined && last.uid === recorded.pod);
  if (isNoted && last && wasInDoubt(recorded, live, last)) return baseline;
  if (isNoted && recorded.madeFrom !== undefined)
    return { ...baseline, madeFrom: recorded.madeFrom, revision: recorded.revision };
  if (!last) return baseline;
  // A pinned UID that was not running at the last look can only be this manifest's.
  if (recorded.starts && !isNoted && last.uid === live.pod.metadata.uid) return { ...baseline, ...madeFrom(live) };
  // The same manifest was saved again just after the kubelet had made its pod.
  const hasAppeared = recorded.starts !== undefined && last.uid !== recorded.pod;
  if (hasAppeared && isUnbroken && recorded.identity === live.identity) return { ...baseline, ...madeFrom(live) };
  // A ctime moves with each chmod, so only an installer's own manifest shows that the pod is older than the revision.
  const installedAt = disk.installation?.writtenAt;
  const isOlder = !isOrderLost && installedAt !== undefined && monotonic(last.createdAt) <= monotonic(installedAt);
  return { ...baseline, madeFrom: isOlder ? EARLIER_MANIFEST : undefined };
}

/** To save the same manifest again does not settle whose pod it is. */
function wasInDoubt(recorded: Baseline, { identity }: Manifest, pod: PodInstance): boolean {
  if (!recorded.starts || recorded.identity !== identity || recorded.madeFrom === identity) return false;
  return recorded.madeFrom === undefined || hasStartedSince(recorded, pod);
}

/** Times then do not show which came first, so any pod may be older than the manifest. */
function wasSetBackUnseen(recorded: Baseline, live: Manifest, pods: PodInstance[], watch: Watch): boolean {
  if (!watch.sawEverySave && setBackMs(recorded, watch.now) >= CLOCK_STEP_MS) return true;
  const times = [live.changedAt, ...pods.filter(({ uid }) => !recorded.starts?.[uid]).flatMap(timesOf)];
  return times.some((time) => watch.monotonic(time) < UNPLACED_MS);
}

/** The pods as they were at the write. */
function beforeWrite(recorded: Baseline, live: Manifest, pods: PodInstance[], monotonic: Monotonic): PodInstance[] {
  const isEarlier = (time: number): boolean => monotonic(time) < monotonic(live.changedAt);
  // A copy that has since become the manifest was written before the last look, and so before its pod.
  const wasMadeUnderCopy = recorded.identity === undefined && recorded.madeFrom === undefined;
  // Any other pod that was there at the last look is earlier, whatever the clock has done since.
  const wasThere = ({ uid }: PodInstance): boolean =>
    uid === recorded.pod && uid !== live.pod.metadata.uid && !wasMadeUnderCopy;
  return pods
    .map((pod) => (wasThere(pod) && !isEarlier(pod.createdAt) ? pod : withRuns(pod, (run) => isEarlier(run.startedAt))))
    .filter((pod) => wasThere(pod) || isEarlier(pod.createdAt) || startTimes(pod).length > 0);
}

/** Those of which one was made last. A folder that has not changed since the last look is older than the recorded pod. */
function likeliestLast(recorded: Baseline, pods: PodInstance[], isOrderLost: boolean): PodInstance[] {
  const unrecorded = isOrderLost ? pods.filter(({ uid }) => !recorded.starts?.[uid]) : [];
  const recent = pods.filter(
    (pod) => pod.uid === recorded.pod || pod.stopped === false || hasChangedSince(recorded, pod),
  );
  const choices = [unrecorded.filter(mayBeUp), unrecorded, recent.filter(({ stopped }) => !stopped), recent];
  return choices.find((some) => some.length > 0) ?? pods;
}

/** How far the wall clock has been set back since the last look. */
function setBackMs({ clock }: Baseline, { boot, wall, ms }: Instant): number {
  return clock?.boot === boot ? clock.offset - (wall - ms) : 0;
}

function madeFrom(live: Manifest): Pick<Baseline, "madeFrom" | "revision"> {
  return { madeFrom: live.identity, revision: wantedRevision(live) };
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

function newest(pods: PodInstance[], monotonic: Monotonic): PodInstance | undefined {
  const lastActive = (pod: PodInstance): number => Math.max(...timesOf(pod).map(monotonic));
  return pods.toSorted((a, b) => lastActive(a) - lastActive(b)).at(-1);
}

function withRuns(pod: PodInstance, keep: (run: Run) => boolean): PodInstance {
  const containers = Object.entries(pod.containers).map(([name, runs]) => [name, runs.filter(keep)]);
  return { ...pod, containers: Object.fromEntries(containers) };
}
