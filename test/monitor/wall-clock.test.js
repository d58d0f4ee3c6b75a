import { expect, test } from "vitest";
import { WallClock } from "../../src/monitor/wall-clock.ts";

test("times keep their order across a step, also where the clock shows the same times again", () => {
  const clock = new WallClock();
  clock.note({ ms: 100_000, wall: 1_100_000 });
  const before = clock.monotonic(1_095_000);
  clock.note({ ms: 101_000, wall: 1_081_000 });
  clock.note({ ms: 130_000, wall: 1_110_000 });
  expect([before, clock.monotonic(1_095_000), clock.monotonic(1_085_000)]).toEqual([95_000, 95_000, 105_000]);
});

test("a time in the future is older than any other", () => {
  const clock = new WallClock();
  clock.note({ ms: 100_000, wall: 1_100_000 });
  expect(clock.monotonic(2_000_000)).toBeLessThan(clock.monotonic(0));
});
