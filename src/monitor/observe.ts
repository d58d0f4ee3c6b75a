import { dataFolders, whyCannotRead } from "../components/data.ts";
import { type Disk, type Live, type LiveFallback, type LiveRevision, liveTrial, revisionIn } from "../policy/disk.ts";
import type { PodInstance } from "../policy/evidence.ts";
import type { Facts } from "../policy/facts.ts";
import { updatedBaseline, whichPodRuns } from "../policy/running.ts";
import { isAtRest } from "../policy/states.ts";
import type { Observer } from "./interfaces.ts";

const PROBE_TIMEOUT_MS = { usual: 4000, hurried: 400 };

/** How much a turn needs to know. A pod that is well needs only its probes, and a finished monitor's not even those. */
export type Depth = "all" | "probes" | "nothing";

/** Gathers one turn's facts, once. */
export async function observe(disk: Disk, live: Live, observer: Observer, depth: Depth): Promise<Facts> {
  const state = liveTrial(disk)?.state;
  const known = { ...disk, live, obstacles: [], installerBusy: false, interrupted: false, sawEverySave: false };
  if (live.kind === "invalid" || depth === "nothing") {
    const running = { kind: "unknown", why: "there was no need to look" } as const;
    const kubelet = live.kind === "invalid" ? await observer.kubelet() : "unknown";
    const earlier = live.kind === "invalid" && disk.owner === "guard" ? disk.revisions[0] : undefined;
    const pods = earlier && (await observer.pods(earlier.pod));
    return { ...known, pods, running, kubelet, baseline: disk.record.baseline, now: observer.now() };
  }

  // The pods come first: an answer is proven only by a start that was seen before the question.
  const pods = depth === "all" ? await observer.pods(live.pod) : undefined;
  const baseline = updatedBaseline(disk, live, pods, observer.now());
  const running = whichPodRuns(baseline, live, pods);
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
  return { ...known, pods, baseline, running, answer, obstacles, kubelet, hasWritten, now: observer.now() };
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
