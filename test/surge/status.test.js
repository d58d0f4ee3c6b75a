import { expect } from "vitest";
import { layoutOf } from "../../src/store/layout.ts";
import { readSurgeRecord, SurgeLog, surgeStatusOf } from "../../src/surge/status.ts";
import { test } from "../support/fixture.js";

/** Nothing holds its lock. */
function stoppingSurgePod(box) {
  const layout = layoutOf({ manifests: box.path("manifests"), resources: box.path("resources") }, "kube-apiserver");
  const log = new SurgeLog(layout, { note() {} });
  log.isAbout("trial 2", 2);
  log.tell({ phase: "Stopping", revision: 1 });
  expect(readSurgeRecord(layout)).toMatchObject({ phase: "Stopping" });
  return { layout, log };
}

test("a surge pod that ends while its status is read is shown as having served", async ({ box }) => {
  const { layout, log } = stoppingSurgePod(box);
  const reading = surgeStatusOf(layout, 2);
  log.tell({ phase: "Served", revision: 1 });
  expect(await reading).toEqual({ phase: "Served", revision: 1 });
  expect(await surgeStatusOf(layout, 3)).toBeUndefined();
});

test("one whose watcher was killed is not shown", async ({ box }) => {
  expect(await surgeStatusOf(stoppingSurgePod(box).layout, 2)).toBeUndefined();
});
