import { describe, expect, test } from "vitest";
import { flagsOf } from "../../src/manifest/command-line.ts";
import { validate } from "../../src/manifest/validate.ts";
import { unreadFiles } from "../../src/rehearsal/check-files.ts";
import { isolationDoubt } from "../../src/rehearsal/isolation.ts";
import { MIB, memoryLimit, spareMemory } from "../../src/rehearsal/memory.ts";
import { planCopy } from "../../src/rehearsal/plan.ts";
import { findingOf } from "../../src/rehearsal/verdict.ts";
import { kubeadmComponent, mounting } from "../support/kubeadm.js";

const COMPONENTS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];

function plan(component, circumstances) {
  return planCopy(component, {
    name: "copy",
    lifetimeMs: 130_000,
    freePorts: Array.from({ length: 12 }, (_, index) => 20_001 + index),
    spareMemory: 4096 * MIB,
    exists: () => true,
    etcd: kubeadmComponent("etcd"),
    ...circumstances,
  });
}

const copyOf = (...args) => plan(kubeadmComponent(...args)).pod.spec.containers.at(-1);
const limited = (memory) => (container) => Object.assign(container.resources, { limits: { memory } });

describe.each(COMPONENTS)("the copy of %s", (name) => {
  const { pod } = plan(kubeadmComponent(name));

  test("is a valid pod that nothing selects, and that stops by itself", () => {
    expect(validate(pod, "v1.34.3")).toBeUndefined();
    expect(pod.metadata).toEqual({ name: "copy", namespace: "startup-monitor-rehearsal" });
    expect(pod.spec).toMatchObject({ restartPolicy: "Never", activeDeadlineSeconds: 130 });
    expect(JSON.stringify(pod)).not.toMatch(/Probe|priority|"ports"|OrCreate/);
  });

  test("names no real port, and can write only to memory", () => {
    expect(JSON.stringify(pod)).not.toMatch(/\b(2379|2380|2381|6443|10257|10259)\b/);
    for (const { volumeMounts, resources } of pod.spec.containers) {
      const writable = volumeMounts.filter(({ readOnly }) => !readOnly).map((mount) => mount.name);
      const volumes = pod.spec.volumes.filter((volume) => writable.includes(volume.name));
      expect(volumes).toEqual([{ name: expect.any(String), emptyDir: { medium: "Memory" } }]);
      expect(resources).toEqual({ requests: { cpu: "0", memory: "0" }, limits: { memory: expect.any(String) } });
    }
  });
});

describe("isolation", () => {
  test.each([
    [["--etcd-servers=https://10.0.0.1:2379"]],
    [["--etcd-servers", "https://10.0.0.1:2379"]],
    [["--etcd_servers=https://10.0.0.1:2379"]],
    [["--etcd-servers-overrides=/events#https://10.0.0.1:2379;https://10.0.0.2:2379,/pods#https://10.0.0.3:2379"]],
  ])("leaves kube-apiserver no way to the etcd in %j", (words) => {
    for (const where of ["command", "args"]) {
      const copy = copyOf("kube-apiserver", [], (container) => {
        container[where] = [...(container[where] ?? []), ...words];
      });
      expect(JSON.stringify(copy)).not.toContain("10.0.0.");
      expect(flagsOf(copy).get("etcd-servers")).toMatch(/^https:\/\/127\.0\.0\.1:200\d\d$/);
    }
  });

  test.each([["--kubeconfig"], ["--"]])("puts its flags where a last %s cannot swallow them", (word) => {
    const { command } = copyOf("kube-scheduler", ["--master=https://10.0.0.1", word]);
    expect(command.filter((each) => each.includes("master"))).toEqual(["--master=https://127.0.0.1:1"]);
    expect(command.at(-1)).toBe(word);
    expect(command.join(" ")).not.toMatch(/auth\w+-kubeconfig/);
  });

  test("makes etcd a new cluster of one, whatever its flags and variables say", () => {
    const words = [
      "-initial-cluster",
      "a=https://10.0.0.1:2380",
      "--discovery-srv=example.com",
      "--wal-dir=/var/lib/etcd/w",
    ];
    const copy = copyOf("etcd", words, (container) => {
      container.env = [
        { name: "ETCD_INITIAL_CLUSTER_STATE", value: "existing" },
        { name: "ETCD_DISCOVERY", value: "https://10.0.0.1/token" },
        { name: "ETCD_QUOTA_BACKEND_BYTES", value: "1" },
      ];
    });
    expect(JSON.stringify(copy.command)).not.toMatch(/10\.0\.0|192\.0\.2|discovery|var\/lib/);
    expect(copy.env).toEqual([{ name: "ETCD_QUOTA_BACKEND_BYTES", value: "1" }]);
    expect(flagsOf(copy).get("initial-cluster")).toBe(`rehearsal=${flagsOf(copy).get("listen-peer-urls")}`);
  });

  test("keeps the scratch etcd as closed as the real one", () => {
    const [etcd, apiServer] = plan(kubeadmComponent("kube-apiserver")).pod.spec.containers.map(flagsOf);
    expect(etcd.get("client-cert-auth")).toBe("true");
    expect(etcd.get("listen-client-urls")).toBe(apiServer.get("etcd-servers"));
  });

  test("runs each container as its own pod's user", () => {
    const nobody = { runAsNonRoot: true, runAsUser: 65_534, runAsGroup: 65_534 };
    const change = (_, { spec }) => Object.assign(spec, { securityContext: { ...nobody, fsGroup: 5 } });
    const { spec } = plan(kubeadmComponent("kube-apiserver", [], change)).pod;
    expect(spec.securityContext).toEqual({ fsGroup: 5 });
    expect(spec.containers.map(({ securityContext }) => securityContext)).toEqual([{}, nobody]);
  });

  test.each([
    ["unix:///run/etcd.sock", /^http:..127.0.0.1:200\d\d$/],
    ["unixs://localhost:2379", /^https:..127.0.0.1:200\d\d$/],
    ["unix://etcd.sock:0,https://127.0.0.1:2379", /^https:..127.0.0.1:200\d\d$/],
  ])("keeps etcd off the socket in %s", (urls, expected) => {
    const copy = copyOf("etcd", [`--listen-client-urls=${urls}`, `--advertise-client-urls=${urls}`]);
    expect(flagsOf(copy).get("listen-client-urls")).toMatch(expected);
    expect(copy.command.join(" ")).not.toContain("unix");
  });

  test("says which of the manifest's servers a copy still calls, and which files it never opens", () => {
    const words = ["encryption-provider-config", "authorization-webhook-config-file", "audit-webhook-config-file"];
    const component = kubeadmComponent(
      "kube-apiserver",
      words.map((flag) => `--${flag}=/etc/kubernetes/pki/${flag}`),
    );
    expect(component.copy.calls).toEqual([
      "any KMS socket of --encryption-provider-config",
      "the webhook of --authorization-webhook-config-file",
    ]);
    expect(unreadFiles(component)).toEqual(["/etc/kubernetes/pki/audit-webhook-config-file"]);
  });

  test("sends no audit event to the node or a webhook, and leaves a read-only log to fail", () => {
    const words = ["--audit-log-path=/var/log/a/log", "--audit-webhook-config-file=/etc/kubernetes/pki/hook"];
    const flags = (readOnly) => flagsOf(copyOf("kube-apiserver", words, mounting("/var/log/a", "Directory", readOnly)));
    expect(flags(false).get("audit-log-path")).toBe("/startup-monitor-rehearsal/audit-log-path");
    expect(flags(false).has("audit-webhook-config-file")).toBe(false);
    expect(flags(true).get("audit-log-path")).toBe("/var/log/a/log");
  });

  test.each([
    ["DirectoryOrCreate", false, { emptyDir: { medium: "Memory" } }],
    [undefined, false, { emptyDir: { medium: "Memory" } }],
    ["FileOrCreate", false, { hostPath: { path: "/dev/null" } }],
    ["DirectoryOrCreate", undefined, { hostPath: { path: "/new", type: "Directory" } }],
  ])("has the kubelet make no %s where exists() is %s", (type, exists, expected) => {
    const component = kubeadmComponent("kube-scheduler", [], mounting("/new", type, true));
    const { pod } = plan(component, { exists: (path) => path !== "/new" || exists });
    expect(pod.spec.volumes[1]).toEqual({ name: expect.any(String), ...expected });
  });

  test.each([
    [["/go-runner", "--log-file=/var/log/api.log", "--also-stdout"]],
    [["/usr/bin/kube-log-runner", "-log-file", "/var/log/api.log", "--"]],
  ])("runs the program without %j", (words) => {
    const commandOf = (change) => plan(kubeadmComponent("kube-scheduler", [], change)).pod.spec.containers[0].command;
    expect(commandOf((c) => Object.assign(c, { command: words, args: c.command }))).toEqual(commandOf());
  });

  const sidecar = (readOnly) => (_, pod) =>
    pod.spec.containers.push({ name: "kms", volumeMounts: [{ name: "k8s-certs", mountPath: "/p", readOnly }] });
  test.each([
    ["kube-apiserver", /wrapper/, (c) => Object.assign(c, { command: ["sh", "-c", c.command.join(" ")] })],
    ["kube-apiserver", /wrapper/, (c) => c.command.unshift("/usr/bin/nice")],
    ["kube-apiserver", /wrapper/, (c) => c.command.unshift("/go-runner", "/start.sh")],
    ["kube-apiserver", /wrapper/, (c) => c.command.splice(0, 1, "/opt/kube-apiserver.sh")],
    ["kube-apiserver", /entrypoint/, (c) => Object.assign(c, { command: undefined, args: c.command })],
    ["kube-apiserver", /variables/, (c) => c.command.push("$(EXTRA)")],
    ["kube-apiserver", /variables/, (c) => c.command.push("--etcd-$(WHAT)=x")],
    ["kube-apiserver", /host's network/, (_, pod) => delete pod.spec.hostNetwork],
    ["kube-apiserver", /container kms/, sidecar(false)],
    ["etcd", /--config-file/, (c) => c.command.push("--config-file", "/etc/etcd.yaml")],
    ["etcd", /--config-file/, (c) => Object.assign(c, { env: [{ name: "ETCD_CONFIG_FILE", value: "/e" }] })],
    ["etcd", /--proxy/, (c) => c.command.push("--proxy=on")],
  ])("is in doubt for %s: %s", (name, why, change) => {
    expect(isolationDoubt(kubeadmComponent(name, [], change))).toMatch(why);
  });

  test("is certain for kubeadm's pods, a variable in a value, and a sidecar that only reads", () => {
    const components = [
      ...COMPONENTS.map((name) => kubeadmComponent(name)),
      kubeadmComponent("kube-apiserver", ["--advertise-address=$(HOST_IP)"], sidecar(true)),
    ];
    expect(components.map(isolationDoubt)).toEqual(components.map(() => undefined));
  });
});

describe("the form", () => {
  const apiServer = kubeadmComponent("kube-apiserver");
  const external = kubeadmComponent("kube-apiserver", [], (container) => {
    container.command = container.command.map((word) => word.replace("127.0.0.1:2379", "10.0.0.1:2379"));
  });

  test.each([
    [/does not name this node's etcd/, external, {}],
    [/not a static pod/, apiServer, { etcd: "not a static pod" }],
    [/cannot be copied/, apiServer, { etcd: kubeadmComponent("etcd", ["--config-file=/e"]) }],
    [/only Unix sockets/, apiServer, { etcd: kubeadmComponent("etcd", ["--listen-peer-urls=unix://peer:0"]) }],
    [/too little free memory/, apiServer, { spareMemory: 500 * MIB }],
  ])("is the lighter one where %s", (why, component, circumstances) => {
    const { form, pod } = plan(component, circumstances);
    expect(form).toMatchObject({ kind: "light", why: expect.stringMatching(why) });
    expect(pod.spec.containers.map((each) => flagsOf(each).get("etcd-servers"))).toEqual([
      `https://127.0.0.1:${form.etcdPort}`,
    ]);
  });

  test("is none where even that would not fit", () => {
    expect(() => plan(apiServer, { spareMemory: 100 * MIB })).toThrow("notRehearsed");
  });

  test("counts what other copies may yet take", () => {
    expect(spareMemory(2048 * MIB, [plan(apiServer).pod])).toBe((2048 - 128 - 640 - 320) * MIB);
  });

  test.each([
    ["20Mi", 20 * MIB],
    ["0.5Gi", 512 * MIB],
    ["300M", 3e8],
    ["1e8", 1e8],
    [5e7, 5e7],
    ["4Gi", 640 * MIB],
    ["0", 640 * MIB],
  ])("holds a limit of %s to %d bytes", (quantity, bytes) => {
    expect(memoryLimit(kubeadmComponent("kube-apiserver", [], limited(quantity)), 640 * MIB).bytes).toBe(bytes);
  });
});

describe("the verdict", () => {
  const healthy = { kind: "healthy" };
  const answered = (status) => ({
    kind: "unhealthy",
    contact: "answered",
    status,
    cause: { reason: "R", message: "m" },
  });
  const silent = (contact) => ({ kind: "unhealthy", contact, cause: { reason: "NetworkError", message: "m" } });
  const running = { status: { kind: "running" } };
  const exited = (code, reason, line, kind = "fatal") => ({
    status: { kind: "exited", code, reason },
    lastError: line && { kind, line },
  });
  const judge = (name, run, health, probes = health, change) =>
    findingOf(plan(kubeadmComponent(name, [], change)), { runs: { [name]: run }, health, probes })?.outcome.kind;

  test.each([
    ["passed", running, healthy, healthy],
    ["passed", running, answered(401), healthy],
    ["failed", running, answered(401), answered(401)],
    ["failed", running, healthy, answered(403)],
    [undefined, running, answered(500), answered(401)],
    [undefined, running, answered(403), answered(403)],
    [undefined, running, answered(500), answered(500)],
    [undefined, running, silent("hung"), healthy],
    [undefined, running, healthy, silent("hung")],
    [undefined, { ...running, lastError: { kind: "fatal", line: "failed" } }, silent("refused")],
    [undefined, { lastError: { kind: "fatal", line: "failed" } }, silent("hung")],
    ["failed", { lastError: { kind: "fatal", line: "failed" } }, silent("refused")],
    ["failed", exited(0, "Completed"), silent("refused")],
    ["failed", exited(1, "Error", "open /etc/kubernetes/pki/log: read-only file system"), silent("refused")],
    ["notRehearsed", exited(137, "OOMKilled"), silent("refused")],
    ["couldNotRun", exited(1, "Error", "listen 127.0.0.1:20001: address already in use"), silent("refused")],
    ["couldNotRun", exited(1, "Error", "error creating storage: context deadline exceeded"), silent("refused")],
  ])("on kube-apiserver is %s for %j, %j and %j", (expected, run, health, probes) => {
    expect(judge("kube-apiserver", run, health, probes)).toBe(expected);
  });

  test("blames the manifest only for its own memory limit and its own read-only mounts", () => {
    const closed = silent("refused");
    expect(judge("etcd", exited(137, "OOMKilled"), closed, closed, limited("20Mi"))).toBe("failed");
    const write = exited(1, "Error", "open /var/lib/etcd/x: read-only file system");
    expect(judge("etcd", write, closed)).toBe("notRehearsed");
  });

  test("does not expect a scheduler with no API to be ready", () => {
    expect(judge("kube-scheduler", running, healthy, answered(500))).toBe("passed");
    expect(judge("kube-scheduler", running, healthy, answered(404))).toBe("failed");
  });
});
