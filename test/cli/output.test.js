import * as fs from "node:fs";
import { describe } from "vitest";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { edit, FILE, guarded } from "../support/guarded.js";
import { GuardedPods } from "../support/guarded-pods.js";
import { readingPods } from "../support/reading-pods.js";
import { COMMAND } from "../support/sandbox.js";
import { onTerminal } from "../support/terminal.js";

describe.concurrent("for three in the morning,", { timeout: 120_000 }, () => {
  test("help opens with the commands that people type, in groups", async ({ box, expect }) => {
    const { code, stdout } = await box.spawn([COMMAND, "--help"]).ended;
    expect([code, stdout]).toEqual([0, expect.stringMatching(/^.*\n\nSee what is wrong:\n {2}status \[name\]/)]);
    expect(stdout).not.toContain("--fallback-timeout-duration");
    expect(await box.spawn([COMMAND]).ended).toMatchObject({ code: 2, stdout });
    expect((await box.spawn([COMMAND, "help", "monitor"]).ended).stdout).toContain("--fallback-timeout-duration");
  });

  test.for([
    "status",
    "history",
    "wait",
    "rollback",
    "retry",
    "confirm",
    "prune",
    "logs",
    "restart",
    "edit",
    "doctor",
    "check",
  ])("%s takes a pod's name", async (command, { box, expect }) => {
    box.write(FILE, box.pod());
    const { code, stdout, stderr } = await box.run(command, "wbe");
    expect([code === 2, stdout + stderr]).toEqual([false, expect.stringContaining("wbe")]);
  });

  test("a name and --target-name must agree", async ({ box, expect }) => {
    expect(await box.run("rollback", "web", "--target-name=db")).toMatchObject({ code: 2 });
  });

  test("status has a line for each pod, and then only what is wrong", async ({ box, expect }) => {
    const node = await readingPods(box, { db: {}, web: {} });
    await node.edit({ db: { flags: ["--note=fine"] }, web: { flags: ["--wrong"] } });
    expect((await box.run("status")).stdout.split("\n")).toEqual([
      expect.stringMatching(/^TARGET +PHASE/),
      expect.stringMatching(/^db +Healthy/),
      expect.stringMatching(/^web +FellBack/),
      "",
      "web:",
      expect.stringMatching(/^ {2}Error: unknown flag: --wrong/),
      "  fell back from revision 2 to revision 1 (CrashLooping)",
      "  next: `startup-monitor logs web --revision=2` shows the failed pod's log",
    ]);
    const named = async () => (await box.run("status", "web")).stdout;
    await until("its files", async () => (await named()).includes(`tracks ${box.path("etc/web.conf")}`));
    expect(await named()).toMatch(/^ {2}1 +Healthy/m);
  });

  test("files that one restart takes up are one problem", async ({ box, expect }) => {
    const files = ["a.crt", "a.key", "b.crt"].map((name) => box.write(`etc/${name}`, "old"));
    const run = `web ${files.map((path, index) => `--tls-${index}-file=${path}`).join(" ")}`;
    await GuardedPods.start(box, { web: { run, mounts: { [box.path("etc")]: box.path("etc") } } });
    await until("its files", () => box.has("resources/web-pod-1/files.json"));
    for (const path of files) fs.writeFileSync(path, "new");
    await until("the findings", async () => (await box.status()).findings.length === 3);
    const { stdout } = await box.run("doctor", ...box.observing.slice(0, -1));
    expect(stdout).toMatch(
      /^PROBLEM +web: .*a\.crt.*\n +web: .*\n +web: .*\n +Fix: Run `startup-monitor restart web`/m,
    );
    expect((await box.run("status")).stdout).toMatch(
      /3 of its files have changed.*\n {2}fix: Run `startup-monitor restart web`/,
    );
  });

  test("history has one row for each revision, which fits", async ({ box, expect }) => {
    const guard = await guarded(box);
    box.write(FILE, box.pod({ flags: ["--status=500"] }));
    await guard.logged("answered 500");
    const flags = Array.from({ length: 20 }, (_, index) => `--wrong-${index}`);
    expect((await edit(box, box.pod({ flags }))).code).toBe(3);
    expect((await edit(box, box.pod({ flags: ["--note=1"] }))).code).toBe(0);
    expect((await box.run("rollback", "--wait")).code).toBe(0);
    const env = { ...process.env, COLUMNS: "80" };
    const lines = (await box.spawn([COMMAND, "history", ...box.place], { env }).ended).stdout.split("\n");
    expect(Math.max(...lines.map(({ length }) => length))).toBeLessThanOrEqual(80);
    const verdicts = lines.slice(2).map((line) =>
      line
        .match(/^(\S+) +\S+ \S+ +(\w+)/)
        .slice(1)
        .join(" "),
    );
    expect(verdicts).toEqual(["4 FellBack", "3 FellBack", "2 Replaced", "1* Healthy"]);
  });

  test("a bare rollback is for the pod that was changed last, whatever has restarted since", async ({
    box,
    expect,
  }) => {
    const node = await GuardedPods.start(box, { db: {}, web: {} });
    expect(await box.run("rollback")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("name one of db, web"),
    });
    await node.edit({ db: { flags: ["--note=1"] } });
    await node.edit({ web: { flags: ["--note=1"] } });
    expect((await box.change("restart", "web", "db", "--check=false").ended).code).toBe(0);
    expect(await box.run("rollback", "--wait")).toMatchObject({
      code: 0,
      stdout: [
        "web is the pod that was changed last",
        "web: rolled back from revision 3 to revision 1",
        "web: revision 1 answers again",
      ].join("\n"),
    });
    expect(
      (await fetch(`http://127.0.0.1:${box.live("web.yaml").spec.containers[0].readinessProbe.httpGet.port}`)).ok,
    ).toBe(true);
  });

  test("rollback --wait fails while the old revision does not answer", async ({ box, expect }) => {
    const node = await GuardedPods.start(box, { web: {} });
    await node.edit({ web: { flags: ["--note=1"] } });
    node.kubelet.pause();
    expect(await box.run("rollback", "web", "--wait", "--timeout=2s")).toMatchObject({ code: 6 });
  });

  test.for(["a guard", "no guard"])(
    "a pod that has gone is said to have, and is forgotten with %s",
    async (mode, { box, expect }) => {
      const guard = await guarded(box, () => box.guard(`--metrics-file=${box.path("guard.prom")}`));
      expect(await box.run("prune", "web")).toMatchObject({
        code: 2,
        stderr: expect.stringContaining("still has its manifest"),
      });
      if (mode === "no guard") await guard.stop();
      fs.rmSync(box.path(FILE));
      expect((await box.run("status")).stdout).toMatch(/^web +Gone.*has gone.*`startup-monitor prune web`/ms);
      await box.run("prune", "--keep=0");
      expect(await box.status()).toMatchObject({ name: "web", phase: "Untried", lastKnownGood: 1 });

      expect(await box.run("prune", "web")).toMatchObject({ code: 0, stdout: expect.stringContaining("forgotten") });
      const kept = Object.entries(box.snapshot()).filter(([, text]) => text === box.pod());
      expect(kept.map(([path]) => path)).toContainEqual(expect.stringMatching(/guard\/forgotten\/web-.*\/web-pod-1\//));
      if (mode === "no guard") return void expect(await box.status()).toBeUndefined();
      // By the time that guard has accepted another pod, it would have written the first one's records again.
      box.write("manifests/db.yaml", box.pod({ name: "db" }));
      expect((await box.run("wait")).code).toBe(0);
      expect(box.list("resources").filter((name) => name.startsWith("web"))).toEqual([]);
      expect(box.read("guard.prom")).not.toContain('target="web"');
    },
  );

  test("check says once why a manifest would fail", async ({ box, expect }) => {
    const file = box.write("pod.yaml", box.pod({ imagePullPolicy: "never" }));
    const piped = await box.run("check", file);
    const shown = await onTerminal(box, ["check", file], {}, box.observing).ended;
    const counts = [piped.stdout + piped.stderr, shown.stdout].map((text) => text.match(/imagePullPolicy/g).length);
    expect(counts).toEqual([1, 1]);
  });

  test("a check that runs out of time names its flag", async ({ box, expect }) => {
    const { code, stderr } = await box.run(
      "check",
      box.write("pod.yaml", box.pod()),
      ...box.observing,
      "--check-timeout=1s",
    );
    expect([code, stderr]).toEqual([1, expect.stringContaining("--check-timeout")]);
  });

  test("there is colour on a terminal, and none with NO_COLOR or in a pipe", async ({ box, expect }) => {
    await guarded(box);
    const variables = { TERM: "xterm", NO_COLOR: "", FORCE_COLOR: "", CI: "true" };
    const outputs = await Promise.all([
      onTerminal(box, ["status"], variables, box.observing).ended,
      onTerminal(box, ["status"], { ...variables, NO_COLOR: "1" }, box.observing).ended,
      box.spawn([COMMAND, "status", ...box.place, ...box.observing], { env: { ...process.env, ...variables } }).ended,
    ]);
    expect(outputs.map(({ stdout }) => stdout.includes("\x1b[32mHealthy"))).toEqual([true, false, false]);
  });
});
