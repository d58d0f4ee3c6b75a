// What a release stored must open in every later one. These fixtures never change: a new format gets a new folder.
import * as fs from "node:fs";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { layoutOf } from "../../src/fs/layout.ts";
import { StateFile } from "../../src/fs/state-file.ts";
import { isRetryAllowed } from "../../src/guard/records.ts";
import { test } from "../support/fixture.js";

const FORMAT_1 = fileURLToPath(new URL("../fixtures/format-1", import.meta.url));

test("a node of format 1 opens whole", async ({ box }) => {
  fs.cpSync(FORMAT_1, box.root, { recursive: true, verbatimSymlinks: true });
  const { stdout, stderr } = await box.run("status", "--output=json");
  const fellBack = {
    phase: "FellBack",
    reason: "CrashLooping",
    pending: false,
    keptLogs: expect.stringContaining("logs/trial-"),
  };
  expect(stderr).toBe("");
  expect(JSON.parse(stdout).targets).toMatchObject([
    {
      ...fellBack,
      name: "db",
      owner: "guard",
      revision: 2,
      lastKnownGood: 1,
      paused: expect.stringContaining("resume"),
    },
    {
      ...fellBack,
      name: "web",
      owner: "installer",
      revision: 3,
      lastKnownGood: 2,
      trials: [{ revision: 3 }, { revision: 2 }],
    },
  ]);
  expect((await box.install(box.pod(), "--revision=1")).stderr).toContain("used for other contents");
  const { digest } = JSON.parse(box.read("resources/db-startup-monitor/state.json")).current;
  expect(isRetryAllowed(layoutOf({ manifests: "", resources: box.path("resources") }, "db"), digest)).toBe(true);
});

test("every state and field of format 1 is read", () => {
  const path = `${FORMAT_1}/every-state.json`;
  expect({ formatVersion: 1, ...new StateFile(path, () => {}).load().journal }).toEqual(
    JSON.parse(fs.readFileSync(path, "utf8")),
  );
});

test("a state file of a newer format is set aside, not overwritten", ({ box }) => {
  const state = new StateFile(box.write("state.json", '{"formatVersion":2}'), () => {});
  state.save(state.load().journal);
  expect([box.read("state.json.unreadable"), JSON.parse(box.read("state.json")).formatVersion]).toEqual([
    '{"formatVersion":2}',
    1,
  ]);
});
