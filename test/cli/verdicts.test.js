/** Guard's verdicts on nodes that are not as the textbook has them. Those about data are in a file of their own. */
import * as fs from "node:fs";
import { describe } from "vitest";
import { stringify } from "yaml";
import { freePort } from "../../demo/free-port.ts";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { expectVerdicts, GuardedPods, PATIENCE_MS, podWith } from "../support/guarded-pods.js";
import { COMMAND } from "../support/sandbox.js";
import { serve } from "../support/servers.js";

const FILE = "manifests/web.yaml";
const SOON = "--fallback-timeout-duration=8s";
const SLOW = { timeout: 2 * PATIENCE_MS };
const GOOD = { flags: ["--note=good"] };
const dies = (...prints) => ({ prints, flags: ["--exit=1"] });

describe.concurrent("what works is not undone", SLOW, () => {
  test("the clock waits while the kubelet is down, as in a restore of etcd", async ({ box, expect }) => {
    let isUp = true;
    const port = await serve(box, (request, response) => (isUp ? response.end("ok") : request.socket.destroy()));
    const url = `--kubelet-health-url=http://127.0.0.1:${port}/healthz`;
    const node = await GuardedPods.start(box, { web: { run: "etcd --data-dir=/data" } }, SOON, url);
    isUp = false;
    await node.kubelet.stop();
    const restored = node.save("web", { run: "etcd --data-dir=/restored" });
    await node.reached("web", 2, /^Trial: the kubelet is down/);
    expect((await box.run("wait", "--timeout=9s")).code).toBe(6);
    expect((await box.status()).message).toContain("the kubelet is down");
    box.startKubelet();
    await until("the pod", () => box.list("logs").length > 0);
    isUp = true;
    expect([await node.reached("web", 2), box.read(FILE)]).toEqual(["Healthy", restored]);
  });

  test("an edit that failed twice is accepted when guard finds it serving", async ({ box, expect }) => {
    const needy = { flags: [`--config-file=${box.path("config")}`] };
    const node = await GuardedPods.start(box, { web: {} });
    for (const revision of [2, 3]) {
      node.save("web", needy);
      await node.reached("web", revision, /^FellBack/);
    }
    await node.guard.stop();
    box.write("config", "");
    const saved = node.save("web", needy);
    await new Promise((resolve) => node.kubelet.on("line", (_, line) => line === "serving" && resolve()));
    node.guard = box.guard();
    expect([await node.reached("web", 4), box.read(FILE)]).toEqual(["Healthy", saved]);
  });

  test("a wrong --pod-logs-dir costs a warning, and no edit", async ({ box, expect }) => {
    const flag = `--pod-logs-dir=${box.path("resources")}`;
    const { guard } = await expectVerdicts({ box, expect }, { web: [{}, GOOD, /^Healthy/] }, flag);
    expect(guard.lines.join()).toContain("cannot read pod logs");
  });

  test("so do log links that lead out of reach, and those within reach are read", async ({ box, expect }) => {
    const node = await GuardedPods.start(box, { far: {}, near: {} });
    const line = { log: "Error: unknown flag: --as-docker-logs-it\n", stream: "stderr" };
    node.kubelet.on("start", ({ uid, metadata: { name } }, restart) => {
      const log = box.path(`logs/demo_${name}-node1_${uid}/${name}/${restart}.log`);
      const real = `docker/${uid}-${restart}-json.log`;
      if (name === "near") box.write(real, `${JSON.stringify({ ...line, time: new Date() })}\n`);
      fs.symlinkSync(box.path(real), `${log}~`);
      fs.renameSync(`${log}~`, log);
    });
    expect(await node.edit({ far: GOOD, near: dies() })).toEqual({
      far: "Healthy",
      near: expect.stringMatching(/^FellBack .*--as-docker-logs-it/),
    });
    expect(node.guard.lines.join()).toContain("cri-dockerd");
  });

  test("a reference to the API is refused only where the kubelet is known to refuse it", async ({ box, expect }) => {
    box.write(FILE, box.pod());
    const kubelet = box.startKubelet();
    const node = new GuardedPods(box);
    const env = { ...process.env, PATH: `${box.path("bin")}:${process.env.PATH}` };
    node.guard = box.spawn([COMMAND, "guard", ...box.place, ...box.watching], { env });
    await node.reached("web", 1, /^Healthy/);
    const verdictOn = (revision, script, spec) => {
      box.write("bin/kubelet", `#!/bin/sh\n${script}\n`, 0o755);
      box.write(FILE, podWith(box, { spec }));
      return node.reached("web", revision);
    };
    expect(await verdictOn(2, "exit 1", { serviceAccountName: "a" })).toBe("Healthy");
    expect(await verdictOn(3, "echo Kubernetes v1.33.4", { imagePullSecrets: [{ name: "b" }] })).toBe("Healthy");
    kubelet.pause();
    const refused = await verdictOn(4, "echo Kubernetes v1.34.3+k3s1", { serviceAccountName: "c" });
    expect(refused).toMatch(/^FellBack InvalidManifest.*serviceAccountName.*1\.34/);
  });

  test("a slow command's output is put on trial once it is whole", async ({ box, expect }) => {
    const saves = { late: "sleep 1.5; cat", halves: "head -n 8 $0; sleep 1.5; tail -n +9", later: "sleep 6; cat" };
    const node = await GuardedPods.start(box, { late: {}, halves: {}, later: {} });
    const trials = Object.entries(saves).map(async ([name, save]) => {
      const next = box.read(`manifests/${name}.yaml`).replace("- --port", "- --note=next\n        $&");
      const script = `(${save} $0) > manifests/${name}.yaml`;
      await box.spawn(["sh", "-c", script, box.write(name, next)], { cwd: box.root }).ended;
      const { code } = await box.run("wait", `--target-name=${name}`);
      expect([name, code, box.read(`manifests/${name}.yaml`)]).toEqual([name, 0, next]);
    });
    await Promise.all(trials);
    expect(node.guard.lines.join()).not.toContain('"phase":"Failed"');
  });

  test("probes are the kubelet's", async ({ box, expect }) => {
    const change = ({ spec }) => Object.assign(spec.containers[0].readinessProbe, { timeoutSeconds: 15 });
    await expectVerdicts(
      { box, expect },
      {
        bound: [{}, { spec: { hostNetwork: true }, flags: ["--host=127.0.0.2"] }, /^Healthy/],
        slow: [{}, { change, flags: ["--delay-ms=5000"] }, /^Healthy/],
        redirected: [{}, { flags: ["--redirect=/elsewhere"] }, /^Healthy/],
      },
      "--node-ip=127.0.0.2",
    );
  });
});

describe.concurrent("what is broken is undone, and says why", SLOW, () => {
  test("a crash, long before the timeout, with its cause or no quote", async ({ box, expect }) => {
    const shipper = { name: "shipper", image: "operand", args: ["--exit=1"] };
    const sidecar = { change: ({ spec }) => spec.containers.push(shipper) };
    const nativeSidecar = { spec: { initContainers: [{ ...shipper, restartPolicy: "Always" }] } };
    await expectVerdicts(
      { box, expect },
      {
        silent: [{}, dies(), /^FellBack CrashLooping: container silent has started/],
        nginx: [{}, dies('nginx: [emerg] unknown directive "upstrem"'), /^FellBack CrashLooping: .*"upstrem"/],
        killed: [{}, dies("all is well"), /^FellBack CrashLooping: container killed has started/],
        sidecar: [{}, sidecar, /^FellBack CrashLooping: container shipper/],
        native: [{}, nativeSidecar, /^FellBack CrashLooping: container shipper/],
      },
      "--min-ready-duration=5s",
    );
  });

  test("a pod with no probe, by its restarts", async ({ box, expect }) => {
    const unprobed = (...args) => ({ readinessProbe: undefined, args });
    const table = {
      bad: [unprobed(), unprobed("--wrong"), /^FellBack .*unknown flag: --wrong/],
      good: [unprobed(), unprobed("--note=good"), /^Healthy/],
    };
    const node = await expectVerdicts({ box, expect }, table, "--min-ready-duration=5s");
    expect((await box.run("status", "--target-name=good")).stdout).toContain("no probe");
    expect((await box.run("rollback", "--target-name=good")).code).toBe(0);
    expect(await node.reached("good", 2, /^FellBack/)).toContain("Manual");
  });

  test("at the timeout, where it may pass or the pod runs on", async ({ box, expect }) => {
    const repeats = [...Array(4).fill("I0105 09:30:12.1 1 a.go:1] remote error: tls: bad certificate"), "retrying"];
    const resets = await serve(box, (request) => request.socket.resetAndDestroy());
    const node = await expectVerdicts(
      { box, expect },
      {
        passing: [{}, dies("Error: dial tcp 192.0.2.1:5432: i/o timeout"), /^FellBack .*i\/o timeout/],
        repeats: [{}, { prints: repeats, flags: ["--status=500"] }, /^FellBack .*tls: bad certificate/],
        redirected: [{}, { flags: ["--redirect=/gone", "--status=404"] }, /^FellBack .*\/gone answered 404/],
        resets: [{ run: "etcd" }, { run: "etcd", port: resets, args: [] }, /^FellBack NetworkError/],
      },
      SOON,
      // A kubelet whose endpoint is turned off does not stop the clock.
      `--kubelet-health-url=http://127.0.0.1:${await freePort()}/healthz`,
    );
    const waited = node.guard.lines
      .map((line) => JSON.parse(line))
      .find(({ target, phase }) => target === "passing" && phase === "FellBack");
    expect(waited.secondsToRecover).toBeGreaterThanOrEqual(8);
  });

  test("a dependent, whose clock waits only for what it needs and did not break itself", async ({ box, expect }) => {
    const onHost = { spec: { hostNetwork: true } };
    const local = { run: `kube-apiserver --etcd-servers=http://127.0.0.1:${await freePort()}` };
    const external = { run: "kube-apiserver --etcd-servers=https://etcd.example.com:2379" };
    const pods = { etcd: { run: "etcd" }, local: { ...local, ...onHost }, waits: local, external };
    const node = await GuardedPods.start(box, pods, SOON);
    await until("guard's copy of etcd.yaml", () => box.has("resources/etcd-startup-monitor/seen.yaml"));
    fs.rmSync(box.path("manifests/etcd.yaml"));
    await node.guard.logged("moved away");
    node.save("waits", { ...local, args: [] });
    // Off the host's network, a pod's port is not on the node.
    expect(await node.edit({ local: { ...local, args: [] }, external: { ...external, args: [] } })).toEqual({
      local: expect.stringMatching(/^FellBack/),
      external: expect.stringMatching(/^FellBack/),
    });
    expect(await box.status("--target-name=waits")).toMatchObject({
      phase: "Trial",
      message: expect.stringContaining("etcd is down"),
    });
  });

  test("what the kubelet refuses, at once, and not what it takes", async ({ box, expect }) => {
    const asText = (change) => ({ change: (pod) => change(stringify(pod)) });
    const inSpec = (lines) => asText((text) => text.replace("  containers:", `${lines}\n$&`));
    const node = await GuardedPods.start(box, { quoted: {}, map: {}, directive: {}, merged: {}, octal: {} });
    const taken = await node.edit({
      merged: inSpec("  hostPID: true\n  <<: { hostPID: false, hostIPC: true }"),
      octal: inSpec("  activeDeadlineSeconds: 0o36\n  unknownField: 1"),
    });
    expect(taken).toEqual({ merged: "Healthy", octal: "Healthy" });
    // The stand-in would run these.
    node.kubelet.pause();
    const refused = await node.edit({
      quoted: { securityContext: { runAsUser: "1000" } },
      map: { spec: { tolerations: { operator: "Exists" } } },
      directive: asText((text) => `%YAML 1.2\n---\n${text}`),
    });
    expect(refused).toEqual({
      quoted: expect.stringMatching(/^FellBack InvalidManifest.*runAsUser/),
      map: expect.stringMatching(/^FellBack InvalidManifest.*tolerations/),
      directive: expect.stringMatching(/^FellBack InvalidManifest.*YAML 1\.1/),
    });
  });

  test("a pod that starts to crash with no edit is not called healthy for a moment longer", async ({ box, expect }) => {
    const config = box.write("config", "");
    const node = await GuardedPods.start(box, { web: { flags: [`--config-file=${config}`] } });
    fs.rmSync(config);
    await node.kubelet.kill("web");
    expect((await box.run("wait", "--timeout=1s")).code).not.toBe(0);
    expect((await box.status()).phase).not.toBe("Healthy");
    expect(await node.reached("web", 1, /^Failed/)).toMatch(/no edit: Error: open .*no such file/);
    expect((await box.status()).trials.map(({ phase }) => phase)).toEqual(["Failed", "Healthy"]);
  });

  test("a kubelet that never acts is named", async ({ box, expect }) => {
    const node = await GuardedPods.start(box, { web: {} }, SOON);
    node.kubelet.pause();
    node.save("web", GOOD);
    expect(await node.reached("web", 2, /restart/)).toMatch(/^Trial: .*systemctl restart kubelet/);
  });

  test("so is a reference to the API, where that kubelet's version is not known", async ({ box, expect }) => {
    box.store(1, box.pod({ revision: 1 }));
    box.markGood(1);
    box.logRun({ lines: [], at: new Date(Date.now() - 60_000) });
    box.installAsOpenShift(2, podWith(box, { revision: 2, spec: { serviceAccountName: "a" } }));
    const command = box.monitorCommand(2, "--fallback-timeout-duration=2s");
    box.write("bin/kubelet", "#!/bin/sh\nexit 1\n", 0o755);
    const env = { ...process.env, PATH: `${box.path("bin")}:${process.env.PATH}` };
    expect((await box.spawn(command, { env }).reached("FallingBack")).message).toMatch(/serviceAccountName.*1\.34/);
  });

  test("a rollback is not done until the old revision answers", async ({ box, expect }) => {
    const config = box.write("config", "");
    const node = await expectVerdicts(
      { box, expect },
      { web: [{ flags: [`--config-file=${config}`] }, {}, /^Healthy/] },
    );
    fs.rmSync(config);
    expect((await box.run("rollback")).code).toBe(0);
    await new Promise((resolve) => node.kubelet.on("start", (_, restart) => restart >= 2 && resolve()));
    expect((await box.status()).phase).toBe("FallingBack");
    box.write("config", "");
    await node.reached("web", 2, /^FellBack/);
  });
});
