import { afterEach, expect, test, vi } from "vitest";
import { Args } from "../../src/commands/command.ts";
import { flagWarnings } from "../../src/commands/flag-warnings.ts";
import { createLog } from "../../src/commands/log.ts";

const stdout = vi.hoisted(() => ({ room: 0, text: "" }));
vi.mock("node:fs", async (original) => ({
  ...(await original()),
  writeSync(_fd, bytes) {
    if (stdout.room === 0) throw Object.assign(new Error("full"), { code: "EAGAIN" });
    const taken = bytes.subarray(0, stdout.room);
    stdout.room -= taken.length;
    stdout.text += taken;
    return taken.length;
  },
}));
afterEach(() => vi.useRealTimers());

test("a reader that comes back gets whole lines, and the number of those that were dropped", () => {
  vi.useFakeTimers();
  const log = createLog(new Args({}));
  stdout.room = 100;
  for (let line = 0; line < 5000; line++) log.info({ line }, "probed");
  stdout.room = 2 ** 30;
  vi.runAllTimers();
  const lines = stdout.text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const { dropped } = lines.pop();
  expect(lines.map(({ line }) => line)).toEqual([...Array(5000 - dropped).keys()]);
  expect(dropped).toBeGreaterThan(3000);
});

test.for([
  [{ "on-event": import.meta.filename }, "cannot be run"],
  [{ "on-event": import.meta.dirname }, "is not a file"],
  [{ "metrics-file": "/metrics.PROM" }, "does not end in .prom"],
  [{ "node-ip": "203.0.113.1" }, "does not have that address"],
])("%j is warned of", ([given, words]) => {
  expect(flagWarnings(new Args(given))).toEqual([expect.stringContaining(words)]);
});

test("flags that work are not", () => {
  expect(flagWarnings(new Args({ "on-event": process.execPath, "metrics-file": "/a.prom", "node-ip": "::" }))).toEqual(
    [],
  );
});
