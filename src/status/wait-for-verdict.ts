import { setTimeout as sleep } from "node:timers/promises";
import { isSurgePodRunning } from "../surge/status.ts";
import type { FreshView, View } from "./view.ts";

/** Public: scripts branch on these. 1 and 2 are every command's error and wrong usage. */
export const EXIT = { healthy: 0, fellBack: 3, failed: 4, unjudged: 5, timedOut: 6 } as const;

/** A kubelet starts a replaced pod after 15 s, and then the image may have to be pulled. */
export const MONITOR_START_MS = 60_000;
/** A watcher that was started a moment ago, or is being restarted. */
const WATCHER_GAP_MS = 2000;
const PATIENCE_MS = { running: WATCHER_GAP_MS, none: WATCHER_GAP_MS, starting: MONITOR_START_MS, paused: 0 };
/** After `rollback` with no watcher, it is `wait` that sees the old revision answer. */
const UNWATCHED_FALLBACK_MS = { coming: 120_000, unseen: 10_000 };
/** A probe or two may fail on a pod that is well. */
const MISSED_PROBES_MS = 10_000;
const POLL_MS = 200;

export interface Verdict {
  outcome: keyof typeof EXIT;
  view: View;
  /** Why nothing is judging it. */
  why?: string;
}

/** Blocks until the latest change on the disk has a verdict, or is seen not to be getting one. */
export async function waitForVerdict(
  look: () => Promise<FreshView>,
  timeoutMs: number | undefined,
  progress: (view: View) => void,
): Promise<Verdict> {
  const began = performance.now();
  let [lastJudged, lastConsistent] = [began, began];
  for (;;) {
    const { view, isContradicted, isComing, fullFolder } = await look();
    const now = performance.now();
    const neglect = neglectOf(view) ?? (fullFolder && `the disk of ${fullFolder} is full: make room, and it goes on`);
    if (!isContradicted) lastConsistent = now;
    const mayRecover = isContradicted && view.watcher === "running" && now - lastConsistent < MISSED_PROBES_MS;
    // A guard that is away has not seen what was saved since, though a fallback that answers is plain to see.
    const isStale = neglect && view.owner === "guard" && isComing === undefined;
    const verdict = mayRecover || isStale ? undefined : verdictOf(view);
    const expired = timeoutMs !== undefined && now - began >= timeoutMs;
    // A change is over once its surge pod has gone, and whatever comes next meets only the real server.
    const isHandingBack = isSurgePodRunning(view.surge) && !view.undone && !expired;
    if (verdict && !isHandingBack) return verdict;
    if (!neglect) lastJudged = now;
    const patienceMs =
      isComing === undefined ? PATIENCE_MS[view.watcher] : UNWATCHED_FALLBACK_MS[isComing ? "coming" : "unseen"];
    if (neglect && (now - lastJudged >= patienceMs || (expired && view.watcher !== "starting"))) {
      return { outcome: "unjudged", view, why: neglect };
    }
    if (expired) return { outcome: "timedOut", view };
    progress(view);
    await sleep(POLL_MS);
  }
}

function verdictOf(view: View): Verdict | undefined {
  if (view.pending) return undefined;
  if (view.undone) return { outcome: "fellBack", view: { ...view, secondsLeft: undefined, ...view.undone } };
  // The pod that answers is the other file's.
  if (view.phase === "Healthy") return { outcome: view.shadowedBy ? "failed" : "healthy", view };
  if (view.phase === "FellBack" || view.removedTo) return { outcome: "fellBack", view };
  return view.phase === "Failed" ? { outcome: "failed", view } : undefined;
}

export function neglectOf({ owner, watcher, paused, phase, pending, message }: View): string | undefined {
  if (watcher === "paused") return `guard is ${paused}`;
  if (watcher === "starting") return "the monitor's pod is in the folder and does not run: is its image on the node?";
  if (watcher === "none") {
    return owner === "guard" ? "guard is not running" : "no monitor is installed or running for it";
  }
  return owner === "guard" && phase === "Untried" && !pending ? message : undefined;
}
