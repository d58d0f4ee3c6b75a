import { onTestFinished, vi } from "vitest";

/** Lets a test move `performance.now()` forward, while timers and sockets go on as usual. */
export function skippableClock() {
  const real = performance.now.bind(performance);
  let skipped = 0;
  const spy = vi.spyOn(performance, "now").mockImplementation(() => real() + skipped);
  onTestFinished(() => spy.mockRestore());
  return (ms) => {
    skipped += ms;
  };
}
