import type { Instant } from "../policy/deadline.ts";

/** Less than this is drift, or the time between two readings. */
const STEP_MS = 1000;
const STEPS_KEPT = 8;
const TIMES_KEPT = 2000;
const AGES_MS = 1e15;

/** A stretch of monotonic time in which the wall clock was not stepped. */
interface Span {
  from: number;
  to: number;
  offset: number;
}

/** Files and pods have wall-clock times, and edge nodes step their wall clock. This puts such times in their true order. */
export class WallClock {
  /** Newest first. */
  #spans: Span[] = [];
  readonly #known = new Map<number, number>();

  note({ ms, wall }: Instant): void {
    const [latest] = this.#spans;
    const offset = wall - ms;
    const lastLook = latest?.to ?? Number.NEGATIVE_INFINITY;
    if (latest) latest.to = ms;
    if (latest && Math.abs(offset - latest.offset) < STEP_MS) return;
    this.#spans = [{ from: lastLook, to: ms, offset }, ...this.#spans].slice(0, STEPS_KEPT);
  }

  /** A time on the monotonic clock. It keeps the place that it is first given, since after a step it may fit two. */
  readonly monotonic = (wall: number): number => {
    const known = this.#known.get(wall);
    if (known !== undefined) return known;
    const span = this.#spans.find(({ from, to, offset }) => from <= wall - offset && wall - offset <= to + STEP_MS);
    // One that fits nowhere was stamped before a step that nobody saw, so it is older than any that does.
    const placed = wall - (span?.offset ?? AGES_MS);
    if (this.#known.size >= TIMES_KEPT) this.#known.clear();
    this.#known.set(wall, placed);
    return placed;
  };
}
