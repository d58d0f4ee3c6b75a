import { dataFolders, whyCannotRead } from "../components/data.ts";
import { memberFolder } from "../components/empty-start.ts";
import { updatedBaseline } from "../policy/baseline.ts";
import type { Instant } from "../policy/deadline.ts";
import { type Disk, type Live, type LiveFallback, type LiveRevision, liveTrial, revisionIn } from "../policy/disk.ts";
import { possibleEmptyStart } from "../policy/empty-cluster.ts";
import type { PodInstance } from "../policy/evidence.ts";
import type { Facts } from "../policy/facts.ts";
import { restartStage } from "../policy/restart.ts";
import { type Running, whichPodRuns } from "../policy/running.ts";
import { timesOf } from "../policy/starts.ts";
import { isAtRest } from "../policy/states.ts";
import type { ClusterQuestion, Observer } from "./interfaces.ts";
import { WallClock } from "./wall-clock.ts";

const PROBE_TIMEOUT_MS = { usual: 4000, hurried: 400 };

/** How much a turn needs to know. A pod that is well needs only its probes, and a finished monitor's not even those. */
export type Depth = "all" | "probes" | "nothing";

/** What a watcher brings from its earlier turns. */
type Watching = Partial<Pick<Facts, "sawEverySave" | "passedOver"> & { clock: WallClock }>;

/** Gathers one turn's facts, once. */
export async function observe(
  disk: Disk,
  live: Live,
  observer: Observer,
  depth: Depth,
  { clock = new WallClock(), sawEverySave = false, passedOver = [] }: Watching = {},
): Promise<Facts> {
  const { monotonic } = clock;
  const now = (): Instant => {
    const instant = observer.now();
    clock.note(instant);
    return instant;
  };
  now();
  monotonic(live.changedAt);
  const state = liveTrial(disk)?.state;
  const known = {
    ...disk,
    live,
    monotonic,
    obstacles: [],
    installerBusy: false,
    interrupted: false,
    sawEverySave,
    passedOver,
  };
  if (live.kind === "invalid" || depth === "nothing") {
    const running = { kind: "unknown", why: "there was no need to look" } as const;
    const kubelet = live.kind === "invalid" ? await observer.kubelet() : "unknown";
    const earlier = live.kind === "invalid" && disk.owner === "guard" ? disk.revisions[0] : undefined;
    const pods = earlier && (await observer.pods(earlier.pod));
    return { ...known, pods, running, kubelet, baseline: disk.record.baseline, now: now() };
  }

  // The pods come first: an answer is proven only by a start that was seen before the question.
  const pods = depth === "all" ? await observer.pods(live.pod) : undefined;
  const listedAt = now();
  // Each time gets its place while it is new.
  for (const time of pods?.flatMap(timesOf) ?? []) monotonic(time);
  const mayHaveWritten = state?.phase !== "Trial" || disk.record.rescue !== undefined;
  const isUnbroken = sawEverySave && passedOver.length === 0 && !mayHaveWritten;
  const baseline = updatedBaseline(disk, live, pods, { now: listedAt, monotonic, sawEverySave, isUnbroken });
  const running = whichPodRuns(baseline, live, pods, restartStage(disk));
  const made = running.kind === "new" ? pods?.find(({ uid }) => uid === running.uid) : undefined;
  // A failed pod that hangs must not slow the nudges down.
  const hurried = state?.phase === "FallingBack" && running.kind === "previous";
  const question = {
    proven: running.kind === "new" && pods !== undefined,
    uid: running.kind === "previous" ? undefined : baseline.pod,
    timeoutMs: hurried ? PROBE_TIMEOUT_MS.hurried : PROBE_TIMEOUT_MS.usual,
    isRoutine: depth === "probes",
    wantsVersion: live.kind === "revision" && !(state && isAtRest(state)),
  };
  const fallbackPod = live.kind === "revision" ? disk.fallbackTarget?.pod : undefined;
  const [answer, obstacles, kubelet] = await Promise.all([
    observer.probe(live.pod, question),
    state && isAtRest(state) ? [] : observer.obstacles(live.pod, { made, fallbackPod }),
    depth === "all" ? observer.kubelet() : ("unknown" as const),
  ]);
  const hasWritten = running.kind === "previous" ? undefined : lookForWrites(disk, live, made, observer);
  const cluster =
    answer.kind === "unhealthy" ? undefined : await observer.cluster?.(clusterQuestion(disk, live, pods && running));
  const dataDir = possibleEmptyStart(disk)?.folder;
  const dataMadeAt = dataDir === undefined ? undefined : observer.madeAt?.(memberFolder(dataDir));
  return { ...known, pods, baseline, running, answer, obstacles, kubelet, hasWritten, dataMadeAt, cluster, now: now() };
}

function clusterQuestion(disk: Disk, live: LiveRevision | LiveFallback, running?: Running): ClusterQuestion {
  const latest = running?.kind === "new" ? running.containers.flatMap(({ runs }) => runs.slice(-1)) : [];
  return {
    pod: live.pod,
    good: revisionIn(disk, disk.record.good)?.pod,
    revision: `${live.kind} ${live.revision}`,
    start: running && [running.kind, running.uid, ...latest.map(({ restart }) => restart)].join(),
    startedAt: latest.length > 0 ? Math.max(...latest.map(({ startedAt }) => startedAt)) : undefined,
  };
}

/** The log of a program that we do not know proves nothing, so its folders are looked at, where a fallback depends on it. */
function lookForWrites(
  disk: Disk,
  live: LiveRevision | LiveFallback,
  made: PodInstance | undefined,
  observer: Observer,
): boolean | undefined {
  const [own, target] = [revisionIn(disk, live.revision), disk.fallbackTarget];
  const folders = live.kind === "revision" ? dataFolders(live.pod, target?.pod) : undefined;
  if (!folders || !own || !target || !whyCannotRead(target.settings, own.settings)) return undefined;
  const isUsed = disk.record.data.used.some(({ revision }) => revision === own.number);
  // The previous pod writes as it stops, and the kubelet makes the next only after that.
  return isUsed || observer.hasWritten(folders, made?.createdAt ?? live.changedAt);
}
