import { readFileSync } from "node:fs";
import { describe } from "vitest";
import { stringify } from "yaml";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { kubeadmPod } from "../support/kubeadm.js";
import { showKubelet } from "../support/kubelet-files.js";
import { MockRuntime } from "../support/mock-runtime.js";
import { COMMAND } from "../support/sandbox.js";

const ALONE = ["--runtime-endpoint=none", "--host-root=none", "--kubelet-health-url=none"];
const IMAGE = kubeadmPod("kube-scheduler").spec.containers[0].image;
const COPY_NAMESPACE = "startup-monitor-rehearsal";

const scheduler = (...args) => stringify(kubeadmPod("kube-scheduler", ...args));
const copies = (box) => box.list("manifests").filter((name) => name.startsWith("startup-monitor-rehearsal-"));
const copyName = async (box) => (await until("a copy", () => copies(box)[0])).replace(".yaml", "");

function check(box, manifest, ...flags) {
  const logs = `--pod-logs-dir=${box.path("logs")}`;
  const running = box.spawn([COMMAND, "check", "-", ...box.place, logs, ...ALONE, ...flags]);
  running.child.stdin.end(manifest);
  return running;
}

async function runtimeWithImage(box) {
  const runtime = await MockRuntime.start(box);
  runtime.images.add(IMAGE);
  return runtime;
}

function log(box, name, line) {
  const path = `logs/${COPY_NAMESPACE}_${name}-node1_uid/kube-scheduler/0.log`;
  box.write(path, `${new Date().toISOString()} stderr F ${line}\n`);
}

describe.concurrent("check", () => {
  test("refuses a manifest that the kubelet would, with no need of a kubelet", async ({ box, expect }) => {
    const { code, stdout } = await check(box, scheduler().replace("protocol: TCP", "protocol: tcp"), "--output=json")
      .ended;
    expect(code).toBe(7);
    expect(JSON.parse(stdout)).toMatchObject({
      result: "Failed",
      reason: "InvalidManifest",
      message: expect.stringContaining("protocol"),
    });
  });

  test("names the live manifest, quotes the program without its secrets, and leaves nothing", async ({
    box,
    expect,
  }) => {
    const runtime = await runtimeWithImage(box);
    const live = box.write("manifests/any-name.yaml", scheduler());
    const before = box.snapshot();
    const checking = check(box, scheduler(["--v=3"]), runtime.flag, "--output=json");
    const name = await copyName(box);
    log(box, name, "Error: cannot use https://admin:hunter2@example.com");
    const sandbox = runtime.addSandbox({ name, namespace: COPY_NAMESPACE });
    runtime.addContainer(sandbox, { name: "kube-scheduler", exit: { exitCode: 1 } });
    const { code, stdout } = await checking.ended;
    expect(code).toBe(7);
    expect(JSON.parse(stdout)).toMatchObject({
      liveManifest: live,
      message: "kube-scheduler exited with code 1: Error: cannot use https://admin:[redacted]@example.com",
    });
    expect(box.snapshot()).toEqual(before);
  });

  test("finds a bad flag from the log alone", async ({ box, expect }) => {
    const checking = check(box, scheduler(["--x"]));
    log(box, await copyName(box), "Error: unknown flag: --x");
    expect(await checking.ended).toMatchObject({ code: 7, stderr: expect.stringContaining("unknown flag: --x") });
  });

  test.for([
    ["a component", () => scheduler()],
    ["any other pod", (box) => box.pod()],
  ])("of %s is an error where no kubelet runs", async ([, manifest], { box, expect }) => {
    const { code, stderr } = await check(box, manifest(box), "--check-timeout=1s").ended;
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining("could not be checked") });
    expect(box.list("manifests")).toEqual([]);
  });

  test("says that another pod was not rehearsed, and never gives the kubelet its arguments", async ({
    box,
    expect,
  }) => {
    const started = [];
    box.startKubelet().on("start", (pod) => started.push(pod));
    const { code, stdout } = await check(box, box.pod()).ended;
    expect({ code, stdout }).toEqual({
      code: 0,
      stdout: expect.stringContaining("web is valid, but was not rehearsed"),
    });
    expect(started).toHaveLength(1);
    expect(JSON.stringify(started)).not.toContain("--port");
  });

  test("waits for a pull before it starts the copy", async ({ box, expect }) => {
    const runtime = await MockRuntime.start(box);
    let finish;
    runtime.handlers.PullImage = () => new Promise((resolve) => (finish = resolve));
    check(box, scheduler(), runtime.flag);
    await until("the pull", () => finish);
    expect(copies(box)).toEqual([]);
    finish();
    await copyName(box);
  });

  test("lets the kubelet pull an image that wants its credentials", async ({ box, expect }) => {
    const runtime = await MockRuntime.start(box);
    runtime.handlers.PullImage = () => Promise.reject({ code: 2, details: "401 Unauthorized" });
    check(box, scheduler(), runtime.flag);
    const puller = await copyName(box);
    expect(box.read(`manifests/${puller}.yaml`)).not.toContain("--kubeconfig");
    runtime.images.add(IMAGE);
    await until("the real copy", () => copies(box).some((file) => box.read(`manifests/${file}`).includes("--master")));
  });

  test.for([
    ["IfNotPresent", /cannot be pulled: .*not found/],
    ["Never", /is not on the node/],
  ])("refuses a missing image under %s", async ([imagePullPolicy, words], { box, expect }) => {
    const runtime = await MockRuntime.start(box);
    const manifest = scheduler([], (container) => Object.assign(container, { imagePullPolicy }));
    expect(await check(box, manifest, runtime.flag).ended).toMatchObject({
      code: 7,
      stderr: expect.stringMatching(words),
    });
  });

  test.for([
    [["--secure-port=abc"], /--secure-port must be a port/],
    [["--bind-address=localhost"], /localhost is not an IP address/],
    [["--bind-address=127.0.0.2"], /asks 127\.0\.0\.1, but kube-scheduler will listen only on 127\.0\.0\.2/],
    [["--secure-port=0"], /asks port 10259, but kube-scheduler will listen on no port/],
    [["--secure-port=10260"], /asks port 10259/],
    [["--authentication-kubeconfig=/etc/other.conf"], /other\.conf is in no volume/],
    [["--kubeconfig="], /no way to the API/],
  ])("sees what isolation would hide in %j", async ([words, cause], { box, expect }) => {
    expect(await check(box, scheduler(words)).ended).toMatchObject({ code: 7, stderr: expect.stringMatching(cause) });
  });

  test("refuses a kubeconfig whose server does not answer", async ({ box, expect }) => {
    const clusters = [{ name: "c", cluster: { server: `https://127.0.0.1:${box.port}` } }];
    const config = { "current-context": "c", contexts: [{ name: "c", context: { cluster: "c" } }], clusters };
    box.write("host/etc/kubernetes/scheduler.conf", stringify(config));
    const { code, stderr } = await check(box, scheduler(), `--host-root=${box.path("host")}`).ended;
    expect({ code, stderr }).toEqual({ code: 7, stderr: expect.stringMatching(/scheduler\.conf does not answer/) });
  });

  test("gives the node's last place to one of two at once, and tells the other why not", async ({ box, expect }) => {
    showKubelet(box, ["--max-pods=2"]);
    box.write("host/var/lib/kubelet/pods/a-user/etc-hosts", "");
    const pod = scheduler(["--master=https://127.0.0.1:1"], (container, { spec }) => {
      container.command = container.command.filter((word) => !word.includes("kubeconfig"));
      container.volumeMounts = [];
      spec.volumes = [];
    });
    const checks = [1, 2].map(() => check(box, pod, `--host-root=${box.path("host")}`).ended);
    expect(await Promise.race(checks)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/not rehearsed: no copy was started.*has 2 pods, and the kubelet allows 2/),
    });
    expect(copies(box)).toHaveLength(1);
  });

  test("says that a copy calls the KMS socket, also of a manifest that fails", async ({ box, expect }) => {
    const words = ["--encryption-provider-config=/etc/kubernetes/pki/kms", "--etcd-servers=unix:///etcd.sock", "--x"];
    const pod = kubeadmPod("kube-apiserver", [], (container) => {
      container.command = ["kube-apiserver", ...words];
      for (const kind of ["startupProbe", "livenessProbe", "readinessProbe"]) delete container[kind];
    });
    const checking = check(box, stringify(pod));
    const path = `logs/${COPY_NAMESPACE}_${await copyName(box)}-node1_uid/kube-apiserver/0.log`;
    box.write(path, `${new Date().toISOString()} stderr F Error: unknown flag: --x\n`);
    expect(await checking.ended).toMatchObject({
      code: 7,
      stderr: expect.stringContaining("a copy calls any KMS socket of --encryption-provider-config"),
    });
  });

  test("removes its copy on a signal, and a killed one's, but not a running one's", async ({ box, expect }) => {
    const [killed, interrupted] = [check(box, scheduler()), check(box, scheduler())];
    await until("two copies", () => copies(box).length === 2);
    const ports = copies(box).map((file) => box.read(`manifests/${file}`).match(/--secure-port=(\d+)/)[1]);
    expect(new Set(ports).size).toBe(2);
    await killed.stop();
    expect(copies(box)).toHaveLength(2);
    await until(
      "a check to find its lock free",
      async () => (await check(box, "{}").ended) && copies(box).length === 1,
    );
    expect(await interrupted.stop("SIGINT")).toMatchObject({ code: 130 });
    expect(box.list("manifests")).toEqual([]);
  });
});

describe.concurrent("install --check", () => {
  const install = (box, manifest, ...flags) => box.install(manifest, "--check", ...box.observing, ...flags);

  test("shows the copy the revision's files, and stores nothing of one that fails", async ({ box, expect }) => {
    const folder = box.path("resources/kube-scheduler-pod-REVISION");
    const manifest = scheduler([], (container, pod) => {
      pod.metadata.labels.revision = "REVISION";
      container.volumeMounts.push({ name: "revision", mountPath: "/revision" });
      pod.spec.volumes.push({ name: "revision", hostPath: { path: `${folder}/config` } });
    });
    box.write("files/config/policy", "the new policy");
    const before = box.snapshot();
    const installing = install(box, manifest, `--files=${box.path("files")}`);
    const name = await copyName(box);
    const { path } = box.live(`${name}.yaml`).spec.volumes.findLast(({ hostPath }) => hostPath).hostPath;
    expect(readFileSync(`${path}/policy`, "utf8")).toBe("the new policy");
    log(box, name, "Error: unknown flag: --x");
    expect(await installing).toMatchObject({ code: 7, stdout: expect.stringContaining("unknown flag: --x") });
    expect(box.snapshot()).toEqual(before);
  });

  test("installs a revision in which it finds nothing wrong", async ({ box, expect }) => {
    box.startKubelet();
    expect(await install(box, box.pod({ revision: "REVISION" }))).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/web is valid.*installed revision 1/s),
      stderr: "",
    });
    expect(box.list("manifests")).toEqual(["web-pod.yaml"]);
  });
});
