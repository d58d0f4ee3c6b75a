import * as fs from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { AUDIT_LOGGING, changed } from "../node/support/changes.js";
import { untilChecksPass } from "../node/support/cluster-checks.js";
import { DRAFT, fileOf, GuardedNode } from "../node/support/guarded-node.js";
import { COMPONENTS, prepareForUpgrades, storeKubeadmConfig } from "../node/support/kubeadm.js";
import { MANIFESTS } from "../node/support/real-node.js";

const [API, SCHEDULER] = ["kube-apiserver", "kube-scheduler"];
const [POLICY, AUTHORIZATION] = ["audit", "authorization"].map((name) => `/etc/kubernetes/config/${name}.yaml`);
const guarded = new GuardedNode();
const { json, withDraft } = guarded;
let node;

beforeAll(async () => {
  node = await guarded.start(["--min-ready-duration=3s"], prepareForUpgrades);
  await storeKubeadmConfig(node);
});
afterAll(() => guarded.real?.stop());

const folder = () => node.list(MANIFESTS).map((name) => [name, node.read(`${MANIFESTS}/${name}`)]);
const pidOf = (name) => node.exec(["pgrep", "--oldest", "--full", `^${name} `]);

test("several manifests are all checked, and then applied in order", async () => {
  const flags = [...AUDIT_LOGGING.flags, `--authorization-config=${AUTHORIZATION}`];
  node.write(
    "/var/lib/api.yaml",
    changed(node, { ...AUDIT_LOGGING, flags }).replace(/^.*--authorization-mode=.*\n/m, ""),
  );
  const scheduler = (flag) => node.read(fileOf(SCHEDULER)).replace("--bind-address=127.0.0.1", flag);
  const before = folder();
  node.write(DRAFT, scheduler("--bind-adress=0.0.0.0"));
  const results = [{ check: { result: "Passed" } }, { check: { result: "Failed" } }];
  expect(await json("apply", "/var/lib/api.yaml", DRAFT)).toMatchObject({ code: 7, targets: results });
  expect(folder()).toEqual(before);

  node.write(DRAFT, scheduler("--bind-address=0.0.0.0"));
  expect(await json("apply", "/var/lib/api.yaml", DRAFT)).toMatchObject({
    code: 0,
    targets: [API, SCHEDULER].map((name) => ({ name, phase: "Healthy", changed: true })),
  });
});

test("kubeadm's own rendering shows the drift, and takes patches that keep it", async () => {
  const files = () => node.exec(["find", "/etc/kubernetes", "-not", "-path", "*/static-pod-resources*"]);
  const before = await files();
  const { targets } = await json("drift", "--write-patches=/var/lib/patches");
  expect(targets).toMatchObject([
    { name: "etcd", added: expect.arrayContaining(["--experimental-initial-corrupt-check"]), notKept: [] },
    { name: API, dropped: expect.arrayContaining(["--audit-log-path"]), added: ["--authorization-mode"], notKept: [] },
    { name: "kube-controller-manager", dropped: [], reset: [], added: [] },
    { name: SCHEDULER, dropped: [], reset: ["--bind-address"], notKept: [] },
  ]);
  expect([node.list("/var/lib/patches").length, await files()]).toEqual([3, before]);
  const { stdout } = await node.command("drift", "--patches=/var/lib/patches");
  expect(stdout).toBe(COMPONENTS.map((name) => `${name}: an upgrade would drop nothing\n`).join(""));
});

test("a typo in the audit policy is refused before it is live, and by restart once it is", async () => {
  const [good, pid] = [node.read(POLICY), await pidOf(API)];
  const bad = good.replace("Metadata", "Metdata");
  const refusal = { result: "Failed", message: expect.stringContaining("Metdata") };
  const { ctimeMs } = fs.statSync(node.path(POLICY));
  expect(await withDraft("apply", bad, `--to=${POLICY}`)).toMatchObject({ code: 7, check: refusal });
  expect(fs.statSync(node.path(POLICY)).ctimeMs).toBe(ctimeMs);

  node.write(POLICY, bad);
  expect(await json("restart", API)).toMatchObject({ code: 7, targets: [{ check: refusal }] });
  node.write(POLICY, good);
  expect(await pidOf(API)).toBe(pid);
});

test("a file that kube-apiserver reloads is changed with no restart", async () => {
  const pid = await pidOf(API);
  const next = node.read(AUTHORIZATION).replace(/(.*Node\n.*\n)(.*RBAC\n.*\n)/, "$2$1");
  expect(await withDraft("apply", next, `--to=${AUTHORIZATION}`)).toMatchObject({
    code: 0,
    targets: [{ name: API, phase: "Healthy", check: { result: "Passed" } }],
  });
  await node.until("the reload", () => node.podLog(`${API}-node1`).includes("reloaded authz config"));
  expect(await pidOf(API)).toBe(pid);
});

test("restart --stale is the only step after a renewal, and etcd comes back with no back-off", async () => {
  await untilChecksPass(node);
  const [before, pids] = [folder(), await Promise.all(COMPONENTS.map(pidOf))];
  await node.exec(["kubeadm", "certs", "renew", "all"]);
  const { code, targets } = await json("restart", "--stale");
  expect([code, targets.slice(0, 2)]).toMatchObject([0, ["etcd", API].map((name) => ({ name, phase: "Healthy" }))]);
  for (const [index, name] of COMPONENTS.entries()) expect(await pidOf(name)).not.toBe(pids[index]);
  expect(await json("restart", "--stale")).toMatchObject({ code: 0, targets: [] });

  expect(await json("restart", "etcd", "--check=false")).toMatchObject({ code: 0 });
  expect(folder()).toEqual(before);
  expect(node.read("/var/log/kubelet.log")).not.toContain("restarting failed container=etcd");
  expect((await node.command("logs", "etcd", "--previous")).stdout).toContain("terminated signal");
});
