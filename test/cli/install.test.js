import * as fs from "node:fs";
import { describe } from "vitest";
import { until } from "../../demo/until.ts";
import { rescueManifest } from "../../src/manifest/fallback.ts";
import { test } from "../support/fixture.js";
import { COMMAND } from "../support/sandbox.js";
import { fakeApi } from "../support/servers.js";

const LIVE = "manifests/web-pod.yaml";
const MONITOR = "web-startup-monitor-pod.yaml";
const monitored = (box) => ["--startup-monitor", "--image=startup-monitor", ...box.watching];

describe.concurrent("install", () => {
  test("substitutes, labels, stores files with their modes, and links the manifest", async ({ box, expect }) => {
    box.write("files/secrets/key", "private", 0o400);
    const pod = box.pod({ flags: ["--note=REVISION NODE_NAME NODE_ENVVAR_NAME"] });
    const { code, stdout } = await box.install(
      pod,
      `--files=${box.path("files")}`,
      "--node-name=a-b.c",
      "--revision=4",
    );
    expect([code, stdout]).toEqual([0, "installed revision 4 of web, without the monitor"]);
    expect([box.live().spec.containers[0].args[1], box.live().metadata.labels.revision]).toEqual([
      "--note=4 a-b.c a_b_c",
      "4",
    ]);
    expect(fs.readlinkSync(box.path(LIVE))).toBe(box.path("resources/web-pod-4/web-pod.yaml"));
    expect(fs.statSync(box.path("resources/web-pod-4/secrets/key")).mode).toBe(0o100400);

    await box.install(pod, "--copy");
    expect([fs.lstatSync(box.path(LIVE)).isFile(), box.live().metadata.labels.revision]).toEqual([true, "5"]);
  });

  test("refuses what cannot work, and changes nothing", async ({ box, expect }) => {
    await box.install(box.pod(), "--revision=2");
    const before = box.snapshot();
    const refusal = async (...args) => {
      const { code, stderr } = await box.install(...args);
      expect([code === 0, box.snapshot()]).toEqual([false, before]);
      return stderr;
    };
    expect(await refusal(box.pod().replace("  name: web", "\tname: web"))).toMatch(
      /^startup-monitor: .*pod.yaml: line 4: Tabs.*\n$/,
    );
    expect(await refusal(`${box.pod()}  serviceAccountName: web\n`)).toContain("spec.serviceAccountName");
    expect(await refusal(box.pod({ flags: ["--note=other"] }), "--revision=2")).toContain("used for other contents");
    expect(await refusal(box.pod(), "--startup-monitor")).toContain("--image is required");
    expect(await refusal(box.pod(), "--target-name=other")).toContain("web-pod.yaml in");
  });

  test("a reference to the API needs an older kubelet, or --force where there is none to ask", async ({
    box,
    expect,
  }) => {
    const podFile = box.write("pod.yaml", `${box.pod()}  serviceAccountName: web\n`);
    // This machine may have a kubelet, so the PATH begins with one of our own.
    const install = async (answer, ...flags) => {
      box.write("bin/kubelet", `#!/bin/sh\necho ${answer}\n`, 0o755);
      const env = { ...process.env, PATH: `${box.path("bin")}:${process.env.PATH}` };
      const { code, stderr } = await box.spawn([COMMAND, "install", `--pod-file=${podFile}`, ...box.place, ...flags], {
        env,
      }).ended;
      return code === 0 ? "installed" : stderr;
    };
    expect(await install("Kubernetes v1.34.0", "--force")).toContain("spec.serviceAccountName refers");
    expect(await install("Kubernetes v1.33.5")).toBe("installed");
    expect(await install("")).toContain("give --force");
    expect(await install("", "--force")).toBe("installed");
  });

  test("refuses the failed revision while its pod is being rescued", async ({ box, expect }) => {
    for (const _ of [1, 2]) await box.install(box.pod(), "--copy");
    await box.run("rollback");
    box.write(LIVE, rescueManifest(Buffer.from(box.read(LIVE)), box.live(), "failed", { stage: "revive", round: "1" }));
    expect((await box.install(box.pod(), "--revision=2", "--force")).stderr).toContain("rescue");
  });

  test("--dry-run shows the diff and writes nothing", async ({ box, expect }) => {
    await box.install(box.pod());
    const before = box.snapshot();
    const { stdout } = await box.install(box.pod({ flags: ["--note=new"] }), "--dry-run");
    expect([stdout, box.snapshot()]).toEqual([expect.stringMatching(/^\+ +- --note=new$/m), before]);
  });

  test("passes the monitor's flags on, refuses a second trial, and leaves no monitor unless asked", async ({
    box,
    expect,
  }) => {
    await box.install(
      box.pod(),
      ...monitored(box),
      "--metrics-file=/var/lib/metrics/web.prom",
      "--on-event=/usr/local/bin/hook",
      "--early-fallback=false",
    );
    const { metadata, spec } = box.live(MONITOR);
    expect(metadata).toEqual({ name: "web-startup-monitor", namespace: "demo", labels: { revision: "1" } });
    expect(spec.containers[0].args).toEqual(
      expect.arrayContaining(["--revision=1", "--fallback-timeout-duration=300s", "--early-fallback=false"]),
    );
    expect(spec.containers[0].volumeMounts).toContainEqual(
      expect.objectContaining({ mountPath: "/var/lib/metrics", readOnly: false }),
    );

    expect(spec.volumes.map(({ hostPath }) => hostPath)).toContainEqual({ path: "/usr/local/bin/hook" });

    expect((await box.install(box.pod())).stderr).toContain("revision 1 is still on trial");
    await box.install(box.pod(), "--force");
    expect(box.list("manifests")).toEqual(["web-pod.yaml"]);
    expect((await box.install(box.pod())).code).toBe(0);
  });

  test.for([
    ["SingleReplica", true],
    ["HighlyAvailable", false],
  ])("auto follows OpenShift's topology %s", async ([controlPlaneTopology, wanted], { box, expect }) => {
    const api = await fakeApi(box, {
      "GET /apis/config.openshift.io/v1/infrastructures/cluster": () => [200, { status: { controlPlaneTopology } }],
    });
    const { code } = await box.install(
      box.pod(),
      "--startup-monitor=auto",
      "--image=x",
      `--kubeconfig=${api.kubeconfig}`,
    );
    expect([code, box.has(`manifests/${MONITOR}`)]).toEqual([0, wanted]);
  });

  test("a repeated install leaves the running pod's file alone, and a hand edit is kept", async ({ box, expect }) => {
    await box.install(box.pod(), "--copy");
    const { ctimeMs } = fs.statSync(box.path(LIVE));
    await box.install(box.pod(), "--copy", "--revision=1");
    expect(fs.statSync(box.path(LIVE)).ctimeMs).toBe(ctimeMs);

    const hotfix = box.read(LIVE).replace("operand", "hotfix");
    box.write(LIVE, hotfix);
    const { stdout } = await box.install(box.pod());
    expect(fs.readFileSync(stdout.match(/kept in (.*)/)[1], "utf8")).toBe(hotfix);
  });

  test("a copy of a fallback loses its UID, and a killed install keeps its number", async ({ box, expect }) => {
    for (const _ of [1, 2]) await box.install(box.pod());
    await box.run("rollback");
    const copy = box.read(LIVE);
    await box.install(copy);
    expect(box.live().metadata).toEqual({ name: "web", namespace: "demo", labels: { app: "web", revision: "3" } });

    box.store(4, box.read(LIVE).replace('"3"', '"4"'));
    expect((await box.install(copy)).stdout).toContain("installed revision 4");
  });

  test("no fallback goes past an upgrade that was installed without the monitor", async ({ box, expect }) => {
    const etcd = (version) => box.install(box.pod({ name: "etcd", image: `etcd:${version}` }));
    await etcd("3.5.1");
    box.markGood(1, "etcd");
    for (const version of ["3.5.2", "3.6.0"]) await etcd(version);
    expect(box.lastKnownGood("etcd")).toBe(1);
    await etcd("3.6.1");
    expect(box.lastKnownGood("etcd")).toBe(3);
  });

  test("--wait swaps nothing if the monitor never starts", async ({ box, expect }) => {
    await box.install(box.pod());
    const { code, stderr } = await box.install(
      box.pod(),
      "--startup-monitor",
      "--image=absent",
      "--wait",
      "--timeout=500ms",
    );
    expect([code, stderr]).toEqual([5, expect.stringContaining("is absent on the node?")]);
    expect([box.live().metadata.labels.revision, box.list("manifests")]).toEqual(["1", ["web-pod.yaml"]]);
    expect(box.list("resources")).toEqual(["web-pod-1"]);
  });

  test("the manifest from before the first install is the way back, and wait never answers from an old verdict", async ({
    box,
    expect,
  }) => {
    box.write(LIVE, box.pod());
    box.startKubelet();
    const rollOut = async (...args) => {
      const result = await box.install(...args, ...monitored(box), "--wait");
      await until("the monitor to end", () => !box.has(`manifests/${MONITOR}`));
      return result;
    };
    const broken = box.pod({ flags: [`--config-file=${box.path("config")}`] });
    expect(await rollOut(broken)).toMatchObject({
      code: 3,
      stdout: expect.stringContaining("fell back from revision 2 to revision 1"),
    });
    box.write("config", "");
    expect(await rollOut(broken, "--revision=2")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("revision 2 is healthy"),
    });

    await box.install(box.pod());
    await box.install(broken, "--revision=2");
    expect(await box.run("wait")).toMatchObject({ code: 5, stdout: expect.stringContaining("nothing is judging it") });
  });
});
