import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import * as changes from "../node/support/changes.js";
import { untilChecksPass } from "../node/support/cluster-checks.js";
import { fileOf, GuardedNode } from "../node/support/guarded-node.js";
import { NODE, PKI } from "../node/support/real-node.js";
import { makeCertificate } from "../support/certificates.js";

const API_SERVER = "kube-apiserver";
const guarded = new GuardedNode();
const { json, withDraft, save, withFlags, finding } = guarded;

let node;
let original;
beforeAll(async () => {
  node = await guarded.start();
  original = node.read(fileOf(API_SERVER));
});
afterAll(() => guarded.real?.stop());

/** The same user, with a certificate of the other authority. */
function reissue(kubeconfig, subject) {
  const before = node.read(kubeconfig);
  const { cert, key } = makeCertificate({ subject, issuer: changes.OTHER_AUTHORITY });
  const config = parse(before);
  config.users[0].user = { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) };
  node.write(kubeconfig, stringify(config));
  return () => node.write(kubeconfig, before);
}

describe("check", () => {
  test.for(changes.LOCK_OUTS)("refuses $name with $title", async (change) => {
    expect(await withDraft("check", changes.changed(node, change))).toMatchObject({
      code: 7,
      reason: change.reason,
      message: expect.stringMatching(change.cause),
    });
  });

  test("says what it has tried, and stores nothing", async () => {
    const objects = () => node.kubectl("get", "-A", "-o", "name", "serviceaccounts,secrets,leases,namespaces");
    const before = await objects();
    expect(await withDraft("check", withFlags("--event-ttl=2h"))).toMatchObject({
      result: "Passed",
      checked: expect.arrayContaining(["the kubelet can use the API", "new service account tokens work"]),
      notChecked: expect.arrayContaining([expect.stringContaining("the rights of the administrator")]),
      warnings: [],
    });
    const ownLease = { name: "kube-scheduler", flags: ["--leader-elect-resource-namespace=default"] };
    expect(await withDraft("check", changes.changed(node, ownLease))).toMatchObject({ result: "Passed" });
    expect(await objects()).toBe(before);
  });

  test("passes RBAC alone where the cluster's roles let the kubelet in", async () => {
    await node.kubectl("create", "clusterrolebinding", "nodes", "--clusterrole=system:node", "--group=system:nodes");
    onTestFinished(() => node.kubectl("delete", "clusterrolebinding", "nodes"));
    expect(await withDraft("check", withFlags("--authorization-mode=RBAC"))).toMatchObject({
      result: "Passed",
      notChecked: expect.arrayContaining([expect.stringContaining("the rights of the kubelet")]),
    });
  });
});

describe("guard", () => {
  test.for(changes.LOCK_OUTS)("undoes $name with $title", async (change) => {
    await untilChecksPass(node, [API_SERVER, change.name]);
    const { lastKnownGood } = await node.status(change.name);
    const before = parse(node.read(fileOf(change.name))).spec;
    expect(await save(change.name, changes.changed(node, change))).toMatchObject({
      code: 3,
      reason: change.reason,
      message: expect.stringMatching(change.cause),
      lastKnownGood,
    });
    expect(parse(node.read(fileOf(change.name))).spec).toEqual(before);
  });

  test("undoes a lock-out although the kubelet has restarted, and so stops no pod", async () => {
    await untilChecksPass(node, [API_SERVER]);
    node.write(fileOf(API_SERVER), withFlags("--authorization-mode=RBAC"));
    await node.until("the new pod", async () =>
      /waiting to see that the kubelet/.test((await node.status(API_SERVER)).message),
    );
    await node.restartKubelet();
    expect(await json("wait", `--target-name=${API_SERVER}`)).toMatchObject({ code: 3, reason: "LockedOut" });
    expect(node.podLog("startup-monitor-guard")).toContain("rescue stage: revive");
    await node.kubectl("--kubeconfig=/etc/kubernetes/kubelet.conf", "get", "node", NODE);
  });

  test("leaves a scheduler that cannot lead while another one does", async () => {
    await untilChecksPass(node, ["kube-scheduler"]);
    const another = "kube-scheduler --kubeconfig=/etc/kubernetes/scheduler.conf --secure-port=0";
    const pid = await node.exec(["sh", "-c", `${another} >/dev/null 2>&1 & echo $!`]);
    const before = changes.changed(node, { name: "kube-scheduler" });
    const change = changes.LOCK_OUTS.find(({ reason }) => reason === "NoLeader");
    expect(await save(change.name, changes.changed(node, change))).toMatchObject({ code: 0 });
    await node.exec(["kill", pid.trim()]);
    expect(await save(change.name, before)).toMatchObject({ code: 0 });
  });

  test("leaves a good edit of the scheduler while a webhook that is down lets nobody renew a lease", async () => {
    await untilChecksPass(node, ["kube-scheduler"]);
    const webhook = {
      name: "down.example.com",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig: { url: "https://127.0.0.1:1" },
      rules: [{ apiGroups: ["coordination.k8s.io"], apiVersions: ["v1"], resources: ["leases"], operations: ["*"] }],
    };
    const kind = { apiVersion: "admissionregistration.k8s.io/v1", kind: "ValidatingWebhookConfiguration" };
    await node.apply({ ...kind, metadata: { name: "down" }, webhooks: [webhook] });
    onTestFinished(() => node.kubectl("delete", "validatingwebhookconfiguration", "down"));
    const text = changes.changed(node, { name: "kube-scheduler", flags: ["--v=1"] });
    expect(await save("kube-scheduler", text)).toMatchObject({ code: 0 });
    const { spec } = await node.get("lease", "-n", "kube-system", "kube-scheduler");
    expect(Date.now() - Date.parse(spec.renewTime)).toBeGreaterThan(45_000);
  });

  test.for(changes.GOOD_ACCESS_CHANGES)("accepts $title", async (change) => {
    await untilChecksPass(node, [API_SERVER]);
    expect(await save(API_SERVER, changes.changed(node, change))).toMatchObject({ code: 0 });
    expect((await node.status(API_SERVER)).findings).toEqual([]);
  });

  test("only points out that the administrator alone is locked out, and apply asks first", async () => {
    onTestFinished(reissue("/etc/kubernetes/admin.conf", "/O=kubeadm:cluster-admins/CN=admin"));
    expect(await save(API_SERVER, withFlags(`--client-ca-file=${PKI}/ca-bundle.crt`, "--v=1"))).toMatchObject({
      code: 0,
    });
    await untilChecksPass(node, [API_SERVER]);

    const text = withFlags(`--client-ca-file=${PKI}/ca.crt`);
    const lockedOut = /the administrator \(\/etc\/kubernetes\/admin.conf\) is locked out/;
    expect(await withDraft("apply", text)).toMatchObject({ code: 1, stderr: expect.stringMatching(lockedOut) });
    expect(await save(API_SERVER, text)).toMatchObject({ code: 0 });
    expect(await finding("ClusterCheckFailing")).toMatch(lockedOut);
  });

  test("accepts another client CA when the kubeconfigs change with it", async () => {
    await untilChecksPass(node, [API_SERVER]);
    node.write(
      fileOf(API_SERVER),
      original.replace(`--client-ca-file=${PKI}/ca.crt`, `--client-ca-file=${PKI}/other-ca.crt`),
    );
    reissue("/etc/kubernetes/admin.kubeconfig", `/O=system:nodes/CN=system:node:${NODE}`);
    reissue("/etc/kubernetes/controller-manager.conf", "/CN=system:kube-controller-manager");
    reissue("/etc/kubernetes/scheduler.conf", "/CN=system:kube-scheduler");
    reissue("/etc/kubernetes/admin.conf", "/O=kubeadm:cluster-admins/CN=admin");
    expect(await json("wait", `--target-name=${API_SERVER}`)).toMatchObject({ code: 0 });
    await untilChecksPass(node, [API_SERVER]);
  });
});
