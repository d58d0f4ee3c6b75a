// The tests share a node, and each leaves it healthy. After a failure the next test gets a new one.
import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, afterEach, beforeEach, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { OutageMeter } from "../../bench/outage-meter.ts";
import { until } from "../../demo/until.ts";
import { IMAGE } from "../node/support/images.js";
import { addSecondEtcd, initWithKubeadm } from "../node/support/kubeadm.js";
import { MANIFESTS, PKI, RealNode } from "../node/support/real-node.js";

const API = "kube-apiserver";
const GUARD = "startup-monitor-guard";
const ENCRYPTION = `--encryption-provider-config=${PKI}/encryption.yaml`;
const NO_ETCD = "--etcd-servers=https://127.0.0.1:2397";
const SECOND_ETCD = "--etcd-servers=https://127.0.0.1:2479";
const TYPO = "--oidc-isuer-url=https://example.com";
const PANIC = /^panic:|Observed a panic/m;

let node;
/** kube-apiserver's manifest as kubeadm wrote it, and as it was last accepted. */
let original;
let accepted;
/** The flags of the guard that runs, if one does. */
let guardFlags;

const fileOf = (name) => `${MANIFESTS}/${name}.yaml`;
const live = (name = API) => node.read(fileOf(name));
const wait = (name = API) => node.command("wait", `--target-name=${name}`, "--timeout=150s");
const kubeletLog = () => node.read("/var/log/kubelet.log");
const apiProcess = () => node.exec(["pgrep", "-ax", API]).catch(() => "");
const apiPods = () => node.list("/var/log/pods").filter((folder) => folder.includes(`_${API}-`));

/** Sets flags. The short grace saves half a minute each time that the pod is replaced. */
function edited(text, flags, graceSeconds = 3) {
  const pod = parse(text);
  const [container] = pod.spec.containers;
  const nameOf = (flag) => flag.split("=")[0];
  container.command = [...container.command.filter((old) => !flags.map(nameOf).includes(nameOf(old))), ...flags];
  pod.spec.terminationGracePeriodSeconds = graceSeconds;
  return stringify(pod);
}

function save(text, name = API) {
  node.write(fileOf(name), text);
  return text;
}

async function accept(text) {
  save(text);
  expect(await wait()).toMatchObject({ code: 0 });
  accepted = text;
}

async function stopGuard() {
  rmSync(node.path(fileOf(GUARD)));
  await node.until("guard to stop", async () => (await node.status(API)).watcher === "none");
  guardFlags = undefined;
}

async function useGuard(...flags) {
  if (guardFlags?.join() === flags.join()) return;
  if (guardFlags) await stopGuard();
  const printed = await node.command(
    "guard",
    "--print-manifest",
    `--image=${IMAGE}`,
    "--min-ready-duration=3s",
    ...flags,
  );
  save(printed.stdout, GUARD);
  await node.until("guard to run", async () => (await node.status(API)).watcher === "running");
  guardFlags = flags;
}

async function startNode() {
  node = await RealNode.start();
  await initWithKubeadm(node);
  for (const name of ["kube-scheduler", "kube-controller-manager"]) rmSync(node.path(fileOf(name)));
  addSecondEtcd(node);
  const keys = [{ name: "one", secret: randomBytes(32).toString("base64") }];
  const resources = [{ resources: ["secrets"], providers: [{ aescbc: { keys } }, { identity: {} }] }];
  const config = { apiVersion: "apiserver.config.k8s.io/v1", kind: "EncryptionConfiguration", resources };
  node.write(`${PKI}/encryption.yaml`, stringify(config));
  [original, accepted, guardFlags] = [live(), live(), undefined];
  await useGuard();
  for (const name of ["events", API]) {
    await node.until(`${name} to be good`, async () => (await node.status(name)).lastKnownGood === 1);
  }
}

/** `stored` is what etcd must then hold, in the data folder `etcd`. */
async function storeSecret(name, etcd, stored) {
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name }, stringData: { word: "irreplaceable" } };
  await node.until("a Secret to be written", () => node.apply(secret), 60_000);
  await node.exec(["grep", "-rq", stored, `/var/lib/${etcd}/member`]);
}

const storeEncrypted = (name) => storeSecret(name, "etcd", "k8s:enc:aescbc:v1:one");

async function expectSecret(name) {
  const { data } = await node.until("the Secret", () => node.get("secret", name), 30_000);
  expect(atob(data.word)).toBe("irreplaceable");
}

async function askSecondEtcd(path, body) {
  const tls = ["--cert", `${PKI}/apiserver-etcd-client.crt`, "--key", `${PKI}/apiserver-etcd-client.key`];
  const curl = ["curl", "-s", "--noproxy", "*", "--max-time", "2", "--cacert", `${PKI}/etcd/ca.crt`, ...tls];
  return node.exec([...curl, "-d", JSON.stringify(body), `https://127.0.0.1:2479/v3/${path}`]);
}

beforeEach(async () => {
  if (!node) await startNode();
  // Until it has heard from the API, the kubelet replaces no pod.
  const sinceStart = () => kubeletLog().split("Starting kubelet main sync loop").at(-1);
  await node.until("the kubelet to reach the API", () => /SyncLoop \w+" source="api"/.test(sinceStart()));
});

afterEach(async ({ task }) => {
  if (task.result?.state !== "fail" || !node) return;
  const broken = node;
  node = undefined;
  try {
    console.log(broken.podLog(GUARD).slice(-8000));
  } finally {
    await broken.stop();
  }
});

afterAll(() => node?.stop());

test("a fix that is saved 8 s after a restart of the kubelet ends up live", async () => {
  await useGuard();
  const fix = edited(accepted, ["--event-ttl=2h"]);
  const { outage, timeline } = await new OutageMeter(node, fileOf(API)).measure(async () => {
    // With kubeadm's own grace, on which the outage depends.
    save(edited(accepted, [NO_ETCD], 30));
    // Any later, and guard undoes the edit before its pod has started.
    await node.until("the good revision to stop", async () => !(await apiProcess()));
    await node.restartKubelet();
    await node.until("the wrong revision to run", async () => (await apiProcess()).includes(NO_ETCD), 20_000);
    await sleep(8000);
    save(fix);
    const isHealthy = ({ phase, pending }) => phase === "Healthy" && !pending;
    await node.until("the fix to be accepted", async () => live() === fix && isHealthy(await node.status(API)));
    return { verdict: "Healthy" };
  });
  console.log(`outage: ${outage} s`, timeline);
  expect(live()).toBe(fix);
  expect(await apiProcess()).toContain("--event-ttl=2h");
  expect(kubeletLog()).not.toMatch(PANIC);
  accepted = fix;
});

test("the failed manifest, saved again in the revive stage, does not panic the kubelet", async () => {
  await useGuard();
  const failed = save(edited(accepted, [TYPO]));
  await node.until("the good revision to stop", async () => !(await apiProcess()));
  await node.restartKubelet();
  await until("the revive stage", () => /\/rescue"?: ?"?revive/.test(live()), { timeoutMs: 150_000 });
  // The hardest moment: the good container goes on running, and answers for the failed manifest.
  await until("the revived container", apiProcess);
  save(failed);

  await node.until("the API", () => node.isApiReady());
  expect(kubeletLog()).not.toMatch(PANIC);
  expect(await wait()).toMatchObject({ code: 3 });
  expect(live()).not.toContain(TYPO);
  expect(await node.isApiReady()).toBe(true);
  expect(kubeletLog()).not.toMatch(PANIC);
});

test("an etcd address that never answered is undone", async () => {
  await useGuard();
  save(edited(accepted, [NO_ETCD]));
  expect(await wait()).toMatchObject({ code: 3, stdout: expect.stringContaining("127.0.0.1:2397") });
  expect(live()).not.toContain(NO_ETCD);
  expect(await node.isApiReady()).toBe(true);
});

test("a quota below the size of a one-member etcd is undone, naming NOSPACE", async () => {
  await useGuard("--fallback-timeout-duration=40s");
  const quota = "--quota-backend-bytes=4096";
  save(edited(live("events"), [quota]), "events");
  // Only a write raises the alarm, and it must come before the revision is accepted.
  const put = () => askSecondEtcd("kv/put", { key: btoa("key"), value: btoa("value") });
  await until("a refused write", async () => (await put()).includes("database space exceeded"), { everyMs: 200 });
  await node.until("the fallback", () => !live("events").includes(quota), 70_000);
  const message = async () => (await node.status("events")).message;
  await expect.poll(message, { timeout: 20_000, interval: 1000 }).toContain("NOSPACE");

  // The alarm outlasts the quota.
  await node.until("the alarm to be cleared", async () => {
    if ((await node.exec(["pgrep", "-ax", "etcd"])).includes(quota)) return false;
    const { alarms = [] } = JSON.parse(await askSecondEtcd("maintenance/alarm", { action: "GET" }));
    for (const alarm of alarms) await askSecondEtcd("maintenance/alarm", { ...alarm, action: "DEACTIVATE" });
    return (await put()).includes("revision");
  });
  await node.until("the fallback to answer", async () => (await node.status("events")).phase === "FellBack", 60_000);
});

test("a typo stays when encryption was turned on before it, with guard stopped", async () => {
  await stopGuard();
  const encrypting = save(edited(accepted, [ENCRYPTION]));
  await node.until("encryption", async () => (await apiProcess()).includes(ENCRYPTION) && node.isApiReady());
  await storeEncrypted("unwatched");
  const old = apiPods();
  const typo = save(edited(encrypting, [TYPO]));
  await node.until("the old logs to go", () => !apiPods().some((folder) => old.includes(folder)));

  await useGuard();
  expect(await wait()).toMatchObject({ code: 4, stdout: expect.stringContaining("FallbackUnsafe") });
  expect(live()).toBe(typo);

  await accept(encrypting);
  await expectSecret("unwatched");
});

test("an old copy that drops the encryption flag is undone within 60 s", async () => {
  await useGuard();
  if (!accepted.includes(ENCRYPTION)) await accept(edited(accepted, [ENCRYPTION]));
  await storeEncrypted("watched");

  const began = Date.now();
  save(original);
  await node.until("the fallback", () => live().includes(ENCRYPTION), 60_000);
  const undoneMs = Date.now() - began;
  expect(await wait()).toMatchObject({ code: 3 });
  console.log(`undone after ${undoneMs} ms, and answering after ${Date.now() - began} ms`);
  await expectSecret("watched");
});

test("an edit that serves from a second etcd and fails its probes stays", async () => {
  await useGuard();
  const moved = save(edited(accepted, [SECOND_ETCD, "--anonymous-auth=false"]));
  const probe = ["curl", "-sk", "--noproxy", "*", "--max-time", "1", "https://127.0.0.1:6443/livez"];
  await node.until("the new revision to refuse probes", async () => (await node.exec(probe)).includes("Unauthorized"));
  await storeSecret("moved", "events", "/registry/secrets/default/moved");

  expect(await wait()).toMatchObject({ code: 4, stdout: expect.stringMatching(/--etcd-servers.*FallbackUnsafe/s) });
  expect(live()).toBe(moved);

  await accept(edited(accepted, [SECOND_ETCD]));
  await expectSecret("moved");
});
