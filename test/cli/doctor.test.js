import { execFileSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { describe } from "vitest";
import { parse, stringify } from "yaml";
import { freePort } from "../../demo/free-port.ts";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { podWith } from "../support/guarded-pods.js";
import { MockCluster } from "../support/mock-cluster.js";
import { MockRuntime } from "../support/mock-runtime.js";
import { COMMAND } from "../support/sandbox.js";

/** A node whose runtime, kubelet and root folder are all the test's own. */
async function nodeIn(box, { manifest = box.pod(), guardFlags = [], withGuard = true } = {}) {
  const runtime = await MockRuntime.start(box);
  const health = createServer((_request, response) => response.end("ok")).listen(0, "127.0.0.1");
  await once(health, "listening");
  box.onEnd(() => health.close());
  fs.mkdirSync(box.path("host"));
  const env = { ...process.env, STARTUP_MONITOR_GUARD_FILE: box.path("guard.json") };
  const flags = [
    ...[...box.place, `--pod-logs-dir=${box.path("logs")}`, runtime.flag, `--host-root=${box.path("host")}`],
    `--kubelet-health-url=http://127.0.0.1:${health.address().port}/healthz`,
  ];
  box.write("manifests/web.yaml", manifest);
  const kubelet = box.startKubelet();
  await once(kubelet, "line");
  const guard = withGuard && box.spawn([COMMAND, "guard", ...box.place, ...box.watching, ...guardFlags], { env });
  if (guard) await until("a last-known-good", () => box.lastKnownGood());

  const doctor = (...more) => box.spawn([COMMAND, "doctor", ...flags, ...more], { env }).ended;
  /** By check, each as its message and its fix. */
  const problems = async (...more) => {
    const found = JSON.parse((await doctor("--output=json", ...more)).stdout).checks;
    const failed = found.filter(({ status }) => status === "problem");
    return Object.fromEntries(failed.map(({ check, message, fix }) => [check, `${message} | ${fix}`]));
  };
  return { runtime, health, guard, doctor, problems };
}

/** A pod that reads a file of the sandbox's folder `etc`. */
function podReading(box, file) {
  const volumeMounts = [{ name: "etc", mountPath: box.path("etc") }];
  const pod = parse(box.pod({ flags: [`--config-file=${box.path("etc", file)}`], volumeMounts }));
  pod.spec.volumes = [{ name: "etc", hostPath: { path: box.path("etc") } }];
  return stringify(pod);
}

describe.concurrent("doctor", { timeout: 120_000 }, () => {
  test("passes a protected node", async ({ box, expect }) => {
    const { doctor } = await nodeIn(box);
    const { code, stdout } = await doctor();
    expect(stdout).toMatch(/^ok +web is judged by its httpGet probes/m);
    expect(stdout).toMatch(/^ok +web can go back to revision 1$/m);
    expect([code, stdout.split("\n").at(-1)]).toEqual([0, "This node is protected."]);
  });

  test("works where guard has never run, changes nothing, and puts a fix under each problem", async ({
    box,
    expect,
  }) => {
    const { doctor, problems } = await nodeIn(box, { withGuard: false });
    const before = box.snapshot();
    const { code, stdout } = await doctor();
    expect(code).toBe(8);
    expect(stdout).toMatch(
      /^PROBLEM +guard is not running.*\n +web is not guarded\n.*\n +Fix: Run `systemctl enable --now/m,
    );
    expect(Object.keys(await problems())).toEqual(["guard", "pod", "last-known-good"]);
    expect(box.snapshot()).toEqual(before);
  });

  test("finds a pause and a backup", async ({ box, expect }) => {
    const { problems } = await nodeIn(box);
    await box.run("pause");
    box.write("manifests/web.yaml.bak", box.pod());
    await until("the backup to be named", async () => (await problems())["stray-files"]);
    expect(await problems()).toEqual({
      guard: expect.stringMatching(/paused.*startup-monitor resume/),
      "stray-files": expect.stringContaining("web.yaml.bak"),
    });
  });

  test("finds a damaged last-known-good", async ({ box, expect }) => {
    const { problems, guard } = await nodeIn(box);
    await guard.stop();
    box.write("resources/web-pod-1/web-pod.yaml", "");
    expect((await problems())["last-known-good"]).toContain("damaged");
  });

  test("finds a guard that is frozen", async ({ box, expect }) => {
    const { problems, guard } = await nodeIn(box);
    guard.child.kill("SIGSTOP");
    expect(await problems()).toEqual({ guard: expect.stringContaining("guard is frozen") });
    guard.child.kill("SIGCONT");
    expect(await problems()).toEqual({});
  });

  test("finds a pod that is down in its trial", async ({ box, expect }) => {
    const { problems, guard } = await nodeIn(box);
    box.write("manifests/web.yaml", box.pod({ readinessProbe: { httpGet: { port: await freePort() } } }));
    await guard.logged("revision 2 is on trial");
    expect(await problems()).toEqual({
      pod: expect.stringMatching(/revision 2 of web is on trial, and is not healthy/),
    });
  });

  test.for([
    ["kube-apiserver", true],
    ["etcd", true],
    ["web", false],
  ])("a manifest of %s that is moved away is a problem: %s", async ([run, isProblem], { box, expect }) => {
    const { problems } = await nodeIn(box, { manifest: podWith(box, { run }) });
    fs.rmSync(box.path("manifests/web.yaml"));
    const moved = expect.stringMatching(/web\.yaml has been moved away.*web-pod-1/);
    expect((await problems())["moved-manifests"]).toEqual(isProblem ? moved : undefined);
  });

  test.for([true, false])("does not offer a way back to other data; guard runs: %s", async (runs, { box, expect }) => {
    const storing = (folder, more) => podWith(box, { run: `etcd --data-dir=/data/${folder}`, ...more });
    const { problems, guard } = await nodeIn(box, { manifest: storing("old") });
    if (!runs) await guard.stop();
    box.write("manifests/web.yaml", storing("new", { readinessProbe: { httpGet: { port: await freePort() } } }));
    expect((await problems())["last-known-good"]).toMatch(/cannot go back to revision 1: .*another data directory/);
  });

  test("finds a kubelet that the API refuses, or whose certificate has expired", async ({ box, expect }) => {
    const { problems } = await nodeIn(box, { withGuard: false });
    const cluster = await MockCluster.start(box);
    const access = async () => (await problems())["kubelet-access"];
    expect(await access()).toBeUndefined();
    cluster.answer = () => [401, { message: "Unauthorized" }];
    expect(await access()).toContain("the API refuses the kubelet (401 Unauthorized)");
    cluster.issue("kubelet", { days: -1 });
    expect(await access()).toContain("the kubelet's client certificate expired at");
  });

  test("finds a guard that only reports", async ({ box, expect }) => {
    const { problems } = await nodeIn(box, { guardFlags: ["--on-failure=report"] });
    expect(await problems()).toEqual({ guard: expect.stringContaining("undoes nothing") });
  });

  test("finds a stopped kubelet and runtime, and logs that are elsewhere", async ({ box, expect }) => {
    const { problems, health, runtime } = await nodeIn(box);
    health.close();
    runtime.stop();
    expect(await problems(`--pod-logs-dir=${box.path("absent")}`)).toMatchObject({
      kubelet: expect.stringContaining("systemctl restart kubelet"),
      runtime: expect.stringContaining("--runtime-endpoint"),
      logs: expect.stringContaining("--pod-logs-dir"),
    });
  });

  test("finds a kubelet that reads another folder, and a folder that is not there", async ({ box, expect }) => {
    const { problems } = await nodeIn(box);
    box.write(
      "host/var/lib/kubelet/config.yaml",
      "kind: KubeletConfiguration\nport: 0\nstaticPodPath: /etc/kubelet.d\n",
    );
    expect(await problems()).toEqual({ "manifests-dir": expect.stringContaining("the kubelet reads /etc/kubelet.d") });
    expect((await box.status(`--host-root=${box.path("host")}`)).findings).toMatchObject([{ reason: "FolderNotRead" }]);
    const watch = [COMMAND, "status", "--watch", "--output=json", ...box.place, `--host-root=${box.path("host")}`];
    await box.spawn(watch).logged('"reason": "FolderNotRead"');
    box.write("host/var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\nport: 0\n");
    expect(await problems()).toEqual({ "manifests-dir": expect.stringContaining("has no staticPodPath") });
    expect((await problems(`--manifests-dir=${box.path("absent")}`))["manifests-dir"]).toContain("there is no folder");
  });

  test("finds a file that has changed since its pod started, with guard and without", async ({ box, expect }) => {
    const path = box.write("etc/web.conf", "one");
    const { problems, guard } = await nodeIn(box, { manifest: podReading(box, "web.conf") });
    await until("the file to be recorded", () => box.has("resources/web-pod-1/files.json"));
    expect(await problems()).toEqual({});
    box.write("etc/web.conf", "two");
    await guard.logged(`${path} has changed`);
    expect((await problems()).files).toContain(`${path} has changed since the pod started`);
    await guard.stop();
    expect((await problems()).files).toContain(`${path} has changed since the pod started`);
  });

  test("leaves out a file that guard ignores", async ({ box, expect }) => {
    const guardFlags = [`--ignore-file=${box.write("etc/web.conf", "one")}`];
    const { problems, guard } = await nodeIn(box, { manifest: podReading(box, "web.conf"), guardFlags });
    await guard.stop();
    box.write("etc/web.conf", "two");
    expect((await problems()).files).toBeUndefined();
  });

  test.for([
    [29, true],
    [31, false],
  ])("a certificate with %i days left is a problem: %s", async ([days, isProblem], { box, expect }) => {
    fs.mkdirSync(box.path("etc"));
    const request = `req -x509 -nodes -days ${days} -newkey ed25519 -subj /CN=web -keyout web.key -out web.crt`;
    execFileSync("openssl", request.split(" "), { cwd: box.path("etc"), stdio: "ignore" });
    const { problems } = await nodeIn(box, { manifest: podReading(box, "web.crt"), withGuard: false });
    expect((await problems()).certificates).toEqual(isProblem ? expect.stringMatching(/web\.crt.*expires/) : undefined);
  });

  test("wants the image of guard's pod on the node, and pinned", async ({ box, expect }) => {
    const { problems, runtime } = await nodeIn(box);
    const { stdout } = await box.run("guard", "--print-manifest", "--image=localhost/guard:1");
    box.write("manifests/startup-monitor-guard.yaml", stdout);
    expect(await problems()).toEqual({ image: expect.stringContaining("localhost/guard:1 is not on the node") });
    runtime.images.add("localhost/guard:1");
    expect(await problems()).toEqual({ image: expect.stringContaining("io.cri-containerd.pinned=pinned") });
    runtime.handlers.ImageStatus = () => ({ image: { id: "sha256:1", pinned: true } });
    expect(await problems()).toEqual({});
  });
});
