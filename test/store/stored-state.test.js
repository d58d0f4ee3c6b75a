// What a release stored must open in every later one. These fixtures never change: a new format gets a new folder.
import * as fs from "node:fs";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { StateFile } from "../../src/store/state-file.ts";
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
});

const stateFile = (state) => new StateFile({ state, spareState: `${state}.spare` });

test("every state of format 1 becomes the phase that it showed, and is stored again as format 3", ({ box }) => {
  const state = stateFile(box.write("state.json", fs.readFileSync(`${FORMAT_1}/every-state.json`)));
  const { record, history } = state.load();
  const cause = { reason: "NotReady", message: "answered 500" };
  const fallback = { to: 1, cause };
  expect(history.past.map((trial) => trial.state)).toEqual([
    { phase: "Trial", deadline: { kind: "running", boot: "a-boot-id", at: 400000 }, finding: cause },
    { phase: "Trial", deadline: { kind: "paused", left: 1000 } },
    { phase: "Healthy" },
    { phase: "Failed", kind: "LeftInPlace", cause },
    { phase: "FallingBack", fallback: { ...fallback, failedPod: "uid" } },
    {
      phase: "Failed",
      kind: "FallbackDown",
      cause,
      fallback: { ...fallback, failedPod: "uid" },
    },
    { phase: "FellBack", fallback },
  ]);
  expect([history.past[0], history.fallbacks]).toEqual([
    {
      ...{ id: 1, revision: 2, installation: "12:1767605412000.5", digest: "abc" },
      ...{ began: 1767605412000, changed: 1767605413000, renewals: 1 },
      ...{ arrival: "found", wasReady: true, noFallback: "guard found it so", state: expect.anything() },
    },
    { NotReady: 3 },
  ]);
  state.save({ record, history });
  expect(JSON.parse(box.read("state.json")).formatVersion).toBe(3);
  expect(stateFile(box.path("state.json")).load()).toMatchObject(JSON.parse(JSON.stringify({ record, history })));
});

test("a state file of a newer format is set aside, not overwritten", ({ box }) => {
  const state = stateFile(box.write("state.json", '{"formatVersion":4}'));
  state.save(state.load());
  expect([box.read("state.json.unreadable"), JSON.parse(box.read("state.json")).formatVersion]).toEqual([
    '{"formatVersion":4}',
    3,
  ]);
});
