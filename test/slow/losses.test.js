/** Changes after which every probe passes, and what the cluster had is gone. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { changed, ENCRYPTION_KEY } from "../node/support/changes.js";
import { untilChecksPass } from "../node/support/cluster-checks.js";
import { fileOf, GuardedNode } from "../node/support/guarded-node.js";
import { PKI } from "../node/support/real-node.js";

const API_SERVER = "kube-apiserver";
const guarded = new GuardedNode();
const { json, withDraft, save, withFlags, findings, finding } = guarded;

let node;
beforeAll(async () => {
  node = await guarded.start();
  await node.kubectl("create", "configmap", "made-before");
});
afterAll(() => guarded.real?.stop());

describe("kube-apiserver", () => {
  test.for([
    [
      "issuer",
      ["--service-account-issuer=https://issuer.example"],
      /existing tokens stop working.*issuer https:..kubernetes/,
    ],
    [
      "signing key",
      [`--service-account-signing-key-file=${PKI}/new-sa.key`, `--service-account-key-file=${PKI}/new-sa.pub`],
      /existing tokens stop working.*key that signed them/,
    ],
    ["service range", ["--service-cluster-ip-range=10.200.0.0/16"], /existing objects stop working.*10\.96\.0\.0\/12/],
    ["prefix", ["--etcd-prefix=/other"], /existing objects stop working.*under \/registry/],
  ])("with a new %s is warned of, asked about, and found", async ([, flags, words]) => {
    await untilChecksPass(node, [API_SERVER]);
    const [before, text] = [withFlags(), withFlags(...flags)];
    expect(await withDraft("check", text)).toMatchObject({ code: 0, warnings: [expect.stringMatching(words)] });
    expect(await withDraft("apply", text)).toMatchObject({ code: 1, stderr: expect.stringMatching(words) });
    expect(await save(API_SERVER, text)).toMatchObject({ code: 0 });
    expect(await finding("StopsWorking")).toMatch(words);

    expect(await save(API_SERVER, before)).toMatchObject({ code: 0 });
    await node.until("the finding to end", async () => (await findings("StopsWorking")).length === 0);
  });

  test("that lacks the key to a stored Secret is warned of by that key's name, until the Secret is rewritten", async () => {
    const file = "/etc/kubernetes/config/keys.yaml";
    const writeKeys = (...names) => {
      const secretOf = (name) => btoa(atob(ENCRYPTION_KEY).replace(/^.../, name));
      const providers = [
        { aescbc: { keys: names.map((name) => ({ name, secret: secretOf(name) })) } },
        { identity: {} },
      ];
      const config = { apiVersion: "apiserver.config.k8s.io/v1", kind: "EncryptionConfiguration" };
      node.write(file, JSON.stringify({ ...config, resources: [{ resources: ["secrets"], providers }] }));
    };
    const mounts = [{ path: "/etc/kubernetes/config", type: "Directory", readOnly: true }];
    const encrypting = (...flags) =>
      changed(node, { name: API_SERVER, flags: [`--encryption-provider-config=${file}`, ...flags], mounts });
    writeKeys("old");
    expect(await save(API_SERVER, encrypting())).toMatchObject({ code: 0 });
    await node.kubectl("create", "secret", "generic", "one", "--from-literal=a=b");
    writeKeys("new", "old");
    expect(await save(API_SERVER, encrypting("--v=1"))).toMatchObject({ code: 0 });

    writeKeys("new");
    const words = /Secrets cannot be read after the restart.* key old \(aescbc\)/;
    expect(await finding("EncryptionKeyRemoved")).toMatch(words);
    const warned = { warnings: [expect.stringMatching(words)] };
    expect(await json("check", fileOf(API_SERVER))).toMatchObject(warned);
    expect(await json("check", fileOf(API_SERVER), "--resource-dir=/var/lib/no-guard")).toMatchObject(warned);

    await node.kubectl("annotate", "secret", "one", "rewritten=yes");
    expect(await json("check", fileOf(API_SERVER))).toMatchObject({ code: 0, warnings: [] });
    expect(await save(API_SERVER, encrypting("--v=2"))).toMatchObject({ code: 0 });
    await node.until("the finding to end", async () => (await findings("EncryptionKeyRemoved")).length === 0);
  });
});

describe("etcd", () => {
  const onVolume = (path, ...flags) =>
    changed(node, {
      name: "etcd",
      flags,
      change: (_, pod) => Object.assign(pod.spec.volumes.find(({ name }) => name === "etcd-data").hostPath, { path }),
    });
  const onNoVolume = () => changed(node, { name: "etcd", flags: ["--data-dir=/var/lib/etdc"] });
  const failed = {
    code: 4,
    phase: "Failed",
    reason: "EmptyCluster",
    message: expect.stringMatching(/data is in \/var\/lib\/etcd: `startup-monitor rollback etcd --force`/),
  };
  const goBack = async () => {
    expect(await node.command("rollback", "etcd", "--force")).toMatchObject({ code: 0 });
    expect(await json("wait", "--target-name=etcd")).toMatchObject({ phase: "FellBack" });
  };
  const untilEtcdAnswers = () => node.until("etcd", () => node.answers("http://127.0.0.1:2381/health"));
  /** Without its etcd it hangs, and holds the kubelet up for minutes. */
  const stopApiServer = () => node.exec(["mv", fileOf(API_SERVER), "/var/lib/aside.yaml"]);
  const expectOldData = async () => {
    await node.exec(["mv", "/var/lib/aside.yaml", fileOf(API_SERVER)]);
    await node.until("the old data", () => node.get("configmap", "made-before"));
  };

  test("with no data is refused, unless the member is joining", async () => {
    const refused = { code: 7, reason: "EmptyCluster", message: expect.stringContaining("data is in /var/lib/etcd.") };
    expect(await withDraft("check", onVolume("/var/lib/etcd-new"))).toMatchObject(refused);
    expect(await withDraft("check", onNoVolume())).toMatchObject(refused);
    const members = "--initial-cluster=node1=https://192.0.2.10:2380,node2=https://192.0.2.11:2380";
    const joining = onVolume("/var/lib/etcd-new", "--initial-cluster-state=existing", members);
    expect(await withDraft("check", joining)).toMatchObject({ code: 0 });
  });

  test("on an empty volume has failed, also after another save, and the way back works", async () => {
    const { lastKnownGood } = await node.status("etcd");
    const text = onVolume("/var/lib/etcd-new");
    expect(await save("etcd", text)).toMatchObject({ ...failed, lastKnownGood });
    await untilEtcdAnswers();
    await stopApiServer();
    expect(await save("etcd", onVolume("/var/lib/etcd-new", "--snapshot-count=5000"))).toMatchObject(failed);
    const { checks } = await json("doctor");
    expect(checks.find(({ check, target }) => check === "last-known-good" && target === "etcd")).toMatchObject({
      status: "problem",
      message: expect.stringContaining("cannot go back"),
    });
    await goBack();
    await expectOldData();
    await stopApiServer();
    expect(await withDraft("check", text)).toMatchObject({ code: 7, reason: "EmptyCluster" });
  });

  test("on no volume has failed", async () => {
    expect(await save("etcd", onNoVolume())).toMatchObject(failed);
    await goBack();
  });

  test("on a copy of its data is accepted", async () => {
    const text = onVolume("/var/lib/etcd-moved");
    await node.exec(["rm", fileOf("etcd")]);
    await node.until("etcd to stop", async () => !(await node.answers("http://127.0.0.1:2381/version")));
    await node.exec(["cp", "-a", "/var/lib/etcd", "/var/lib/etcd-moved"]);
    expect(await withDraft("check", text.replace("etcd-moved", "etcd-mvoed"))).toMatchObject({ code: 7 });
    expect(await withDraft("apply", text, "--yes")).toMatchObject({ code: 0 });
    await expectOldData();
    await stopApiServer();
  });

  test("that is meant to start empty is accepted once that is confirmed", async () => {
    expect(await save("etcd", onVolume("/var/lib/etcd-anew"))).toMatchObject({ reason: "EmptyCluster" });
    expect(await json("confirm")).toMatchObject({ code: 0, name: "etcd", phase: "Healthy" });
    expect(await save("etcd", onVolume("/var/lib/etcd-anew", "--snapshot-count=4000"))).toMatchObject({ code: 0 });
  });
});
