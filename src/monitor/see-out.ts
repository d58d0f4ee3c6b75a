import { messageOf } from "../text.ts";
import type { Instant } from "./deadline.ts";
import type { Loop } from "./loop.ts";
import type { Narrator } from "./narrator.ts";
import { isAtRest, type Trial } from "./trial.ts";

const REPORTS_GRACE_MS = 30_000;

/** What a per-revision monitor needs around its loop. */
export interface Errands {
  now(): Instant;
  sleep(ms: number): Promise<void>;
  /** Tells the operator of a good revision. */
  acknowledge(): Promise<void>;
  hasUndeliveredReports(): boolean;
  /** Removes the monitor's own pod. Returns false if the disk has moved on from this trial. */
  retire(trial: Trial): Promise<boolean>;
}

/** Turns the loop until a verdict stands and all who wait for it have been told. It keeps turning while they are. */
export async function seeOut(loop: Loop, narrator: Narrator, errands: Errands): Promise<void> {
  let finished: { key: string; at: number } | undefined;
  for (;;) {
    const { trial, settled, nextTurnInMs } = await loop.turn();
    if (trial && settled && isOver(trial)) {
      try {
        const key = `${trial.id} ${trial.state.kind}`;
        if (finished?.key !== key) {
          if (trial.state.kind === "accepted") await errands.acknowledge();
          finished = { key, at: errands.now().ms };
        }
        const reported = !errands.hasUndeliveredReports() || errands.now().ms - finished.at >= REPORTS_GRACE_MS;
        if (reported && (await errands.retire(trial))) return;
      } catch (error) {
        narrator.note("warn", "ending", `cannot finish yet: ${messageOf(error)}; trying again`);
      }
    }
    await errands.sleep(nextTurnInMs);
  }
}

function isOver({ state }: Trial): boolean {
  return isAtRest(state) || (state.kind === "stranded" && state.final);
}
