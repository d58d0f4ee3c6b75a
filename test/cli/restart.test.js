import * as fs from "node:fs";
import { describe } from "vitest";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { edit, FILE, guarded } from "../support/guarded.js";
import { MockRuntime } from "../support/mock-runtime.js";
import { readingPods } from "../support/reading-pods.js";
import { PREFIX } from "../support/sandbox.js";

const restart = (box, ...words) => box.change("restart", ...words);
const madeAt = (box) => box.list("logs").map((pod) => fs.statSync(box.path("logs", pod)).birthtimeMs);

describe.concurrent("restart", { timeout: 120_000 }, () => {
  test.for(["a guard", "no guard"])(
    "with %s starts the pod anew, and leaves the very same file",
    async (mode, { box, expect }) => {
      const text = `# ours\r\n${box.pod({ flags: ["--note=&a"] }).replace("labels:", "labels: &all")}  # the end`;
      box.write(FILE, text, 0o640);
      const guard = await guarded(box);
      if (mode === "no guard") await guard.stop();
      const [file, pod] = [fs.statSync(box.path(FILE)), madeAt(box)];
      const { code, stdout } = await restart(box, "web", "--output=json").ended;
      expect([code, JSON.parse(stdout)]).toMatchObject([
        0,
        { targets: [{ name: "web", phase: "Healthy", revision: 2, check: { result: "NotRehearsed" } }] },
      ]);
      expect([box.read(FILE), box.list("manifests")]).toEqual([text, ["web.yaml"]]);
      expect(fs.statSync(box.path(FILE))).toMatchObject({ ino: file.ino, mode: file.mode, mtimeMs: file.mtimeMs });
      expect(madeAt(box)).not.toEqual(pod);
    },
  );

  test.for([
    ["a fallback", false],
    ["a fallback behind a symlink", true],
  ])("leaves %s with its annotations", async ([, isLink], { box, expect }) => {
    const source = box.write(isLink ? "source.yaml" : FILE, box.pod());
    if (isLink) fs.symlinkSync(source, box.path(FILE));
    await guarded(box);
    expect((await edit(box, box.pod({ flags: ["--wrong"] }))).code).toBe(3);
    const fallback = box.read(FILE);
    expect(await restart(box, "web", "--check=false").ended).toMatchObject({ code: 0 });
    expect([box.read(FILE), fs.lstatSync(box.path(FILE)).isSymbolicLink()]).toEqual([fallback, isLink]);
  });

  test("leaves a symlink to its source", async ({ box, expect }) => {
    fs.symlinkSync(box.write("source.yaml", box.pod()), box.path(FILE));
    await guarded(box);
    expect(await restart(box, "web", "--check=false").ended).toMatchObject({ code: 0 });
    expect([fs.readlinkSync(box.path(FILE)), box.read(FILE)]).toEqual([box.path("source.yaml"), box.pod()]);
    expect((await box.status()).findings).toEqual([]);
  });

  test("gives no verdict until the kubelet has acted, and outlives its command and its guard", async ({
    box,
    expect,
  }) => {
    box.write(FILE, box.pod());
    const kubelet = box.startKubelet();
    const guard = box.guard();
    await guard.reached("Healthy");
    kubelet.pause();
    expect(await restart(box, "web", "--check=false", "--timeout=4s").ended).toMatchObject({
      code: 6,
      stderr: expect.stringContaining("the restart of web has begun"),
    });
    await guard.stop();
    expect(box.read(FILE)).toContain(`${PREFIX}nudge`);
    await box.guard().reached("Trial");
    kubelet.resume();
    expect(await box.run("wait", "web")).toMatchObject({ code: 0, stdout: "web: revision 2 is healthy" });
    expect([box.read(FILE), box.list("manifests")]).toEqual([box.pod(), ["web.yaml"]]);
  });

  test("with no guard puts the file back when it is interrupted", async ({ box, expect }) => {
    box.write(FILE, box.pod());
    const kubelet = box.startKubelet();
    await until("the pod", async () => (await fetch(`http://127.0.0.1:${box.port}/readyz`)).ok);
    kubelet.pause();
    const restarting = restart(box, "web", "--check=false");
    await until("the nudge", () => box.read(FILE).includes("nudge"));
    expect(await restarting.stop("SIGINT")).toMatchObject({ code: 130 });
    expect([box.read(FILE), box.list("manifests")]).toEqual([box.pod(), ["web.yaml"]]);
    await box.guard().logged('"phase":"Healthy","revision":2');
  });

  test("lets a save that comes meanwhile win", async ({ box, expect }) => {
    box.write(FILE, box.pod());
    const kubelet = box.startKubelet();
    await box.guard().reached("Healthy");
    kubelet.pause();
    const restarting = restart(box, "web", "--check=false");
    await until("the nudge", () => box.read(FILE).includes("nudge"));
    const theirs = box.pod({ flags: ["--note=theirs"] });
    box.write(FILE, theirs);
    expect(await restarting.ended).toMatchObject({ code: 4, stdout: expect.stringContaining("replaced by another") });
    kubelet.resume();
    expect((await box.run("wait")).code).toBe(0);
    expect([box.read(FILE), box.list("manifests")]).toEqual([theirs, ["web.yaml"]]);
  });

  test("has the runtime remove the stopped container, and no other", async ({ box, expect }) => {
    const runtime = await MockRuntime.start(box);
    runtime.handlers.RemoveContainer = () => ({});
    box.write(FILE, box.pod());
    const kubelet = box.startKubelet();
    runtime.follow(kubelet);
    await box.guard(runtime.flag).reached("Healthy");
    // A real kubelet takes over ten seconds to make the next pod.
    kubelet.once("exit", () => kubelet.pause());
    const restarting = restart(box, "web", "--check=false");
    await until("the removal", () => runtime.requests("RemoveContainer").length > 0);
    kubelet.resume();
    expect(await restarting.ended).toMatchObject({ code: 0 });
    expect(new Set(runtime.requests("RemoveContainer").map(({ containerId }) => containerId))).toContain("container-0");
    expect(runtime.requests("RemoveContainer")).not.toContainEqual({ containerId: runtime.containers.at(-1).id });
  });

  test.for([
    ["no name", [], 2, /names of pods or --stale/],
    ["a name with --stale", ["web", "--stale"], 2, /names of pods or --stale/],
    ["a wrong last name", ["web", "wbe"], 1, /has no static pod wbe/],
    ["a pinned UID", ["web", "pinned"], 1, /pins metadata\.uid/],
    ["guard's own pod", ["startup-monitor-guard"], 1, /does not guard its own pod/],
  ])("refuses %s before it restarts anything", async ([, words, code, message], { box, expect }) => {
    box.write(FILE, box.pod());
    box.write("manifests/pinned.yaml", box.pod({ name: "pinned", metadata: { uid: "one" } }));
    const before = box.snapshot();
    expect(await restart(box, ...words).ended).toMatchObject({ code, stderr: expect.stringMatching(message) });
    expect(box.snapshot()).toEqual(before);
  });

  test("refuses while guard is paused", async ({ box, expect }) => {
    box.write(FILE, box.pod());
    await box.run("pause");
    expect(await restart(box, "web").ended).toMatchObject({ code: 1, stderr: expect.stringContaining("paused") });
  });

  test("--stale takes etcd first, and only pods whose files hold something new", async ({ box, expect }) => {
    const programs = { api: { run: "kube-apiserver" }, db: { run: "etcd" }, touched: {}, web: {} };
    await readingPods(box, programs);
    for (const name of ["web", "api", "db"]) box.write(`etc/${name}.conf`, "new");
    box.write("etc/touched.conf", "old");
    const stale = async () =>
      JSON.parse((await restart(box, "--stale", "--check=false", "--output=json").ended).stdout);
    expect(await stale()).toMatchObject({ targets: ["db", "api", "web"].map((name) => ({ name, phase: "Healthy" })) });
    expect(await stale()).toEqual({ targets: [] });
  });

  test("--stale stops at a failure, whose file goes back", async ({ box, expect }) => {
    await readingPods(box, { first: {}, second: {} });
    box.write("etc/first.conf", "broken");
    box.write("etc/second.conf", "new");
    expect(await restart(box, "--stale", "--check=false").ended).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("left alone: second"),
    });
    expect([box.read("etc/first.conf"), (await box.status("second")).revision]).toEqual(["old", 1]);
  });
});
