import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { hostPod } from "./support/control-plane.js";
import { IMAGE } from "./support/images.js";
import { COMPONENTS, initWithKubeadm } from "./support/kubeadm.js";
import { MANIFESTS, RESOURCES, RealNode } from "./support/real-node.js";

const PREFIX = "startup-monitor.static-pods.openshift.io/";
const fileOf = (name) => `${MANIFESTS}/${name}.yaml`;

let node;
beforeAll(async () => {
  node = await RealNode.start();
  await initWithKubeadm(node);
  const { stdout } = await node.command("guard", "--print-manifest", `--image=${IMAGE}`, "--min-ready-duration=5s");
  node.write(fileOf("startup-monitor-guard"), stdout);
});
afterAll(() => node?.stop());

const wait = (name) => node.command("wait", `--target-name=${name}`);

function addFlag(name, flag) {
  const text = node.read(fileOf(name)).replace(`    - ${name}\n`, `$&    # ours\n    - ${flag}\n`);
  node.write(fileOf(name), text);
  return text;
}

function expectRestored(name, reason, flag) {
  const text = node.read(fileOf(name));
  const { metadata, spec } = parse(text);
  expect(metadata.annotations[`${PREFIX}fallback-reason`]).toBe(reason);
  expect(metadata.uid).toBeUndefined();
  expect(spec.containers[0].command).not.toContain(flag);
}

test("guard adopts all four components, and leaves their files alone", async () => {
  const before = COMPONENTS.map((name) => node.read(fileOf(name)));
  for (const name of COMPONENTS) {
    await node.until(`${name} to be good`, async () => (await node.status(name)).lastKnownGood === 1);
  }
  expect(COMPONENTS.map((name) => node.read(fileOf(name)))).toEqual(before);
});

test("an unknown flag in the scheduler and in the controller manager is undone and named", async () => {
  const names = ["kube-scheduler", "kube-controller-manager"];
  for (const name of names) addFlag(name, "--leader-elekt=true");
  for (const name of names) {
    expect(await wait(name)).toMatchObject({
      code: 3,
      stdout: expect.stringContaining("unknown flag: --leader-elekt"),
    });
    expectRestored(name, "CrashLooping", "--leader-elekt=true");
  }
});

test("of a bad edit of etcd and a good one of kube-apiserver, only etcd's is undone", async () => {
  addFlag("etcd", "--snapshot-cont=5");
  const good = addFlag("kube-apiserver", "--event-ttl=2h");
  expect(await wait("etcd")).toMatchObject({
    code: 3,
    stdout: expect.stringContaining("flag provided but not defined: -snapshot-cont"),
  });
  expect(await wait("kube-apiserver")).toMatchObject({ code: 0 });
  expect(node.read(fileOf("kube-apiserver"))).toBe(good);
  expect(await node.status("kube-apiserver")).toMatchObject({ phase: "Healthy", revision: 2, lastKnownGood: 2 });
});

test("an unknown flag is undone, with comments kept and the edit stored", async () => {
  const bad = addFlag("kube-apiserver", "--oidc-isuer-url=https://example.com");
  expect(await wait("kube-apiserver")).toMatchObject({
    code: 3,
    stdout: expect.stringContaining("unknown flag: --oidc-isuer-url"),
  });
  expect(await node.isApiReady()).toBe(true);
  expectRestored("kube-apiserver", "CrashLooping", "--oidc-isuer-url=https://example.com");
  expect(node.read(fileOf("kube-apiserver"))).toContain("    # ours\n    - --event-ttl=2h\n");
  expect(readFileSync(node.path(`${RESOURCES}/kube-apiserver-pod-3/kube-apiserver-pod.yaml`), "utf8")).toBe(bad);
});

test("a flag whose file is not mounted is undone", async () => {
  node.write("/etc/kubernetes/audit.yaml", "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{ level: None }]\n");
  addFlag("kube-apiserver", "--audit-policy-file=/etc/kubernetes/audit.yaml");
  expect(await wait("kube-apiserver")).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/audit\.yaml.*no such file/),
  });
  expect(await node.isApiReady()).toBe(true);
});

test("a tab in the YAML is undone byte for byte", async () => {
  const before = node.read(fileOf("kube-apiserver"));
  node.write(fileOf("kube-apiserver"), before.replace("    - --event-ttl", "\t- --event-ttl"));
  expect(await wait("kube-apiserver")).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/line \d+: Tabs.*InvalidManifest/s),
  });
  expect(node.read(fileOf("kube-apiserver"))).toBe(before);
});

test("an edit is not accepted on the answers of one that came and went while guard was frozen", async () => {
  const readinessProbe = { httpGet: { host: "127.0.0.1", port: 8081, path: "/hostname" } };
  const edit = (script) => {
    const container = { command: ["sh", "-c", script], readinessProbe };
    node.write(
      fileOf("web"),
      stringify(hostPod({ name: "web" }, container, {}, { terminationGracePeriodSeconds: 12 })),
    );
  };
  // As process 1 it ignores SIGTERM, and so answers for all of its grace period.
  const serving = (words) => `echo ${words}; exec httpd -f -p 127.0.0.1:8081 -h /etc`;
  const broken = "echo Error: unknown flag: --x; exit 1";
  const guard = (await node.exec(["pgrep", "-f", "/opt/startup-monitor.* guard"])).trim();
  const signalGuard = (signal) => node.exec(["sh", "-c", `kill -${signal} ${Number(guard)}`]);

  edit(serving("first"));
  expect(await wait("web")).toMatchObject({ code: 0 });
  edit(broken);
  await node.until("its trial", async () => (await node.status("web")).revision === 2);
  await signalGuard("STOP");
  edit(serving("unseen"));
  await node.until("the pod in between", () => node.podLog("_web-node1_").includes("unseen"));
  edit(broken);
  await signalGuard("CONT");
  expect(await wait("web")).toMatchObject({ code: 3, stdout: expect.stringContaining("unknown flag: --x") });
});

test("a backup left in the folder is named", async () => {
  await node.exec(["cp", fileOf("kube-apiserver"), `${fileOf("kube-apiserver")}.bak`]);
  await node.until("the warning", () => node.podLog("guard").includes("kube-apiserver.yaml.bak defines the same pod"));
  expect((await node.status("kube-apiserver")).shadowedBy).toBe("kube-apiserver.yaml.bak");
});
