// Each folder is a node as a watcher of that format left it on SIGTERM, with the `status` that it then showed.
// They never change: a new format gets new folders.
import * as fs from "node:fs";
import { describe } from "vitest";
import { now } from "../../src/fs/clock.ts";
import { ownStats, stampOf } from "../../src/fs/files.ts";
import { readCopy, readSnapshot } from "../../src/tracked/snapshot.ts";
import { test } from "../support/fixture.js";
import { FILE } from "../support/guarded.js";
import { serve } from "../support/servers.js";

const STATE = "resources/web-startup-monitor/state.json";
const MONITOR_POD = "manifests/web-startup-monitor-pod.yaml";
const LEFT_MS = 200_000;

/** Copies a node, and gives its status. What a copy cannot keep is put right: the boot, inodes and ctimes. */
function restore(box, folder) {
  fs.cpSync(new URL(`../fixtures/${folder}`, import.meta.url), box.root, { recursive: true, verbatimSymlinks: true });
  const journal = JSON.parse(box.read(STATE));
  const { current, baseline } = journal;
  if (current.state.deadline) Object.assign(current.state.deadline, { boot: now().boot, at: now().ms + LEFT_MS });
  current.installation &&= stampOf(ownStats(box.path(MONITOR_POD)));
  if (baseline) baseline.writtenAt = fs.statSync(box.path(liveFile(box))).ctimeMs;
  // Its server has gone.
  if (journal.probing) journal.probing.url = undefined;
  box.write(STATE, JSON.stringify(journal));
  const [{ secondsLeft: _, ...status }] = JSON.parse(
    box.read("status.json").replace(/\/tmp\/node1?/g, box.root),
  ).targets;
  return { status, deadline: current.state.deadline };
}

const liveFile = (box) => (box.has(FILE) ? FILE : "manifests/web-pod.yaml");

/** Starts a kubelet and this release's watcher. A pod is healthy unless its manifest matches `broken`. */
async function startWatcher(box, broken) {
  const port = await serve(box, (_, response) =>
    response.writeHead(broken.test(box.read(liveFile(box))) ? 500 : 200).end(),
  );
  box.startKubelet();
  const flags = [`--probe-url=http://127.0.0.1:${port}/`, "--fallback-timeout-duration=300s"];
  return box.has(FILE) ? box.guard("--only=web", ...flags) : box.monitor(8, ...flags);
}

describe.concurrent.for(["format-1", "format-2", "format-3"])("after an upgrade from %s", (format) => {
  test.for(["monitor", "guard"])("the trial of a %s keeps its deadline", async (watcher, { box, expect }) => {
    const { status, deadline } = restore(box, `${format}/${watcher}-trial`);
    expect(await box.status()).toMatchObject(status);
    const { secondsLeft, revision } = await (await startWatcher(box, /unready/)).reached("Trial");
    expect([revision, secondsLeft <= LEFT_MS / 1000]).toEqual([status.revision, true]);
    expect(JSON.parse(box.read(STATE))).toMatchObject({ formatVersion: 3, current: { state: { deadline } } });
  });

  test.for(["monitor", "guard"])("the fallback of a %s is finished", async (watcher, { box, expect }) => {
    const { status } = restore(box, `${format}/${watcher}-fallback`);
    expect(await box.status()).toMatchObject(status);
    const { revision, fallbackTo, reason, message } = status;
    const fellBack = await (await startWatcher(box, /- --wrong/)).reached("FellBack");
    expect(fellBack).toMatchObject({ revision, fallbackTo, reason, message });
  });

  test("guard's history shows the same, and its rejected edit can be retried", async ({ box, expect }) => {
    const { status } = restore(box, `${format}/guard-history`);
    expect(status.trials).toHaveLength(4);
    expect(await box.status()).toMatchObject(status);
    const guard = await startWatcher(box, /- --wrong/);
    await guard.reached("FellBack");
    expect((await box.run("retry")).stdout).toContain("revision 4 is live again");
    expect(await guard.reached("FallingBack")).toMatchObject({ revision: 5, fallbackTo: 2, reason: "CrashLooping" });
  });
});

test("the files that format 2 tracked are shown, and their copies can be read", async ({ box, expect }) => {
  const { status } = restore(box, "format-2/guard-files");
  expect((await box.status()).files).toEqual([{ path: "/tmp/node/etc/web.conf", secret: false }]);
  const { folder, entries } = readSnapshot(box.path(`resources/web-pod-${status.revision}`));
  expect(entries.map((entry) => String(readCopy(folder, entry)))).toEqual(["workers: 2\n"]);
});
