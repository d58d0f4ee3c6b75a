import { afterEach, describe, expect, vi } from "vitest";
import { acquire, isOccupied, occupy } from "../../src/fs/lock.ts";
import { test } from "../support/fixture.js";
import { AS_BUSYBOX, FLOCK } from "../support/flock.js";

function useFlock(box, script) {
  box.write("bin/flock", `#!/bin/sh\n${script}\n`, 0o755);
  vi.stubEnv("PATH", box.path("bin"));
}
afterEach(() => vi.unstubAllEnvs());

describe.for([
  ["the machine's flock", `exec ${FLOCK} "$@"`],
  ["only BusyBox's flags", AS_BUSYBOX],
])("with %s", ([, script]) => {
  test("a lock is held, waited for in vain, and then handed on", async ({ box }) => {
    useFlock(box, script);
    const release = await acquire(box.path("lock"), 0);
    expect(await acquire(box.path("lock"), 0)).toBeUndefined();
    expect(await acquire(box.path("lock"), 0.2)).toBeUndefined();
    const waiting = acquire(box.path("lock"), 50);
    setTimeout(release, 300);
    const releaseAgain = await waiting;
    expect(await acquire(box.path("lock"), 0)).toBeUndefined();
    releaseAgain();
  });

  test("a watcher's presence is seen", async ({ box }) => {
    useFlock(box, script);
    const leave = await occupy(box.root, 0);
    expect(await isOccupied(box.root)).toBe(true);
    leave();
    expect(await isOccupied(box.root)).toBe(false);
  });
});

test("a flock that fails, or is missing, does not pass for a lock that is held", async ({ box }) => {
  useFlock(box, 'echo "flock: No locks available" >&2; exit 1');
  await expect(acquire(box.path("lock"), 1)).rejects.toThrow("No locks available");
  vi.stubEnv("PATH", box.path("logs"));
  await expect(acquire(box.path("lock"), 1)).rejects.toThrow("not on PATH");
});
