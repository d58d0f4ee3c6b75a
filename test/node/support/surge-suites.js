/** The tests of a surge pod that are run both with guard as its pod and under its unit. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { SURGE_CHANGES, UNDELAYED_SAVE, withoutDelay } from "./surge-changes.js";
import { NAME, SurgeNode } from "./surge-node.js";

export const UNNOTICED = {
  failures: [],
  lostWrites: 0,
  missedEvents: 0,
  restarted: [],
  endpoints: ["192.0.2.10:6443"],
};

export function testChanges(home, changes = SURGE_CHANGES) {
  const surge = new SurgeNode(home);
  beforeAll(async () => {
    await surge.boot();
    await surge.startGuard("--min-ready-duration=5s");
  });
  afterAll(() => surge.stop());

  test("a rehearsal still refuses a lock-out", async () => {
    await surge.settle();
    const result = await surge.withDraft("check", surge.withFlags("--authorization-mode=RBAC"));
    expect(result).toMatchObject({ code: 7, reason: "LockedOut" });
  });

  test.for(changes)(`with guard as ${home}, no client notices $title`, async ({ guarded, phase, cause = /^$/ }) => {
    await surge.settle();
    const { outcome, ...seen } = await surge.measure(() => guarded(surge));
    expect(outcome).toMatchObject({ phase, surge: { phase: "Served" } });
    expect(outcome.message ?? "").toMatch(cause);
    expect(seen).toMatchObject(UNNOTICED);
    expect(seen.requests).toBeGreaterThan(100);
  });

  if (changes !== SURGE_CHANGES) return;
  test("nor a rollback of a server that works", async () => {
    await surge.settle();
    const { outcome, ...seen } = await surge.measure(() => surge.real.command("rollback", NAME, "--wait"));
    expect([outcome.code, await surge.surge()]).toMatchObject([0, { phase: "Served" }]);
    expect(seen).toMatchObject(UNNOTICED);
  });

  test("with no shutdown delay, a surge pod still serves, and no acknowledged write is lost", async () => {
    await surge.save(NAME, withoutDelay(surge.real));
    const { outcome, lostWrites } = await surge.measure(() => UNDELAYED_SAVE.guarded(surge));
    expect(outcome).toMatchObject({ phase: "Healthy", surge: { phase: "Served" } });
    expect(lostWrites).toBe(0);
  });
}
