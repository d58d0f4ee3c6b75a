// The resource folder fails under a running watcher, or before it starts.
import { execFileSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { describe } from "vitest";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { edit, FILE, guarded } from "../support/guarded.js";
import { COMMAND } from "../support/sandbox.js";

const canMount = spawnSync("unshare", ["--mount", "true"]).status === 0;
const mount = (...args) => execFileSync("mount", args);

function ownDisk(box, folder) {
  mount("-t", "tmpfs", "-o", "size=256k", "tmpfs", box.path(folder));
  box.onEnd(() => execFileSync("umount", ["--lazy", box.path(folder)]));
}

const fill = (box, folder) => spawnSync("cp", ["/dev/zero", box.path(folder, ".filler")]);

/** Each gives the way to repair it. */
const FAULTS = {
  full(box) {
    fill(box, "resources");
    return () => fs.rmSync(box.path("resources/.filler"));
  },
  "out of inodes"(box) {
    const { files, ffree } = fs.statfsSync(box.path("resources"));
    mount("-o", `remount,nr_inodes=${files - ffree}`, box.path("resources"));
    return () => mount("-o", "remount,nr_inodes=1000", box.path("resources"));
  },
  "read-only"(box) {
    // It is refused while a file is being written.
    while (spawnSync("mount", ["-o", "remount,ro", box.path("resources")]).status !== 0);
    return () => mount("-o", "remount,rw", box.path("resources"));
  },
};

/** A good edit, a crashing one and one that does not parse. Gives the crashing one. */
async function expectEditsJudged(box, expect) {
  expect(await edit(box, box.pod({ flags: ["--note=good"] }))).toMatchObject({ code: 0 });
  const bad = box.pod({ flags: ["--wrong"] });
  expect(await edit(box, bad)).toMatchObject({ code: 3, stdout: expect.stringContaining("unknown flag: --wrong") });
  const restored = box.read(FILE);
  expect(restored).toContain("--note=good");
  expect(await edit(box, "kind: [")).toMatchObject({ code: 3, stdout: expect.stringContaining("InvalidManifest") });
  expect(box.read(FILE)).toBe(restored);
  expect(await box.status()).toMatchObject({ phase: "FellBack", revision: 4, lastKnownGood: 2, watcher: "running" });
  return bad;
}

async function expectStoredAgain(box, expect) {
  await until("the revisions", () => box.lastKnownGood() === 2 && box.has("resources/web-pod-2"));
  await until("the record", () => JSON.parse(box.read("resources/web-startup-monitor/state.json")).lastTrial === 4);
  expect(box.read("resources/web-last-known-good")).toContain("--note=good");
  await until("the spare records to go", () => !box.list("manifests").some((name) => name.includes("startup-monitor")));
}

describe.concurrent.runIf(canMount)("with a resource folder that is", () => {
  test.for([
    ["full", "under guard"],
    ["read-only", "under guard"],
    ["out of inodes", "from the start"],
    ["read-only", "from the start"],
  ])("%s %s, edits are judged, kept, and stored later", async ([fault, when], { box, expect }) => {
    ownDisk(box, "resources");
    const repairEarly = when === "from the start" && FAULTS[fault](box);
    const guard = await guarded(box);
    const repair = repairEarly || FAULTS[fault](box);

    const bad = await expectEditsJudged(box, expect);
    expect(await guard.logged("cannot store")).toMatch(/ENOSPC|EROFS/);
    expect(Object.values(box.snapshot())).toContain(bad);
    for (const [, path] of guard.lines.join("").matchAll(/(?:is kept|it is) in ([^"]+)/g)) {
      expect(fs.existsSync(path), path).toBe(true);
    }
    repair();
    await expectStoredAgain(box, expect);
  });

  test("full, an edit that was accepted is the one to go back to after guard has restarted", async ({
    box,
    expect,
  }) => {
    ownDisk(box, "resources");
    const guard = await guarded(box);
    FAULTS.full(box);
    for (const note of ["first", "second"]) await edit(box, box.pod({ flags: [`--note=${note}`] }));
    await guard.stop();
    box.write(FILE, box.pod({ flags: ["--wrong"] }));
    expect(await box.guard().reached("FellBack")).toMatchObject({ revision: 4, fallbackTo: 3 });
    expect(box.read(FILE)).toContain("--note=second");
  });

  test.for(["full", "read-only"])("%s, a monitor falls back", async (fault, { box, expect }) => {
    ownDisk(box, "resources");
    box.startKubelet();
    await box.install(box.pod());
    await box.install(box.pod({ flags: ["--wrong"] }));
    FAULTS[fault](box);
    await box.monitor(2).reached("FellBack");
    expect(await box.run("wait")).toMatchObject({ code: 3, stdout: expect.stringContaining("--wrong") });
  });

  test("full and the manifests folder too, wait says so, and the edit is undone once there is room", async ({
    box,
    expect,
  }) => {
    for (const folder of ["resources", "manifests"]) ownDisk(box, folder);
    await guarded(box);
    for (const folder of ["resources", "manifests"]) fill(box, folder);
    // In place, so that it needs no room.
    fs.writeFileSync(box.path(FILE), box.pod({ flags: ["--wrong"] }), { flag: "r+" });
    expect(await box.run("wait", "--timeout=40s")).toMatchObject({ code: 5, stdout: expect.stringContaining("full") });
    fs.rmSync(box.path("manifests/.filler"));
    await until("the fallback", () => box.note("web.yaml").reason);
    expect((await box.run("wait")).code).toBe(3);
  });

  test("deleted from under the mount in guard's pod, edits are judged", async ({ box, expect }) => {
    const line = 'mkdir view; mount --bind resources view; exec "$@" --resource-dir=$PWD/view';
    const inPod = ["unshare", "--mount", "sh", "-ec", line, "sh", COMMAND, "guard", ...box.place, ...box.watching];
    const guard = await guarded(box, () => box.spawn(inPod, { cwd: box.root }));
    await until("the removal", () => fs.rmSync(box.path("resources"), { recursive: true }) ?? true);
    await guard.logged("cannot store");
    await expectEditsJudged(box, expect);
  });
});

test.concurrent.for(["resources", "resources/web-pod-1", "resources/web-startup-monitor"])(
  "with %s deleted, guard falls back from memory and stores it anew",
  async (path, { box, expect }) => {
    await guarded(box);
    await box.run("wait");
    fs.renameSync(box.path(path), box.path("deleted"));
    fs.rmSync(box.path("deleted"), { recursive: true });
    expect(await edit(box, box.pod({ flags: ["--wrong"] }))).toMatchObject({ code: 3 });
    expect(await box.status()).toMatchObject({ phase: "FellBack", revision: 2, lastKnownGood: 1, watcher: "running" });
    await until("last-known-good", () => box.read("resources/web-last-known-good") === box.pod());
  },
);
