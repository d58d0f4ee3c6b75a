import * as fs from "node:fs";
import { describe } from "vitest";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { serve } from "../support/servers.js";

const SHORT = "--fallback-timeout-duration=1s";
const LONG = "--fallback-timeout-duration=5m";
const MONITOR_POD = "manifests/web-startup-monitor-pod.yaml";
const LIVE = "manifests/web-pod.yaml";

/** Revision 7 is good, and 8 has just been installed. */
function upgrade(box, changes) {
  box.store(7, box.pod({ revision: 7 }));
  box.markGood(7);
  box.installAsOpenShift(8, box.pod({ revision: 8, ...changes }));
}

describe.concurrent("a verdict", () => {
  test("a good revision becomes last-known-good; the monitor removes itself and exits 0 on SIGTERM", async ({
    box,
    expect,
  }) => {
    box.startKubelet();
    upgrade(box);
    const before = box.read(LIVE);
    const monitor = box.monitor(
      8,
      "-v=2",
      "--vmodule=x=4",
      "--log-flush-frequency=5s",
      `--log-file-path=${box.path("log/monitor.log")}`,
    );
    await monitor.logged("done:");
    expect([box.lastKnownGood(), box.read(LIVE), box.has(MONITOR_POD)]).toEqual([8, before, false]);
    const { code, stdout } = await monitor.stop("SIGTERM");
    expect(code).toBe(0);
    expect(box.read("log/monitor.log")).toBe(`${stdout}\n`);
    expect(monitor.lines.length).toBeLessThan(10);
  });

  test("an unknown flag is undone long before the timeout, named, and its log kept for root", async ({
    box,
    expect,
  }) => {
    box.startKubelet();
    upgrade(box, { flags: ["--audit-polcy"] });
    fs.chmodSync(box.path(LIVE), 0o640);
    await box.monitor(8, LONG).logged("done:");
    expect(box.note()).toEqual({
      "for-revision": "8",
      reason: "CrashLooping",
      message: expect.stringContaining("unknown flag: --audit-polcy"),
    });
    expect(box.live().metadata).toMatchObject({
      labels: { revision: "7" },
      uid: expect.stringMatching(/^[\da-f-]{36}$/),
    });
    expect(fs.lstatSync(box.path(LIVE)).mode).toBe(0o100640);
    expect(box.list("manifests")).toEqual(["web-pod.yaml"]);
    const { keptLogs } = await box.status();
    const [log] = fs.readdirSync(keptLogs).map((name) => `${keptLogs}/${name}`);
    expect([fs.readFileSync(log, "utf8"), fs.statSync(log).mode]).toEqual([
      expect.stringContaining("--audit-polcy"),
      0o100600,
    ]);
  });

  test.for([
    ["a missing file", { flags: ["--config-file=/nowhere"] }, [LONG], "CrashLooping", "/nowhere: no such file"],
    ["a missing image", { image: "absent:1" }, [SHORT], "NeverStartedUp", "absent:1"],
    [
      "a pod that is not ready",
      { flags: ["--status=500"] },
      ["--fallback-timeout-duration=4s"],
      "NotReady",
      "500: [-]storage failed",
    ],
  ])("%s is undone and named", async ([, changes, flags, reason, words], { box, expect }) => {
    box.startKubelet();
    upgrade(box, changes);
    await box.monitor(8, ...flags).reached("FellBack");
    expect(box.note()).toMatchObject({ reason, message: expect.stringContaining(words) });
  });

  test.for([
    ["empty", "", LONG, "the file is empty"],
    ["broken by a tab", "kind: Pod\nmetadata:\n\tname: web\n", LONG, "line 3"],
    ["missing", undefined, SHORT, "is missing"],
  ])("a live manifest that is %s is a failed revision", async ([, contents, timeout, words], { box, expect }) => {
    upgrade(box);
    if (contents === undefined) fs.rmSync(box.path(LIVE));
    else box.write(LIVE, contents);
    await box.monitor(8, timeout).reached("FallingBack");
    expect(box.note()).toMatchObject({ reason: "InvalidManifest", message: expect.stringContaining(words) });
  });

  test("the old pod's answers do not make a revision good", async ({ box, expect }) => {
    await serve(box, (_request, response) => response.end("ok"), { port: box.port });
    box.logRun({ uid: "old", at: new Date(Date.now() - 60_000), lines: ["serving"] });
    upgrade(box);
    const monitor = box.monitor(8, "--fallback-timeout-duration=2s");
    expect(await monitor.reached("FallingBack")).toMatchObject({ reason: "NeverStartedUp" });
    await until("a nudge", () => Object.keys(box.note()).some((key) => key.endsWith("nudge")));
    expect([(await box.status()).phase, box.has(MONITOR_POD)]).toEqual(["FallingBack", true]);
  });

  test("a copy that shadows the manifest fails the revision with no swap, until it is removed", async ({
    box,
    expect,
  }) => {
    upgrade(box);
    box.write(`${LIVE}.bak`, box.pod({ revision: 7 }));
    box.startKubelet();
    const monitor = box.monitor(8, LONG);
    expect(await monitor.reached("Failed")).toMatchObject({
      reason: "Shadowed",
      message: expect.stringContaining("web-pod.yaml.bak"),
    });
    expect(box.live().metadata.labels.revision).toBe("8");
    fs.rmSync(box.path(`${LIVE}.bak`));
    await monitor.reached("Healthy");
  });

  test("--on-failure=report swaps nothing, and a revision that recovers is accepted", async ({ box, expect }) => {
    box.startKubelet();
    upgrade(box, { flags: [`--config-file=${box.path("config")}`] });
    const monitor = box.monitor(8, LONG, "--on-failure=report");
    await monitor.reached("Failed");
    expect(box.note()).toEqual({});
    box.write("config", "");
    expect(await monitor.reached("Healthy")).toMatchObject({ lastKnownGood: 8 });
  });

  test("a pod with no probe and no logs is not judged, and the log asks for --probe-url", async ({ box, expect }) => {
    box.startKubelet();
    upgrade(box, { readinessProbe: undefined });
    const monitor = box.monitor(8, SHORT, `--pod-logs-dir=${box.path("nowhere")}`);
    expect(await monitor.reached("Failed")).toMatchObject({
      reason: "NoProbe",
      message: expect.stringContaining("--probe-url"),
    });
    await monitor.stop();
    await box.monitor(8, `--probe-url=http://127.0.0.1:${box.port}/`).reached("Healthy");
  });
});

describe.concurrent("a fallback", () => {
  test("a symlink stays one, and no revision's file changes", async ({ box, expect }) => {
    upgrade(box);
    fs.rmSync(box.path(LIVE));
    fs.symlinkSync(box.path("resources/web-pod-8/web-pod.yaml"), box.path(LIVE));
    const revisions = () => [7, 8].map((revision) => box.read(`resources/web-pod-${revision}/web-pod.yaml`));
    const before = revisions();
    await box.monitor(8, SHORT).reached("FallingBack");
    expect([fs.lstatSync(box.path(LIVE)).isSymbolicLink(), box.note()["for-revision"], revisions()]).toEqual([
      true,
      "8",
      before,
    ]);
  });

  test.for([
    ["dangles", 3],
    ["is corrupt", 7],
    ["is the revision on trial", 8],
  ])("when last-known-good %s, the highest valid older revision is used", async ([, good], { box, expect }) => {
    for (const revision of [4, 6, 10]) box.store(revision, box.pod({ revision }));
    box.store(7, "{ cut off");
    box.markGood(good);
    box.installAsOpenShift(8, box.pod({ revision: 8 }));
    box.write("resources/web-startup-monitor/state.json", "");
    await box.monitor(8, SHORT).reached("FallingBack");
    expect([box.live().metadata.labels.revision, box.lastKnownGood()]).toEqual(["6", 6]);
  });

  test("with no older revision the pod is left alone and the monitor ends", async ({ box, expect }) => {
    box.installAsOpenShift(1, box.pod({ revision: 1 }));
    const monitor = box.monitor(1, SHORT);
    await monitor.logged("done:");
    expect([(await monitor.reached("Failed")).revision, box.note(), box.has(MONITOR_POD)]).toEqual([1, {}, false]);
  });
});

describe.concurrent("others at work", () => {
  test("while another revision is live it waits and changes nothing", async ({ box, expect }) => {
    upgrade(box);
    const before = box.snapshot();
    await box.monitor(7, SHORT).logged("waiting: web-pod.yaml is revision 8");
    expect(box.snapshot()).toEqual(before);
  });

  test("it writes nothing while an installer holds the lock", async ({ box, expect }) => {
    upgrade(box);
    const installer = box.spawn(["flock", "--no-fork", box.path("lock"), "sh", "-c", "echo locked; read line"]);
    await installer.logged("locked");
    const before = box.snapshot();
    const monitor = box.monitor(8, "--fallback-timeout-duration=1ms");
    await monitor.logged("holds the installer lock");
    expect(box.snapshot()).toEqual(before);
    await installer.stop();
    await monitor.reached("FallingBack");
  });

  test("a restart keeps the deadline, and the same revision installed again is a new trial", async ({
    box,
    expect,
  }) => {
    upgrade(box);
    const first = box.monitor(8, "--fallback-timeout-duration=2s");
    await first.reached("Trial");
    await first.stop();
    const second = box.monitor(8, LONG);
    await second.reached("FallingBack");
    box.installAsOpenShift(8, box.pod({ revision: 8 }));
    const { trials } = await until("a new trial", async () => {
      const status = await box.status();
      return status.secondsLeft > 200 && status.trials.length === 2 && status;
    });
    expect(trials.map(({ phase }) => phase)).toEqual(["Trial", "FallingBack"]);
  });

  test.for([
    ["is corrupt", (box) => box.write("resources/web-startup-monitor/state.json", '{"formatVersion":1,"past":7')],
    ["is of a newer format", (box) => box.write("resources/web-startup-monitor/state.json", '{"formatVersion":99}')],
    ["cannot be written", (box) => box.write("resources/web-startup-monitor", "a file in the folder's place")],
  ])(
    "a state file that %s, and a log file that cannot be written, do not block a fallback",
    async ([, spoil], { box, expect }) => {
      box.startKubelet();
      upgrade(box, { flags: ["--wrong"] });
      spoil(box);
      await box.monitor(8, LONG, `--log-file-path=${box.path(LIVE, "log")}`).logged("done:");
      expect(box.note()["for-revision"]).toBe("8");
    },
  );

  test("a swap that fails is tried until it works, and the manifest stays whole", async ({ box, expect }) => {
    upgrade(box);
    const before = box.read(LIVE);
    const monitor = box.spawn(["prlimit", "--fsize=100:unlimited", ...box.monitorCommand(8, SHORT)]);
    await monitor.logged("the step swap failed");
    expect(box.read(LIVE)).toBe(before);
    await box.spawn(["prlimit", `--pid=${monitor.child.pid}`, "--fsize=unlimited"]).ended;
    await until("the swap", () => box.note()["for-revision"] === "8");
  });
});
