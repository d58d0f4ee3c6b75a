import { mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { until } from "../../demo/until.ts";
import { HostFiles } from "../../src/fs/host-files.ts";
import { hasWrittenSince } from "../../src/probe/host-writes.ts";
import { test } from "../support/fixture.js";

/** A time after all that has been written, by the file system's own clock. */
async function later(box) {
  const clock = () => statSync(box.write("clock", "now")).ctimeMs;
  const since = clock() + 20;
  await until("the clock to move on", () => clock() >= since);
  return since;
}

test.for([
  [false, "nothing", () => {}],
  [true, "a changed file", (box) => box.write("data/db/table", "new")],
  [true, "a new file", (box) => box.write("data/db/other", "new")],
  [true, "a new folder", (box) => mkdirSync(box.path("data/upgrade"))],
  [true, "a removed file", (box) => rmSync(box.path("data/db/table"))],
  [true, "a journal that is called a log", (box) => box.write("data/000003.log", "new")],
  [false, "a longer log", (box) => writeFileSync(box.path("data/error.log"), "more", { flag: "a" })],
  [false, "a new pid file", (box) => writeFileSync(box.path("data/db/mysqld.pid"), "1")],
  [false, "an empty volume that the kubelet made", (box) => mkdirSync(box.path("absent"))],
])("it is %s for %s", async ([written, , act], { box, expect }) => {
  box.write("data/db/table", "old");
  box.write("data/error.log", "old");
  const since = await later(box);
  act(box);
  expect(hasWrittenSince(["/data", "/absent"], since, new HostFiles(box.path(".")))).toBe(written);
});

test("it is unknown where the host cannot be seen", ({ expect }) => {
  expect(hasWrittenSince(["/data"], 0, new HostFiles(undefined))).toBeUndefined();
});

test("it is unknown where there are too many files", async ({ box, expect }) => {
  for (let index = 0; index < 201; index++) box.write(`data/${index}`, "old");
  expect(hasWrittenSince(Array(100).fill("/data"), await later(box), new HostFiles(box.path(".")))).toBeUndefined();
});
