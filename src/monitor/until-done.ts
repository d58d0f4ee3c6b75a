import type { Instant } from "../policy/deadline.ts";
import type { Facts, Settings } from "../policy/facts.ts";
import { PACE_MS } from "../policy/pace.ts";
import { isAtRest, REASON, type Trial } from "../policy/states.ts";
import { messageOf } from "../text.ts";
import type { Loop } from "./loop.ts";
import type { StatusLog } from "./status-log.ts";

const REPORTS_GRACE_MS = 30_000;

/** What a per-revision monitor needs around its loop. */
export interface MonitorParts {
  loop: Loop;
  settings: Settings;
  statusLog: StatusLog;
  now(): Instant;
  sleep(ms: number): Promise<void>;
  /** Tells the operator of a good revision. */
  acknowledge(): Promise<void>;
  hasUndeliveredReports(): boolean;
  /** Removes the monitor's own pod. Returns false if the disk has moved on from what was judged. */
  removeOwnPod(judged: Facts): Promise<boolean>;
}

/** Turns the loop until a verdict stands and all who wait for it have been told. It keeps turning while they are. */
export async function untilDone(parts: MonitorParts): Promise<void> {
  let finished: { key: string; at: number } | undefined;
  for (;;) {
    const { judged, nextTurnInMs } = await parts.loop.turn();
    if (judged?.steps.length === 0 && isFinal(judged.record.current, judged.facts, parts.settings)) {
      const { id, state } = judged.record.current;
      try {
        if (finished?.key !== `${id} ${state.phase}`) {
          if (state.phase === "Healthy") await parts.acknowledge();
          finished = { key: `${id} ${state.phase}`, at: parts.now().ms };
        }
        const reported = !parts.hasUndeliveredReports() || parts.now().ms - finished.at >= REPORTS_GRACE_MS;
        if (reported && (await parts.removeOwnPod(judged.facts))) return;
      } catch (error) {
        parts.statusLog.note("warn", "finish", `cannot finish yet: ${messageOf(error)}; trying again`);
      }
    }
    await parts.sleep(judged && isAtRest(judged.record.current.state) ? PACE_MS.hurried : nextTurnInMs);
  }
}

/** A monitor stays with a failed revision in case it recovers, unless there is no older revision at all. */
function isFinal({ state }: Trial, { fallbackTarget }: Facts, { onFailure }: Settings): boolean {
  if (state.phase !== "Failed") return isAtRest(state);
  const wasJudged = state.cause.reason !== REASON.shadowed && state.cause.reason !== REASON.noProbe;
  return state.kind === "LeftInPlace" && wasJudged && onFailure === "fallback" && !fallbackTarget;
}
