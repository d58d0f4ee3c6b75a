/** Going back must never endanger data, and that must not keep a harmless failure in place. */
import { renameSync, rmSync } from "node:fs";
import { describe } from "vitest";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { expectVerdicts, GuardedPods, PATIENCE_MS, podWith } from "../support/guarded-pods.js";

const announces = (version) => `I0105 09:30:12.1 1 server.go:150] Version: v${version}`;
const SERVES = "I0105 09:30:12.1 1 secure_serving.go:211] Serving securely on [::]:6443";

const ETCD = { run: "etcd --data-dir=/data", mounts: { "/data": "/var/lib/etcd" } };
const API = { run: "kube-apiserver --etcd-servers=https://etcd.example.com:2379", mounts: { "/keys": "/etc/keys" } };
const withFlag = (pod, flag) => ({ ...pod, run: `${pod.run} ${flag}` });
const ENCRYPTED = withFlag(API, "--encryption-provider-config=/keys/a.yaml");

/** It answers, and not to probes, as with --anonymous-auth=false. */
const unready = (pod, ...flags) => ({ ...pod, flags: ["--status=401", ...flags] });
const dies = (pod, ...prints) => ({ ...pod, prints, flags: ["--exit=1"] });
const unsafe = (setting) => RegExp(`^Failed FallbackUnsafe: .*${setting}.*rollback --force`);

describe.concurrent("under guard", { timeout: 2 * PATIENCE_MS }, () => {
  test("an etcd that was never ready stays if it ran on other data", async ({ box, expect }) => {
    const byVariable = (value) => ({ ...ETCD, run: "etcd --data-dir=$(DATA)", env: [{ name: "DATA", value }] });
    const configured = (file) => ({ run: `etcd --config-file=${file}` });
    await expectVerdicts(
      { box, expect },
      {
        flag: [ETCD, unready(withFlag(ETCD, "--data-dir /data/restored")), unsafe("--data-dir")],
        variable: [byVariable("/data/a"), unready(byVariable("/data/b")), unsafe("--data-dir")],
        volume: [ETCD, unready({ ...ETCD, mounts: { "/data": "/var/lib/restored" } }), unsafe("the volume under it")],
        wal: [ETCD, unready({ ...ETCD, env: [{ name: "ETCD_WAL_DIR", value: "/data/wal" }] }), unsafe("--wal-dir")],
        file: [configured("/a.yaml"), unready(configured("/b.yaml")), unsafe("--config-file")],
        "same-data": [ETCD, unready(withFlag(ETCD, "--log-level=debug")), /^FellBack/],
      },
    );
  });

  test("a kube-apiserver that was never ready stays if it may have stored in another way", async ({ box, expect }) => {
    const logs = (version) => ({ ...API, prints: [announces(version), SERVES] });
    const node = await expectVerdicts(
      { box, expect },
      {
        encrypted: [API, unready(ENCRYPTED), unsafe("--encryption-provider-config")],
        volume: [ENCRYPTED, unready({ ...ENCRYPTED, mounts: { "/keys": "/etc/new" } }), unsafe("the volume behind")],
        emulated: [API, unready(withFlag(API, "--emulated-version=1.33")), unsafe("--emulated-version")],
        crashed: [API, dies(ENCRYPTED, announces("1.34.3"), SERVES, "panic: nil map"), unsafe("--encryption")],
        logged: [logs("1.33.4"), unready(logs("1.34.3")), unsafe("1.34, may have stored what 1.33")],
        served: [{ ...API, flags: ["--version=v1.33.4"] }, unready(API, "--version=v1.34.3+a1"), unsafe("1.34")],
        patch: [logs("1.34.2"), unready(logs("1.34.3")), /^FellBack/],
        "no-version": [API, unready(API), /^FellBack/],
      },
    );
    const refused = await box.run("rollback", "--target-name=encrypted");
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("--encryption-provider-config") });

    // A later edit that dies at once does not hide the one that served.
    const second = node.save("encrypted", { ...ENCRYPTED, flags: ["--wrong"] });
    expect(await node.reached("encrypted", 3)).toMatch(unsafe("--encryption-provider-config"));
    expect(box.read("manifests/encrypted.yaml")).toBe(second);
  });

  test("a risky edit that never got to its data is undone", async ({ box, expect }) => {
    const starts = announces("1.34.3");
    await expectVerdicts(
      { box, expect },
      {
        usage: [API, { ...ENCRYPTED, flags: ["--wrong"] }, /^FellBack .*unknown flag/],
        error: [API, dies(ENCRYPTED, starts, 'E0105 1] "command failed" err="bad key"'), /^FellBack .*bad key/],
        panic: [API, dies(ENCRYPTED, starts, "panic: nil map"), /^FellBack .*nil map/],
      },
    );
  });

  test("so is one that waits for its image or its address, at the timeout", async ({ box, expect }) => {
    const moved = withFlag(ETCD, "--initial-advertise-peer-urls=https://192.0.2.9:2380");
    const cannotBind = "listen tcp 192.0.2.9:2380: bind: cannot assign requested address";
    await expectVerdicts(
      { box, expect },
      {
        image: [API, { ...ENCRYPTED, image: "absent" }, /^FellBack NeverStartedUp/],
        peers: [ETCD, dies(moved, cannotBind), /^FellBack .*cannot assign requested address/],
      },
      "--fallback-timeout-duration=8s",
    );
  });

  test("and by `rollback`, after the kubelet has deleted the logs that proved it", async ({ box, expect }) => {
    const node = await GuardedPods.start(box, { web: API });
    const refused = 'E0105 1] "command failed" err="listen tcp 0.0.0.0:6443: bind: address already in use"';
    node.save("web", dies(ENCRYPTED, announces("1.34.3"), refused));
    await new Promise((resolve) => node.kubelet.on("start", (_, restart) => restart === 3 && resolve()));
    // It refuses while a start is too young to have logged anything.
    await until("a rollback", async () => (await box.run("rollback")).code === 0);
    expect(await node.reached("web", 2)).toMatch(/^FellBack Manual/);
  });

  test("with no logs to show how far it got, a risky edit may have written", async ({ box, expect }) => {
    const edited = { ...ENCRYPTED, flags: ["--wrong"] };
    const flags = ["--fallback-timeout-duration=8s", `--pod-logs-dir=${box.path("absent")}`];
    await expectVerdicts({ box, expect }, { web: [API, edited, unsafe("--encryption")] }, ...flags);
  });

  test.for([
    ["runs", "another authority"],
    ["is stopped", "another authority"],
    ["is stopped", "the authority"],
  ])(
    "a cluster that is reset while guard %s, and given %s, is not restored",
    async ([guard, authority], { box, expect }) => {
      box.write("pki/ca.crt", "the authority");
      const node = await GuardedPods.start(box, { etcd: ETCD });
      if (guard === "is stopped") await node.guard.stop();
      for (const path of ["manifests/etcd.yaml", "pki"]) rmSync(box.path(path), { recursive: true });
      await until("the old pod to be gone", () => box.list("logs").length === 0);

      box.write("pki/ca.crt", authority);
      const fresh = node.save("etcd", { ...ETCD, flags: ["--wrong"] });
      expect((await box.run("rollback", "--target-name=etcd")).code).toBe(1);
      if (guard === "is stopped") node.guard = box.guard();
      await node.guard.reached("Failed");
      expect(box.read("manifests/etcd.yaml")).toBe(fresh);
    },
  );

  test("the same authority copied into place again is no new cluster", async ({ box, expect }) => {
    box.write("pki/ca.crt", "the authority");
    const node = await GuardedPods.start(box, { etcd: ETCD });
    renameSync(box.write("pki/copy", "the authority"), box.path("pki/ca.crt"));
    expect((await node.edit({ etcd: { ...ETCD, flags: ["--wrong"] } })).etcd).toMatch(/^FellBack/);
  });
});

describe.concurrent("under a monitor, with no record of the revision before", { timeout: 2 * PATIENCE_MS }, () => {
  test.for([
    ["its log", { prints: [announces("1.33.4")] }, dies(API, announces("1.34.3"), SERVES)],
    ["/version", { flags: ["--version=v1.33.4"] }, { ...API, flags: ["--version=v1.34.3", "--status=401"] }],
  ])("the replaced pod tells its version by %s", async ([, old, next], { box, expect }) => {
    const first = podWith(box, { ...API, ...old, revision: 1 });
    box.store(1, first);
    box.markGood(1);
    box.write("manifests/web-pod.yaml", first);
    const kubelet = box.startKubelet();
    await new Promise((resolve) => kubelet.on("line", (_, line) => line === "serving" && resolve()));

    // A real kube-apiserver takes far longer to stop than the monitor takes to start.
    kubelet.pause();
    box.installAsOpenShift(2, podWith(box, { ...next, revision: 2 }));
    const monitor = box.monitor(2, "--fallback-timeout-duration=300s");
    await monitor.reached("Trial");
    kubelet.resume();
    expect(await monitor.reached("Failed")).toMatchObject({
      reason: "FallbackUnsafe",
      message: expect.stringContaining("1.34, may have stored what 1.33"),
    });
  });
});
