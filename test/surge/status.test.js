import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { SurgeLog, surgeStatusOf } from "../../src/surge/status.ts";

/** Nothing holds its lock. */
function stoppingSurgePod() {
  const folder = mkdtempSync(join(tmpdir(), "startup-monitor-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const layout = { surge: join(folder, "surge.json"), surgeLock: join(folder, "surge.lock") };
  const log = new SurgeLog(layout, { note() {} });
  log.isAbout("trial 2", 2);
  log.tell({ phase: "Stopping", revision: 1 });
  return { layout, log };
}

test("a surge pod that ends while its status is read is shown as having served", async () => {
  const { layout, log } = stoppingSurgePod();
  const reading = surgeStatusOf(layout, 2);
  log.tell({ phase: "Served", revision: 1 });
  expect(await reading).toEqual({ phase: "Served", revision: 1 });
  expect(await surgeStatusOf(layout, 3)).toBeUndefined();
});

test("one whose watcher was killed is not shown", async () => {
  expect(await surgeStatusOf(stoppingSurgePod().layout, 2)).toBeUndefined();
});
