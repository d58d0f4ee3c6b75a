import { afterAll, beforeAll, expect, test } from "vitest";
import { untilChecksPass } from "../node/support/cluster-checks.js";
import { fileOf, GuardedNode } from "../node/support/guarded-node.js";
import { COMPONENTS, prepareForUpgrades, storeKubeadmConfig } from "../node/support/kubeadm.js";
import { PKI } from "../node/support/real-node.js";
import { HOME, RECIPES, runRecipe, runStep, stepsOf } from "../node/support/recipes.js";

const API = "kube-apiserver";
const AUDIT_LOG = "/var/log/kubernetes/audit.log";
const guarded = new GuardedNode();
const tried = [];
let node;

beforeAll(async () => {
  node = await guarded.start(undefined, prepareForUpgrades);
  await storeKubeadmConfig(node);
});
afterAll(() => guarded.real?.stop());

const manifests = () => COMPONENTS.map((name) => node.read(fileOf(name)));
const tls = ["cacert=ca.crt", "cert=server.crt", "key=server.key"].map(
  (each) => `--${each.replace("=", `=${PKI}/etcd/`)}`,
);
const etcdctl = (...args) => node.exec(["env", "ETCDCTL_API=3", "etcdctl", ...tls, ...args]);
const stored = () => etcdctl("get", "/registry/secrets/default/one");
const secret = async () => atob((await node.get("secret", "one")).data.word);

function recipe(heading, run) {
  tried.push(heading);
  test(heading, { timeout: 600_000 }, () => run(() => runRecipe(node, heading), heading));
}

async function isAudited(name) {
  await node.kubectl("create", "configmap", name);
  await node.until("the request in the audit log", () => node.read(AUDIT_LOG).includes(`"name":"${name}"`));
  return true;
}

recipe("Audit logging", async (run) => {
  expect(await run()).toContain("will not survive a kubeadm upgrade");
  const earlier = node.read(AUDIT_LOG).length;
  expect(await isAudited("first")).toBe(true);
  const renewal = async () => (await node.get("-n", "kube-node-lease", "lease", "node1")).spec.renewTime;
  const before = await renewal();
  await node.until("a lease to be renewed", async () => (await renewal()) !== before);
  expect(node.read(AUDIT_LOG).slice(earlier)).not.toContain('"resource":"leases"');
});

test("an upgrade without patches drops what drift foresaw, and a finding says so until it is back", async () => {
  const [audited, foreseen] = [node.read(fileOf(API)), await guarded.json("drift", API)];
  expect(foreseen.targets[0].dropped).toEqual(expect.arrayContaining(["--audit-log-path", "volume audit-log"]));
  await runStep(node, { commands: "kubeadm upgrade node --etcd-upgrade=false\nstartup-monitor wait" });
  expect((await guarded.json("drift", API)).targets).toEqual([{ name: API, dropped: [], reset: [], added: [] }]);

  const message = await guarded.finding("SettingsDropped");
  const named = message.match(/dropped or reset (.*);/)[1].split(", ");
  expect(named.toSorted()).toEqual(foreseen.targets[0].dropped.toSorted());
  expect(await node.command("doctor")).toMatchObject({ code: 8, stdout: expect.stringContaining("--audit-log-path") });
  expect(await guarded.withDraft("apply", audited)).toMatchObject({ code: 0 });
  expect(await guarded.findings("SettingsDropped")).toEqual([]);
});

recipe("Turning on encryption", async (run) => {
  await node.kubectl("create", "secret", "generic", "one", "--from-literal=word=hush");
  expect(await stored()).toContain("hush");
  expect(await run()).toContain("cannot be undone");
  expect([await stored(), await secret()]).toEqual([expect.stringContaining("k8s:enc:secretbox:v1:key1"), "hush"]);
});

recipe("Rotating the encryption key", async (run) => {
  const output = await run();
  expect(output.match(/cannot be put back/g)).toHaveLength(2);
  expect(output).not.toContain("key1");
  expect([await stored(), await secret()]).toEqual([expect.stringContaining("k8s:enc:secretbox:v1:key2"), "hush"]);
  const config = node.read("/etc/kubernetes/encryption/config.yaml");
  expect(config).not.toContain("key1");
  const search = node.exec(["grep", "-rlF", "-e", config.match(/secret: "(.*)"/)[1], "/etc/kubernetes"]);
  expect(await search).toBe("/etc/kubernetes/encryption/config.yaml\n");
});

recipe("Renewing certificates", async (run) => {
  await untilChecksPass(node);
  const before = manifests();
  const restarted = [...(await run()).matchAll(/restarting (\S+)/g)].map(([, name]) => name);
  expect([restarted.slice(0, 2), manifests()]).toEqual([["etcd", API], before]);
  expect(await guarded.json("restart", "--stale")).toMatchObject({ code: 0, targets: [] });
  const { checks } = await guarded.json("doctor");
  expect(checks.filter(({ check }) => check === "files")).toMatchObject([{ status: "ok" }]);
});

recipe("Restoring etcd", async (run) => {
  await etcdctl("snapshot", "save", `${HOME}/snapshot.db`);
  await node.kubectl("delete", "secret", "one");
  const before = manifests();
  await run();
  expect([await secret(), manifests()]).toEqual(["hush", before]);
  await untilChecksPass(node);
});

recipe("Upgrading", async (_run, heading) => {
  const [writing, upgrading] = stepsOf(heading);
  await runStep(node, writing);
  // As a later kubeadm does, this moves the other flags along.
  await storeKubeadmConfig(node, [{ name: "anonymous-auth", value: "true" }]);
  await runStep(node, upgrading);
  expect(node.read(fileOf(API))).toContain("--anonymous-auth=true");
  expect([await secret(), await isAudited("upgraded")]).toEqual(["hush", true]);
  for (const name of COMPONENTS) expect(await guarded.findings("SettingsDropped", name)).toEqual([]);
});

test("every recipe of the page is run", () => expect(tried).toEqual(RECIPES));
