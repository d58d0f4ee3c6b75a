import { existsSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { EDITS, edited } from "../../bench/edits.ts";
import * as changes from "./support/changes.js";
import { shipped } from "./support/control-plane.js";
import { IMAGE, TOOLBOX } from "./support/images.js";
import { COMPONENTS, initWithKubeadm } from "./support/kubeadm.js";
import { COMMAND, MANIFESTS, NODE, PKI, RESOURCES, RealNode } from "./support/real-node.js";

const fileOf = (name) => `${MANIFESTS}/${name}.yaml`;
const API_SERVER = fileOf("kube-apiserver");

let node;
let drafts = 0;
beforeAll(async () => {
  node = await RealNode.start();
  await initWithKubeadm(node);
  changes.writeConfigFiles(node);
  await node.until("the API", () => node.isApiReady());
  await node.until("both leaders", async () => (await leases()).filter((lease) => /^kube-/.test(lease)).length === 2);
});
afterAll(() => node?.stop());

function draft(text) {
  const path = `/var/lib/drafts/${++drafts}`;
  node.write(path, text);
  return path;
}

async function check(text) {
  const { code, stdout } = await node.command("check", draft(text), "--output=json");
  return { code, ...JSON.parse(stdout) };
}

const copies = () => node.list(MANIFESTS).filter((name) => name.includes("rehearsal"));
const processes = async (name) => (await node.exec(["pgrep", "-f", `^${name} `])).trim().split("\n");

async function leases() {
  const { items } = await node.get("-n", "kube-system", "leases");
  return items.map(({ metadata, spec }) => `${metadata.name} ${spec.holderIdentity} ${spec.leaseTransitions}`);
}

/** All that a second control plane would disturb. */
async function cluster() {
  const tls = ["cacert", "cert", "key"].flatMap((flag, index) => [
    `--${flag}`,
    `/etc/kubernetes/pki/etcd/${["ca.crt", "healthcheck-client.crt", "healthcheck-client.key"][index]}`,
  ]);
  const memberList = ["-d", "{}", "https://127.0.0.1:2379/v3/cluster/member/list"];
  return {
    endpoints: await node.get("endpoints", "kubernetes"),
    leases: await leases(),
    members: JSON.parse(await node.exec(["curl", "-fsS", "--noproxy", "*", ...tls, ...memberList])).members,
    folder: node.list(MANIFESTS).map((name) => [name, node.read(`${MANIFESTS}/${name}`)]),
    processes: await Promise.all(COMPONENTS.map(async (name) => (await processes(name))[0])),
  };
}

describe("check", () => {
  let before;
  beforeAll(async () => {
    before = await cluster();
  });

  test.for(EDITS.filter(({ cause }) => cause))("refuses $title", async (edit) => {
    for (const [path, text] of Object.entries(edit.files ?? {})) node.write(path, text);
    expect(await check(edited(node.read(API_SERVER), edit, 0))).toMatchObject({
      code: 7,
      message: expect.stringMatching(edit.cause),
    });
  });

  test.for(changes.BAD_CHANGES)("refuses $name with $title", async (change) => {
    const { code, message } = await check(changes.changed(node, change));
    expect({ code, message }).toEqual({ code: 7, message: expect.stringMatching(change.cause) });
    expect(message).not.toContain(changes.ENCRYPTION_KEY);
  });

  test.concurrent.for(changes.GOOD_CHANGES)("passes $name with $title", async (change, { expect }) => {
    expect(await check(changes.changed(node, change))).toMatchObject({ code: 0, result: "Passed" });
  });

  test("gives a kube-apiserver that does not run as root a scratch etcd", async () => {
    await node.exec(["sh", "-c", `cp -a ${PKI} /var/lib/nobodys-pki && chown -R 65534 /var/lib/nobodys-pki`]);
    const change = (_, { spec }) => {
      Object.assign(spec.securityContext, { runAsNonRoot: true, runAsUser: 65_534 });
      spec.volumes.find(({ hostPath }) => hostPath.path === PKI).hostPath.path = "/var/lib/nobodys-pki";
    };
    expect(await check(changes.changed(node, { name: "kube-apiserver", change }))).toMatchObject({
      result: "Passed",
      checked: expect.arrayContaining([expect.stringContaining("on a scratch etcd")]),
    });
  });

  test("passes an etcd with Unix sockets", async () => {
    const flags = [
      "--listen-client-urls=https://127.0.0.1:2379,unix://etcd.sock:0",
      "--listen-peer-urls=unixs://peer:0",
    ];
    expect(await check(changes.changed(node, { name: "etcd", flags }))).toMatchObject({ result: "Passed" });
  });

  test("gives each of two at once its own verdict", async () => {
    const texts = ["--event-ttl=2h", "--event-tll=2h"].map((flag) =>
      changes.changed(node, { name: "kube-apiserver", flags: [flag] }),
    );
    expect(await Promise.all(texts.map(check))).toMatchObject([
      { code: 0, result: "Passed" },
      { code: 7, message: expect.stringContaining("unknown flag: --event-tll") },
    ]);
  });

  test("leaves a copy that stops by itself after a kill, and that the next command removes", async () => {
    const file = draft(node.read(fileOf("kube-scheduler")));
    const untilCopy = `until ls ${MANIFESTS}/*-rehearsal-*; do sleep 0.02; done`;
    await node.exec(["sh", "-c", `"$0" check "$1" --check-timeout=5s & ${untilCopy}; kill -KILL $!`, COMMAND, file]);
    await node.until("the copy to run", async () => (await processes("kube-scheduler")).length === 2);
    await node.until("the copy to stop", async () => (await processes("kube-scheduler")).length === 1);
    expect(copies()).toHaveLength(1);
    await check("{}");
    expect(copies()).toEqual([]);
  });

  test("works as Ansible's validate", async () => {
    const task = (line) => ({
      "ansible.builtin.lineinfile": {
        path: "/var/lib/drafts/managed.yaml",
        insertafter: "^    - kube-scheduler$",
        line: `    - ${line}`,
        validate: `${COMMAND} check %s`,
      },
    });
    node.write("/var/lib/drafts/managed.yaml", node.read(fileOf("kube-scheduler")));
    const tasks = ["--profiling=false", "--profilng=false"].map(task);
    const play = draft(JSON.stringify([{ hosts: "localhost", connection: "local", gather_facts: false, tasks }]));
    const home = ["HOME=/var/lib/drafts", "ANSIBLE_REMOTE_TEMP=/var/lib/drafts/ansible", "LC_ALL=C.UTF-8"];
    const failure = await node.exec(["env", ...home, "ansible-playbook", play]).catch((error) => error);
    expect(failure.stdout).toMatch(/failed to validate: rc:7.*unknown flag: --profilng/);
    expect(node.read("/var/lib/drafts/managed.yaml").match(/--profil.*/g)).toEqual(["--profiling=false"]);
  });

  test("has disturbed nothing", async () => {
    expect(await cluster()).toEqual(before);
    for (const log of [`${changes.AUDIT_FOLDER}/audit.log`, "/var/log/audit.log"]) {
      expect(existsSync(node.path(log)), log).toBe(false);
    }
    const { items } = await node.get("-A", "pods");
    expect(items.map(({ metadata }) => metadata.name)).toEqual(COMPONENTS.map((name) => `${name}-${NODE}`));
    expect(node.read("/var/log/kubelet.log")).not.toMatch(/Deleting a mirror pod.*rehearsal/);
  });
});

test("a node at maxPods gets no copy and keeps a user's pod, and one with a place left gets a copy", async () => {
  const featureGates = { PreventStaticPodAPIReferences: false };
  const hasGate = (await node.exec(["kubelet", "--help"])).includes("PreventStaticPodAPIReferences");
  await node.configureKubelet({ maxPods: COMPONENTS.length + 1, ...(hasGate && { featureGates }) });
  const containers = [{ name: "user", image: TOOLBOX }];
  const spec = { nodeName: NODE, hostNetwork: true, automountServiceAccountToken: false, containers };
  await node.until("the default account", () => node.get("serviceaccount", "default").catch(() => false));
  await node.apply({ apiVersion: "v1", kind: "Pod", metadata: { name: "user" }, spec });
  const statusOfUser = async () => (await node.get("pod", "user")).status;
  await node.until("the user's pod", async () => (await statusOfUser()).phase === "Running");

  const change = (container, pod) => {
    for (const field of ["startupProbe", "livenessProbe", "readinessProbe", "ports"]) delete container[field];
    pod.spec.imagePullSecrets = [{ name: "registry" }];
  };
  const scheduler = changes.changed(node, { name: "kube-scheduler", flags: ["--secure-port=0"], change });
  const report = await check(scheduler);
  expect(await statusOfUser()).toMatchObject({ phase: "Running", containerStatuses: [{ restartCount: 0 }] });
  expect(node.read("/var/log/kubelet.log")).not.toMatch(/preempt/i);
  expect(report).toMatchObject({
    result: "NotRehearsed",
    message: expect.stringContaining("the node has 5 pods, and the kubelet allows 5"),
  });

  await node.kubectl("delete", "pod", "user");
  expect(await check(scheduler)).toMatchObject({ result: "Passed" });
  await node.configureKubelet({});
});

describe("apply", () => {
  let original;
  beforeAll(() => {
    original = node.read(API_SERVER);
  });
  const withFlag = (flag) => original.replace("    - kube-apiserver\n", `$&    - ${flag}   # ours\n`);

  function onTerminal(command, env = []) {
    return node.exec(["env", ...env, "script", "-qec", `${COMMAND} ${command}`, "/dev/null"]).then(
      (stdout) => ({ code: 0, stdout }),
      ({ code, stdout }) => ({ code, stdout }),
    );
  }

  async function expectGoodApply(flag) {
    const text = withFlag(flag);
    expect(await onTerminal(`apply ${draft(text)}`)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/passed its rehearsal.*revision \d+ is healthy/s),
    });
    expect(node.read(API_SERVER)).toBe(text);
    expect(await node.exec(["pgrep", "-af", "^kube-apiserver "])).toContain(flag);
  }

  test("refuses a bad change, and so does edit, with the API and the manifest untouched", async () => {
    const before = await cluster();
    const refusal = { code: 7, stdout: expect.stringContaining("unknown flag: --oidc-isuer-url") };
    const bad = draft(withFlag("--oidc-isuer-url=https://example.com"));
    expect(await onTerminal(`apply ${bad}`)).toMatchObject(refusal);
    expect(await onTerminal("edit kube-apiserver", [`EDITOR=cp ${bad}`])).toMatchObject(refusal);
    expect(await cluster()).toEqual(before);
  });

  test("makes a good change live with no guard", () => expectGoodApply("--event-ttl=2h"));

  test("undoes a bad change by itself, where it was not checked", async () => {
    expect(await onTerminal(`apply ${draft(withFlag("--event-tll=3h"))} --check=false`)).toMatchObject({
      code: 3,
      stdout: expect.stringContaining("unknown flag: --event-tll"),
    });
    expect(await node.isApiReady()).toBe(true);
  });

  test("makes a good change live under guard, which adopts no copy", async () => {
    const { stdout } = await node.command("guard", "--print-manifest", `--image=${IMAGE}`, "--min-ready-duration=2s");
    node.write(fileOf("startup-monitor-guard"), stdout);
    await node.until("guard", async () => (await node.status("kube-apiserver")).watcher === "running");
    await expectGoodApply("--profiling=false");
    expect(node.list(RESOURCES).filter((name) => name.includes("rehearsal"))).toEqual([]);
    await node.exec(["rm", fileOf("startup-monitor-guard")]);
  });
});

test("install --check works from the installer's pod", async () => {
  const pod = parse(node.read(fileOf("kube-scheduler")));
  const [container] = pod.spec.containers;
  pod.metadata = { name: "scheduler", namespace: "kube-system", labels: { revision: "REVISION" } };
  container.volumeMounts.push({ name: "revision", mountPath: "/revision" });
  pod.spec.volumes.push({ name: "revision", hostPath: { path: `${RESOURCES}/scheduler-pod-REVISION` } });
  container.command.push("--config=/revision/config.yaml");
  await node.exec(["rm", fileOf("kube-scheduler")]);
  await node.kubectl("-n", "kube-system", "create", "serviceaccount", "startup-monitor");

  async function install(name, config) {
    const words = { TARGET_NAMESPACE: "kube-system", MONITOR_IMAGE: IMAGE, NODE_NAME: NODE };
    const installer = parse(shipped("installer-pod.yaml").replace(/\b[A-Z]+_[A-Z]+\b/g, (word) => words[word] ?? word));
    const metadata = { name, namespace: "kube-system" };
    node.write(`${RESOURCES}/${name}/config.yaml`, node.read(`/etc/kubernetes/config/${config}`));
    installer.metadata = metadata;
    installer.spec.volumes[0].configMap.name = name;
    const [own] = installer.spec.containers;
    own.args = [...own.args.slice(0, 2), "--check", `--files=${RESOURCES}/${name}`];
    await node.apply(
      { apiVersion: "v1", kind: "ConfigMap", metadata, data: { "pod.yaml": JSON.stringify(pod) } },
      installer,
    );
    const { exitCode } = await node.until("the installer to end", async () => {
      const { status } = await node.get("-n", "kube-system", "pod", name);
      return status.containerStatuses?.[0].state.terminated;
    });
    return { exitCode, log: node.podLog(name) };
  }

  expect(await install("bad-installer", "bad-scheduler.yaml")).toEqual({
    exitCode: 7,
    log: expect.stringContaining("NoSuchPlugin"),
  });
  expect([...node.list(MANIFESTS), ...node.list(RESOURCES)].join(" ")).not.toMatch(/ scheduler-pod|rehearsal/);
  expect(await install("good-installer", "scheduler.yaml")).toEqual({
    exitCode: 0,
    log: expect.stringMatching(/passed its rehearsal.*installed revision 1/s),
  });
});

test("probes with a service account's token refuse only a change that is bad", async () => {
  await node.kubectl("create", "serviceaccount", "prober");
  const token = (await node.kubectl("create", "token", "prober")).trim();
  const withToken = (value, flags) =>
    changes.changed(node, {
      name: "kube-apiserver",
      flags,
      change(container) {
        for (const kind of ["startupProbe", "livenessProbe", "readinessProbe"]) {
          container[kind].httpGet.httpHeaders = [{ name: "Authorization", value: `Bearer ${value}` }];
        }
      },
    });
  expect(await node.command("apply", draft(withToken(token)))).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/passed its rehearsal.*not checked: the probes that need the cluster's accounts/s),
  });

  const texts = [node.read(API_SERVER), withToken(`${token}x`), withToken(token, ["--event-tll=2h"])];
  expect(await Promise.all(texts.map(check))).toMatchObject([
    { result: "Passed" },
    { result: "Failed", message: expect.stringContaining("answered 401") },
    { result: "Failed", message: expect.stringContaining("unknown flag") },
  ]);

  await node.exec(["sh", "-c", `openssl pkey -in ${PKI}/ca.key -pubout -out ${PKI}/sa.pub`]);
  expect(await check(node.read(API_SERVER))).toMatchObject({ result: "Failed", reason: "LockedOut" });

  // With a whole new pair, new tokens work. That of the probes is worthless, which no copy can show.
  await node.exec(["cp", `${PKI}/ca.key`, `${PKI}/sa.key`]);
  expect(await check(node.read(API_SERVER))).toMatchObject({
    result: "NotRehearsed",
    message: expect.stringContaining("files may have changed"),
  });
});
