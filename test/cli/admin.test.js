import { describe } from "vitest";
import { test } from "../support/fixture.js";
import { COMMAND, PREFIX } from "../support/sandbox.js";

async function installAll(box, count, name = "web") {
  for (let revision = 1; revision < count; revision++) box.store(revision, box.pod({ name, revision }), name);
  await box.install(box.pod({ name }));
}

describe.concurrent("status", () => {
  test("explains a stock OpenShift fallback from its annotations, as text that cannot drive a terminal", async ({
    box,
    expect,
  }) => {
    const said = { "for-revision": "8", reason: "NetworkError", message: "refused\u001b[2J\nPHASE" };
    const annotations = Object.fromEntries(
      Object.entries(said).map(([key, value]) => [`${PREFIX}fallback-${key}`, value]),
    );
    box.store(7, box.pod({ revision: 7 }));
    box.store(8, box.pod({ revision: 8, flags: ["--note=\u009b2J"] }));
    box.markGood(7);
    box.write("manifests/web-pod.yaml", box.pod({ revision: 7, metadata: { annotations } }));
    box.write("manifests/web-pod.yaml.old", box.pod());

    const expected = {
      name: "web",
      node: "node1",
      phase: "FellBack",
      revision: 8,
      lastKnownGood: 7,
      reason: "NetworkError",
    };
    expect(await box.status()).toMatchObject({
      ...expected,
      shadowedBy: "web-pod.yaml.old",
      time: expect.stringMatching(/\dZ$/),
    });
    const { stdout } = await box.run("status", "--diff", "--show-secrets");
    expect(stdout).toMatch(/^web +FellBack +8 +7 +NetworkError/m);
    expect(stdout).toMatch(/^\+.*--note=/m);
    expect(stdout).not.toMatch(/(?!\n)\p{Cc}/u);
  });

  test("says when there is nothing, or no such target", async ({ box, expect }) => {
    expect(JSON.parse((await box.run("status", "--output=json")).stdout)).toEqual({ targets: [] });
    expect(await box.run("status", "--target-name=etcd")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("no target named etcd"),
    });
  });
});

describe.concurrent("wait", () => {
  test("tells a timeout from a failure", async ({ box, expect }) => {
    await installAll(box, 2);
    const monitor = box.monitor(2, "--on-failure=report", "--fallback-timeout-duration=5m");
    await monitor.reached("Trial");
    expect((await box.run("wait", "--timeout=300ms")).code).toBe(6);
    for (const restart of [0, 1]) box.logRun({ restart, lines: ["Error: unknown flag: --x"] });
    expect(await box.run("wait")).toMatchObject({ code: 4, stdout: expect.stringContaining("unknown flag: --x") });
  });
});

describe.concurrent("rollback", () => {
  test("with no monitor: to last-known-good, then to the one before, then to any", async ({ box, expect }) => {
    await installAll(box, 5);
    box.markGood(3);
    const after = async (...flags) => {
      await box.run("rollback", ...flags);
      return [box.live().metadata.labels.revision, box.lastKnownGood(), box.note()["for-revision"]];
    };
    expect(await after()).toEqual(["3", 3, "5"]);
    expect(await box.status()).toMatchObject({ phase: "FallingBack", revision: 5, reason: "Manual" });
    box.startKubelet();
    expect((await box.run("wait")).code).toBe(3);
    expect(await box.status()).toMatchObject({ phase: "FellBack", revision: 5, reason: "Manual" });
    expect(await after()).toEqual(["2", 2, "3"]);
    expect(await after("--to=4")).toEqual(["4", 4, "2"]);
    expect((await box.run("rollback", "--to=9")).stderr).toContain("revision 9 has no valid manifest");
  });

  test("a running monitor waits for the old revision to answer", async ({ box, expect }) => {
    box.startKubelet();
    box.store(1, box.pod({ revision: 1 }));
    box.installAsOpenShift(2, box.pod({ revision: 2, flags: ["--status=500"] }));
    const monitor = box.monitor(2, "--fallback-timeout-duration=5m");
    await monitor.reached("Trial");
    expect((await box.run("rollback")).code).toBe(0);
    await monitor.logged("done:");
    expect(await monitor.reached("FellBack")).toMatchObject({ reason: "Manual", revision: 2, lastKnownGood: 1 });
  });

  test("it clears up after an installer that was killed before its swap", async ({ box, expect }) => {
    await installAll(box, 2);
    box.write("manifests/web-startup-monitor-pod.yaml", box.pod({ name: "web-startup-monitor", revision: 3 }));
    expect((await box.run("wait")).code).toBe(5);
    await box.run("rollback");
    box.startKubelet();
    expect([(await box.run("wait")).code, box.list("manifests")]).toEqual([3, ["web-pod.yaml"]]);
  });

  test("refuses to take etcd back a minor version, unless forced", async ({ box, expect }) => {
    for (const version of ["3.5.21-0", "3.6.5-0"]) {
      await box.install(box.pod({ name: "etcd", image: `etcd:${version}` }));
    }
    expect(await box.run("rollback")).toMatchObject({ code: 1, stderr: expect.stringContaining("FallbackUnsafe") });
    expect(box.note("etcd-pod.yaml")).toEqual({});
    await box.run("rollback", "--force");
    expect(box.note("etcd-pod.yaml").reason).toBe("Manual");
  });
});

describe.concurrent("prune", () => {
  test("keeps the fallback target of a revision on trial", async ({ box, expect }) => {
    for (const revision of [1, 2]) box.store(revision, box.pod({ revision }));
    box.store(3, "corrupt");
    box.markGood(3);
    box.installAsOpenShift(4, box.pod({ revision: 4 }));
    expect((await box.run("prune", "--keep=1")).stdout).toBe("web: removed revisions 1");
  });

  test("keeps the newest, last-known-good and the live one, and frees no number", async ({ box, expect }) => {
    await installAll(box, 4);
    for (let revision = 5; revision <= 1000; revision++) box.store(revision, "unread");
    box.markGood(2);
    await box.run("prune", "--keep=2");
    expect(box.list("resources").filter((name) => name.includes("-pod-"))).toEqual(
      [1000, 2, 4, 999].map((revision) => `web-pod-${revision}`),
    );
    await box.run("prune", "--keep=0");
    expect((await box.install(box.pod(), "--revision=1000")).stderr).toContain("to take 1001");
  });
});

describe.concurrent("the command line", () => {
  const monitor = ["--target-name=web", "--revision=1", "--node-name=node1"];

  test.for([
    [[...monitor, "--fallback-timeout-duration=300"], "--fallback-timeout-duration"],
    [[...monitor, "--revison=2"], "revison"],
    [[...monitor, "--target-name=../etc"], "--target-name"],
    [[...monitor, "--report-to=a.v1.b/c"], "--kubeconfig"],
    [["--target-name=web", "--revision=1"], "--node-name"],
    [["install", "--pod-file=x", "--dry-run=client"], "--dry-run"],
    [["stats"], "stats"],
  ])("%j is one line that names the mistake", async ([words, named], { box, expect }) => {
    const { code, stderr } = await box.spawn([COMMAND, ...words]).ended;
    expect([code, stderr.split("\n").length]).toEqual([2, 2]);
    expect(stderr).toContain(named);
  });

  test("there is help with an example, a version and completion", async ({ box, expect }) => {
    const output = async (...words) => (await box.spawn([COMMAND, ...words]).ended).stdout;
    expect(await output("rollback", "--help")).toMatch(/--to .*Example:\s+startup-monitor rollback/s);
    expect(await output("--version")).toMatch(/^\d+\.\d+\.\d+$/);
    expect(await output("completion")).toContain("startup-monitor --get-yargs-completions");
    expect(await output("--get-yargs-completions", "startup-monitor", "prune", "--ke")).toContain("--keep");
  });
});
