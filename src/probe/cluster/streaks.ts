import { type ClusterResult, failureIn, keyOf } from "../../policy/cluster-result.ts";

/** A server that has just started may refuse a client until it has loaded its roles, or reached a webhook. */
const LASTING_MS = 10_000;
const LASTING_ROUNDS = 3;

/** One failed request is no verdict. A check is undecided until it has failed again and again, with no pass between. */
export class Streaks {
  #failing = new Map<string, { since: number; rounds: number }>();
  /** A check has failed, and not for long enough yet. */
  isPending = false;

  lasting(results: ClusterResult[]): ClusterResult[] {
    const now = performance.now();
    const earlier = this.#failing;
    this.#failing = new Map();
    this.isPending = false;
    return results.map((result) => {
      if (result.outcome === "passed") return result;
      const streak = earlier.get(keyOf(result));
      // A request that gets no answer neither ends a streak nor adds to it.
      if (!failureIn(result)) {
        if (streak) this.#failing.set(keyOf(result), streak);
        return result;
      }
      const { since, rounds } = streak ?? { since: now, rounds: 0 };
      this.#failing.set(keyOf(result), { since, rounds: rounds + 1 });
      if (now - since >= LASTING_MS && rounds + 1 >= LASTING_ROUNDS) return result;
      this.isPending = true;
      return { ...result, outcome: "undecided" };
    });
  }
}
