// Reading, on memfs: files as they are really left, and a disk that fails.
import { fs, vol } from "memfs";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { readManifest, shadowOf, validManifest } from "../../src/fs/manifests.ts";
import { storeEdit } from "../../src/guard/edits.ts";
import { GuardedTarget } from "../../src/guard/guarded-target.ts";
import { problemWithPause, whyNodeIsPaused } from "../../src/guard/pause.ts";
import { EMPTY_RECORD } from "../../src/policy/record.ts";
import { NO_HISTORY } from "../../src/store/history.ts";
import { InstalledTarget } from "../../src/store/installed-target.ts";
import { layoutOf } from "../../src/store/layout.ts";
import { revisionNumbers } from "../../src/store/revisions.ts";
import { StateFile } from "../../src/store/state-file.ts";
import { failAt } from "../support/failing-disk.js";

vi.mock("node:fs", async () => (await import("../support/failing-disk.js")).failingFs);

const folders = { manifests: "/manifests", resources: "/resources" };
const layout = layoutOf(folders, "web");
const LIVE = "/manifests/web.yaml";

const pod = (name, image = "web") =>
  JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec: { containers: [{ name, image }] } });
const failResources = (code) => failAt({ call: 0, code, lasting: true, under: folders.resources });

beforeEach(() => {
  failAt(undefined);
  vol.reset();
  vol.fromJSON({ [LIVE]: pod("web"), [folders.resources]: null });
});

describe("a manifest", () => {
  test("is read through a symlink, and is missing where that leads to no file", () => {
    const links = { good: LIVE, dangling: "/absent", folder: "/resources", "below-a-file": `${LIVE}/x` };
    for (const [name, to] of Object.entries(links)) fs.symlinkSync(to, `/${name}`);
    expect(Object.keys(links).map((name) => readManifest(`/${name}`).kind)).toEqual([
      "valid",
      "missing",
      "missing",
      "missing",
    ]);
  });

  test.for(["EIO", "EACCES"])("that fails with %s at any call is not taken for missing or invalid", (code) => {
    for (let call = 0; call < 4; call++) {
      fs.writeFileSync(`/${call}`, pod("web"));
      failAt({ call, code });
      expect(() => readManifest(`/${call}`)).toThrow(code);
    }
  });

  test("is shadowed by the last later name for its pod that the kubelet reads", () => {
    const shadow = () => shadowOf(LIVE, validManifest(LIVE).pod);
    vol.fromJSON({ "a.yaml": pod("web"), ".web.swp": pod("web"), "x.yaml": pod("db"), "y.yaml": "[" }, "/manifests");
    expect(shadow()).toBeUndefined();
    vol.fromJSON({ "web.yaml.bak": pod("web"), "web.yaml~": pod("web") }, "/manifests");
    expect(shadow()).toBe("web.yaml~");
  });
});

test("the fallback target is last-known-good, or else the highest valid revision below", () => {
  const stored = { 2: pod("web"), 9: pod("web"), 10: "[", 11: pod("web"), "012": pod("web"), "3.old": pod("web") };
  for (const [number, text] of Object.entries(stored)) vol.fromJSON({ [layout.revisionManifest(number)]: text });
  const target = () => new InstalledTarget(layout, 11, { warn() {} }).read().fallbackTarget.number;
  expect([revisionNumbers(layout), target()]).toEqual([[11, 10, 9, 2], 9]);
  fs.symlinkSync(layout.revisionManifest(2), layout.lastKnownGood);
  expect(target()).toBe(2);
  fs.rmSync(layout.revisionManifest(2));
  expect(target()).toBe(9);
});

test.for(["", "\0\0\0", "null", "{}", '{"formatVersion":1,"until":"soon"}', '{"formatVersion":1,"until":1e99}'])(
  "a pause.json of %j is a warning, and no pause",
  (text) => {
    vol.fromJSON({ "/resources/startup-monitor-guard/pause.json": text });
    expect([whyNodeIsPaused(folders), problemWithPause(folders)]).toEqual([
      undefined,
      expect.stringContaining("corrupt"),
    ]);
  },
);

describe.for(["EIO", "ESTALE", "EACCES"])("with %s from the resource folder", (code) => {
  test("the record goes on from memory, and another process reads its spare", () => {
    const warnings = [];
    const state = new StateFile(layout, (problem) => warnings.push(problem));
    state.save({ record: EMPTY_RECORD, history: NO_HISTORY });
    failResources(code);
    const record = { ...EMPTY_RECORD, good: 7 };
    state.save({ record, history: NO_HISTORY });
    expect([state.load().record, warnings.at(-1)]).toEqual([record, expect.stringContaining(code)]);
    failAt(undefined);
    // The clock may have been set back.
    fs.utimesSync(layout.spareState, 0, 0);
    expect(new StateFile(layout).load().record).toEqual(record);
  });

  test("guard takes an edit, keeps it, and undoes it", () => {
    const target = new GuardedTarget(layout, { file: "web.yaml", annotate: false }, { warn() {} });
    storeEdit(target, readManifest(LIVE));
    target.save({ ...EMPTY_RECORD, good: 1 });
    target.read();
    failResources(code);

    fs.writeFileSync(LIVE, pod("web", "broken"));
    const { path } = storeEdit(target, readManifest(LIVE));
    expect(target.read()).toMatchObject({ live: { revision: 2 }, fallbackTarget: { number: 1 } });
    target.apply({ kind: "swap", revision: 2, to: 1, cause: { reason: "NotReady", message: "" } });
    expect([LIVE, path].map((each) => fs.readFileSync(each, "utf8"))).toEqual([pod("web"), pod("web", "broken")]);
  });
});
