import { setTimeout as sleep } from "node:timers/promises";

type Falsy = false | undefined | null | 0 | "";

/** Waits until `condition` gives something true, and returns that. An error counts as "not yet". */
export async function until<T>(
  what: string,
  condition: () => T | Falsy | Promise<T | Falsy>,
  { timeoutMs = 40_000, everyMs = 50 } = {},
): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    let cause: unknown;
    try {
      const result = await condition();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadline) throw new Error(`timed out waiting for ${what}`, { cause });
    await sleep(everyMs);
  }
}
