import { setTimeout as sleep } from "node:timers/promises";
import type { View } from "./survey.ts";

/** Public: scripts branch on these. 1 and 2 are every command's error and wrong usage. */
export const EXIT = { healthy: 0, fellBack: 3, failed: 4, unjudged: 5, timedOut: 6 } as const;

/** A kubelet starts a replaced pod after 15 s, and then the image may have to be pulled. */
export const MONITOR_START_MS = 60_000;
/** A watcher that was started a moment ago, or is being restarted. */
const WATCHER_GAP_MS = 2000;
const PATIENCE_MS = { running: WATCHER_GAP_MS, none: WATCHER_GAP_MS, starting: MONITOR_START_MS, paused: 0 };
const POLL_MS = 200;

export interface Verdict {
  outcome: keyof typeof EXIT;
  view: View;
  /** Why nothing is judging it. */
  why?: string;
}

/** Blocks until the latest change on the disk has a verdict, or is seen not to be getting one. */
export async function awaitVerdict(
  look: () => Promise<View>,
  timeoutMs: number | undefined,
  progress: (view: View) => void,
): Promise<Verdict> {
  const began = performance.now();
  let lastJudged = began;
  for (;;) {
    const view = await look();
    const neglect = neglectOf(view);
    const verdict = neglect && view.owner === "guard" ? undefined : verdictOf(view);
    if (verdict) return verdict;
    const now = performance.now();
    if (!neglect) lastJudged = now;
    const expired = timeoutMs !== undefined && now - began >= timeoutMs;
    if (neglect && (now - lastJudged >= PATIENCE_MS[view.watcher] || (expired && view.watcher !== "starting"))) {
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
  if (view.phase === "FellBack") return { outcome: "fellBack", view };
  return view.phase === "Failed" ? { outcome: "failed", view } : undefined;
}

function neglectOf({ owner, watcher, paused, phase, pending, message }: View): string | undefined {
  if (watcher === "paused") return `guard is ${paused}`;
  if (watcher === "starting") return "the monitor's pod is in the folder and does not run: is its image on the node?";
  if (watcher === "none") {
    return owner === "guard" ? "guard is not running" : "no monitor is installed or running for it";
  }
  return owner === "guard" && phase === "Untried" && !pending ? message : undefined;
}
