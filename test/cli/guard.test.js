import * as fs from "node:fs";
import { describe } from "vitest";
import { parse } from "yaml";
import { freePort } from "../../demo/free-port.ts";
import { until } from "../../demo/until.ts";
import { API, ETCD, guardEtcdAndApiServer } from "../support/etcd-and-api-server.js";
import { test } from "../support/fixture.js";

const FILE = "manifests/web.yaml";
const commented = (box, changes) => `# ours\n${box.pod(changes).replace("spec:", "spec:   # aligned")}`;

async function guarded(box, ...flags) {
  box.write(FILE, commented(box), 0o644);
  box.startKubelet();
  const guard = box.guard(...flags);
  await guard.reached("Healthy");
  return guard;
}

function edit(box, contents) {
  box.write(FILE, contents);
  return box.run("wait");
}

describe.concurrent("guard", () => {
  test("accepts a good edit as it was saved, and undoes a bad one with comments kept", async ({ box, expect }) => {
    const guard = await guarded(box);
    const good = commented(box, { flags: ["--note=good"] });
    expect([(await edit(box, good)).code, box.read(FILE)]).toEqual([0, good]);

    const bad = commented(box, { flags: ["--wrong"] });
    expect(await edit(box, bad)).toMatchObject({ code: 3, stdout: expect.stringContaining("unknown flag: --wrong") });
    expect(box.read(FILE).replace(/^ {2}annotations:\n( {4}startup-monitor.*\n)+/m, "")).toBe(good);
    expect([box.note("web.yaml")["for-revision"], fs.lstatSync(box.path(FILE)).mode]).toEqual(["3", 0o100644]);
    expect(fs.readFileSync((await guard.logged("is kept in")).match(/kept in ([^"]+)/)[1], "utf8")).toBe(bad);
    expect((await box.run("status", "--diff")).stdout).toMatch(/^\+ +- --wrong$/m);

    expect((await edit(box, box.read(FILE).replace("=good", "=better"))).code).toBe(0);
    expect(box.read(FILE)).toBe(good.replace("=good", "=better"));
  });

  test("undoes the third same bad edit without a trial, until retry", async ({ box, expect }) => {
    await guarded(box, "--annotate=false");
    const bad = commented(box, { flags: [`--config-file=${box.path("config")}`] });
    for (const _ of [1, 2]) expect((await edit(box, bad)).stdout).not.toContain("undone at once");
    expect(await edit(box, bad)).toMatchObject({ code: 3, stdout: expect.stringContaining("undone at once") });
    expect(box.read(FILE)).toBe(commented(box));

    box.write("config", "");
    await box.run("retry");
    expect([(await box.run("wait")).code, box.read(FILE)]).toEqual([0, bad]);
  });

  test("retry needs no guard, and then gives the verdict itself", async ({ box, expect }) => {
    const guard = await guarded(box);
    const bad = commented(box, { flags: [`--config-file=${box.path("config")}`] });
    expect((await edit(box, bad)).code).toBe(3);
    await guard.stop();
    box.write("config", "");
    expect(await box.run("retry", ...box.watching)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("revision 3 is healthy"),
    });
    expect([box.read(FILE), box.lastKnownGood()]).toEqual([bad, 3]);
  });

  test("accepts a good edit whose container is killed twice", async ({ box, expect }) => {
    box.write(FILE, box.pod());
    const kubelet = box.startKubelet();
    const guard = box.guard("--min-ready-duration=4s");
    await guard.reached("Healthy");
    const served = () => new Promise((resolve) => kubelet.on("line", (_, line) => line === "serving" && resolve()));
    box.write(FILE, box.pod({ flags: ["--print=error: cannot reach the metrics server"] }));
    for (const _ of [1, 2]) {
      await served();
      await kubelet.kill("web");
    }
    expect((await box.run("wait")).stdout).toBe("web: revision 2 is healthy");
  });

  test("restores the old bytes after an edit that does not parse, or that the kubelet would refuse", async ({
    box,
    expect,
  }) => {
    await guarded(box);
    const recommented = `${commented(box)}# added later\n`;
    expect(await edit(box, recommented)).toMatchObject({ code: 0, stdout: "web: revision 1 is healthy" });
    for (const [bad, words] of [
      [recommented.replace("  name:", "\tname:"), "line 5"],
      [box.pod({ volumeMounts: [{ name: "audit", mountPath: "/a" }] }), "audit"],
    ]) {
      expect(await edit(box, bad)).toMatchObject({
        code: 3,
        stdout: expect.stringMatching(`${words}.*\n.*InvalidManifest`),
      });
      expect(box.read(FILE)).toBe(recommented);
    }
  });

  test("takes each editor's save for one edit, and a move away and back for none", async ({ box, expect }) => {
    const guard = await guarded(box);
    const saves = [
      "touch .web.yaml.swp; mv web.yaml web.yaml~; cp ../next web.yaml; rm web.yaml~ .web.yaml.swp",
      "head -c 40 ../next > web.yaml; tail -c +41 ../next >> web.yaml",
      "sed -i s/note=1/note=2/ web.yaml",
    ];
    for (const [index, save] of saves.entries()) {
      box.write("next", box.pod({ flags: [`--note=${index}`] }));
      await box.spawn(["sh", "-c", save], { cwd: box.path("manifests") }).ended;
      expect((await box.run("wait")).stdout).toBe(`web: revision ${index + 2} is healthy`);
    }
    fs.renameSync(box.path(FILE), box.path("away"));
    await guard.logged("web.yaml has been moved away");
    expect([(await box.run("wait")).code, box.has(FILE)]).toEqual([5, false]);
    fs.renameSync(box.path("away"), box.path(FILE));
    expect((await box.run("wait")).stdout).toBe("web: revision 4 is healthy");
  });

  test("starts again at a second edit, and takes a rollback for no edit", async ({ box, expect }) => {
    const guard = await guarded(box);
    box.write(FILE, box.pod({ flags: ["--status=401"] }));
    await guard.logged("answered 401");
    expect((await edit(box, box.pod({ flags: ["--note=fixed"] }))).stdout).toBe("web: revision 3 is healthy");
    expect((await box.run("rollback")).stdout).toBe("web: rolled back from revision 3 to revision 1");
    expect(await box.run("wait")).toMatchObject({ code: 3, stdout: expect.stringContaining("Manual") });
    expect([box.has("resources/web-pod-4"), box.live("web.yaml").metadata.uid]).toEqual([false, undefined]);
  });

  test("reports a pod that fails with no edit, and does not undo the attempt to repair it", async ({ box, expect }) => {
    const dependency = await freePort();
    box.write("manifests/db.yaml", box.pod({ name: "db", port: dependency }));
    box.write(FILE, box.pod({ flags: [`--needs-port=${dependency}`] }));
    box.startKubelet();
    const guard = box.guard("--only=web", "--fallback-timeout-duration=3s");
    await guard.reached("Healthy");
    fs.rmSync(box.path("manifests/db.yaml"));
    await guard.logged("unhealthy with no edit");
    const attempt = box.pod({ flags: ["--wrong"] });
    expect([(await edit(box, attempt)).code, box.read(FILE)]).toEqual([4, attempt]);
    expect(box.has("resources/db-pod-1")).toBe(false);
  });

  test("holds kube-apiserver's clock while etcd is away", async ({ box, expect }) => {
    const { apiServer, guard } = await guardEtcdAndApiServer(box);
    fs.renameSync(box.path(ETCD), box.path("etcd.yaml"));
    await guard.logged("moved away");
    box.write(API, apiServer("--note=edited"));
    expect((await box.run("wait", "--target-name=kube-apiserver", "--timeout=6s")).code).toBe(6);
    fs.renameSync(box.path("etcd.yaml"), box.path(ETCD));
    expect((await box.run("wait", "--target-name=kube-apiserver")).code).toBe(0);
  });

  test("is seen not to run, and tries what was edited meanwhile", async ({ box, expect }) => {
    await (await guarded(box)).stop();
    expect(await box.run("wait")).toMatchObject({ code: 5, stdout: expect.stringContaining("guard is not running") });
    box.write(FILE, box.pod({ flags: ["--wrong"] }));
    expect((await box.run("status")).stdout).toContain("guard not running");
    expect(await box.guard().reached("FellBack")).toMatchObject({ revision: 2, lastKnownGood: 1 });
  });

  test.for([
    ["a pause", (box) => box.run("pause", "--for=1h"), (box) => box.run("resume")],
    [
      "kubeadm's upgrade",
      (box) => box.write("tmp/kubeadm-upgraded-manifests1/web.yaml", ""),
      (box) => fs.rmSync(box.path("tmp"), { recursive: true }),
    ],
  ])(
    "stands aside during %s, adopts the result and names the dropped flags",
    async ([, begin, end], { box, expect }) => {
      const guard = await guarded(box);
      await edit(box, box.pod({ flags: ["--note=by-hand"] }));
      await begin(box);
      await guard.logged("standing aside");
      expect(await edit(box, box.pod({ flags: ["--status=200"] }))).toMatchObject({
        code: 5,
        stdout: expect.stringContaining("paused"),
      });
      expect(box.has("resources/web-pod-3")).toBe(false);
      await end(box);
      expect((await box.run("wait")).stdout).toBe("web: revision 3 is healthy");
      await guard.logged("has lost these flags: --note");
    },
  );

  test("names backups and pods that it cannot probe, and leaves an installer's manifests alone", async ({
    box,
    expect,
  }) => {
    const unprobed = box.pod({ readinessProbe: undefined });
    box.write(FILE, unprobed);
    box.write("manifests/web-copy.yaml", unprobed);
    box.write("manifests/escape.yaml", box.pod({ name: "../../escape" }));
    box.write("manifests/db-pod.yaml", box.pod({ name: "db", revision: 1 }));
    const guard = box.guard();
    await guard.logged("web-copy.yaml defines the same pod as web.yaml");
    await guard.logged("escape.yaml is not guarded");
    await guard.logged("web.yaml has no probe that can be run");
    expect([(await edit(box, "kind: [")).code, box.read(FILE)]).toEqual([3, unprobed]);
    expect(box.list("resources").filter((name) => !name.startsWith("web-"))).toEqual(["startup-monitor-guard"]);
  });

  test("with --on-failure=report it restores nothing, not even a file that does not parse", async ({ box, expect }) => {
    await guarded(box, "--on-failure=report");
    expect([(await edit(box, "kind: [")).code, box.read(FILE)]).toEqual([4, "kind: ["]);
    expect((await edit(box, commented(box))).code).toBe(0);
  });

  test("wait answers for a new manifest, and an installer can take a pod over", async ({ box, expect }) => {
    await guarded(box);
    box.write("manifests/db.yaml", box.pod({ name: "db", port: await freePort() }));
    expect((await box.run("wait")).stdout).toBe("db: revision 1 is healthy");
    fs.rmSync(box.path(FILE));
    await box.install(box.pod());
    expect(await box.status("--target-name=web")).toMatchObject({ owner: "installer", revision: 2, lastKnownGood: 1 });
  });

  test("a fallback outlasts a corrupt record, and an edit that loses its probes is still undone", async ({
    box,
    expect,
  }) => {
    const guard = await guarded(box);
    expect((await edit(box, box.pod({ flags: ["--wrong"], readinessProbe: undefined }))).code).toBe(3);
    await guard.stop();
    for (const name of ["state.json", "seen.yaml"]) box.write(`resources/web-startup-monitor/${name}`, "{");
    expect(await box.guard().reached("FellBack")).toMatchObject({ revision: 2, reason: "CrashLooping" });
  });

  test("the good file saved again ends a fallback, and an edit undone in mid-trial is reported", async ({
    box,
    expect,
  }) => {
    const guard = await guarded(box);
    expect((await edit(box, "kind: [")).code).toBe(3);
    expect((await edit(box, commented(box))).code).toBe(0);
    box.write(FILE, box.pod({ flags: ["--status=500"] }));
    await guard.logged("answered 500");
    expect((await edit(box, "kind: [")).stdout).toContain("fell back from revision 5 to revision 4");
    await guard.logged('"phase":"FellBack","revision":5');
  });

  test("wait answers for every edit that awaits a verdict, and never for a file that is not guarded", async ({
    box,
    expect,
  }) => {
    const db = { name: "db", port: await freePort() };
    box.write("manifests/db.yaml", box.pod(db));
    await guarded(box, "--fallback-timeout-duration=6s");
    await until("db to be good", () => box.lastKnownGood("db"));
    box.write("manifests/db.yaml", box.pod({ ...db, flags: ["--status=500"] }));
    expect(await edit(box, box.pod({ flags: ["--note=good"] }))).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/^db: .*\n {2}fell back/m),
    });
    box.write("manifests/new.yaml", "kind: [");
    expect((await box.run("wait")).code).toBe(5);
  });

  test("follows a manifest to a backup's name, and back to its own", async ({ box, expect }) => {
    const guard = await guarded(box);
    fs.renameSync(box.path(FILE), box.path("manifests/web-old.yaml"));
    await until("the new name", () => box.read("resources/web-startup-monitor/guarded.json").includes("web-old.yaml"));
    box.write(FILE, box.pod({ flags: ["--wrong"] }));
    await guard.reached("FallingBack");
    expect(box.note("web.yaml").reason).toBe("CrashLooping");
  });

  test("undoes a broken copy that the kubelet was running before it became the manifest", async ({ box, expect }) => {
    const guard = await guarded(box);
    box.write("manifests/web2.yaml", box.pod({ flags: ["--wrong"] }));
    expect((await guard.reached("Failed")).reason).toBe("Shadowed");
    fs.rmSync(box.path(FILE));
    await guard.reached("FellBack");
    expect(box.note("web2.yaml").reason).toBe("CrashLooping");
  });

  test("prints its own pod, with its flags", async ({ box, expect }) => {
    const { stdout } = await box.run("guard", "--print-manifest", "--image=localhost/monitor:1", "--only=etcd");
    const [{ image, args, volumeMounts }] = parse(stdout).spec.containers;
    expect([image, args.slice(0, 2)]).toEqual(["localhost/monitor:1", ["guard", "--only=etcd"]]);
    expect(volumeMounts.map(({ mountPath }) => mountPath)).toEqual(
      expect.arrayContaining([box.path("manifests"), box.path("tmp")]),
    );
  });
});
