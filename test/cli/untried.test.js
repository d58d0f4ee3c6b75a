/** What `check` can tell from a manifest and the one before it, with no kubelet. */
import { generateKeyPairSync } from "node:crypto";
import { rmSync } from "node:fs";
import { describe } from "vitest";
import { stringify } from "yaml";
import { test } from "../support/fixture.js";
import { GuardedPods } from "../support/guarded-pods.js";
import { kubeadmPod } from "../support/kubeadm.js";

const API_SERVER = "kube-apiserver";

/** No kubelet runs the copy, so one that is not refused before that ends as CouldNotRun. */
async function check(box, before, after) {
  box.write("manifests/live.yaml", stringify(before));
  for (const { hostPath } of before.spec.volumes)
    box.write(`host${hostPath.path}${/File/.test(hostPath.type) ? "" : "/.keep"}`, "");
  const flags = [...box.observing, `--host-root=${box.path("host")}`, "--check-timeout=200ms", "--output=json"];
  const { code, stdout } = await box.run("check", box.write("draft.yaml", stringify(after)), ...flags);
  return { code, ...JSON.parse(stdout) };
}

const rename = (object, from, to) => {
  object[to] = object[from];
  delete object[from];
};

describe.concurrent("check", () => {
  test.for([
    [
      /^spec.hostNetwrok is not a known field.*did you mean hostNetwork\?/,
      (_, pod) => rename(pod.spec, "hostNetwork", "hostNetwrok"),
    ],
    [/containers\[0\].livenesProbe .*did you mean livenessProbe\?/, (c) => rename(c, "livenessProbe", "livenesProbe")],
    [/^spec.hostNetwork is not true/, (_, pod) => delete pod.spec.hostNetwork],
    [/^spec.hostNetwork is not true/, (_, pod) => Object.assign(pod.spec, { hostNetwork: false })],
    [/^go-runner has no flag --log-fiel/, (c) => c.command.unshift("/go-runner", "--log-fiel=/log")],
  ])("refuses with %s", async ([message, change], { box, expect }) => {
    const result = await check(box, kubeadmPod("kube-scheduler"), kubeadmPod("kube-scheduler", [], change));
    expect(result).toMatchObject({ code: 7, message: expect.stringMatching(message) });
  });

  test("only warns of a field that is like no known one", async ({ box, expect }) => {
    box.startKubelet();
    const draft = box.write("draft.yaml", box.pod({ quantumPolicy: "Entangled" }));
    expect(await box.run("check", draft, ...box.observing)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("warning: spec.containers[0].quantumPolicy is not a known field"),
    });
  });

  const onVolume = (path) => (_, pod) =>
    Object.assign(pod.spec.volumes.find(({ name }) => name === "etcd-data").hostPath, { path });
  const JOINING = ["--initial-cluster-state=existing", "--initial-cluster=a=https://a:2380,b=https://b:2380"];
  test.for([
    ["an empty volume", true, [], onVolume("/var/lib/new")],
    ["a folder in its volume", true, ["--data-dir=/var/lib/etcd/new"]],
    ["no volume", true, ["--data-dir=/var/lib/etdc"]],
    ["an emptyDir", true, [], (_, pod) => pod.spec.volumes.splice(1, 1, { name: "etcd-data", emptyDir: {} })],
    ["an empty volume, and nobody to join", true, JOINING.slice(0, 1), onVolume("/var/lib/new")],
    ["an empty volume, and members to join", false, JOINING, onVolume("/var/lib/new")],
    ["a restored snapshot", false, [], onVolume("/var/lib/restored")],
    ["the same folder under another name", false, ["--data-dir=/var/lib/etcd/"]],
  ])("of etcd with %s foresees an empty cluster: %s", async ([, isEmpty, flags, change], { box, expect }) => {
    for (const folder of ["etcd", "restored"]) box.write(`host/var/lib/${folder}/member/snap/db`, "data");
    const { reason, message } = await check(box, kubeadmPod("etcd"), kubeadmPod("etcd", flags, change));
    expect(reason === "EmptyCluster" && message.includes("data is in /var/lib/etcd.")).toBe(isEmpty);
  });

  test("of an etcd that comes back to a folder which has been emptied foresees an empty cluster", async ({
    box,
    expect,
  }) => {
    const settings = { run: "etcd --data-dir=/data", mounts: { "/data": "/var/lib/etcd" } };
    const node = await GuardedPods.start(box, { store: settings });
    const draft = box.write("draft.yaml", node.save("store", settings));
    rmSync(box.path("manifests/store.yaml"));
    box.write("host/var/lib/etcd/restored-one-level-too-deep/member/snap/db", "data");
    expect(await box.run("check", draft, ...box.observing, `--host-root=${box.path("host")}`)).toMatchObject({
      code: 7,
      stderr: expect.stringContaining("was in /var/lib/etcd, and is no longer there"),
    });
  });

  test("refuses a component off the node's network with no live manifest to compare it with", async ({
    box,
    expect,
  }) => {
    const draft = box.write("draft.yaml", stringify(kubeadmPod("etcd", [], (_, pod) => delete pod.spec.hostNetwork)));
    expect(await box.run("check", draft, ...box.observing)).toMatchObject({
      code: 7,
      stderr: expect.stringContaining("hostNetwork"),
    });
  });

  const replacing = (...flags) => {
    const names = flags.map((flag) => flag.split("=")[0]);
    return kubeadmPod(API_SERVER, [], (container) => {
      container.command = [...container.command.filter((word) => !names.includes(word.split("=")[0])), ...flags];
    });
  };
  const [PKI, OLD_ISSUER] = ["/etc/kubernetes/pki", "https://kubernetes.default.svc.cluster.local"];
  const NEW_KEY = [`--service-account-signing-key-file=${PKI}/new.key`, `--service-account-key-file=${PKI}/new.pub`];
  test.for([
    [["--service-account-issuer=https://new"], /^existing tokens stop working, since their issuer https:..kubernetes/],
    [["--service-account-issuer=https://new", `--service-account-issuer=${OLD_ISSUER}`], undefined],
    [["--api-audiences=other"], /^existing tokens stop working, since their audience/],
    [[`--api-audiences=other,${OLD_ISSUER}`], undefined],
    [NEW_KEY, /^existing tokens stop working, since the key/],
    [[...NEW_KEY, `--service-account-key-file=${PKI}/sa.key`], undefined],
    [[NEW_KEY[0], `--service-account-key-file=${PKI}/both.pub`], undefined],
    [["--etcd-prefix=/other"], /^existing objects stop working, since they are stored under \/registry/],
    [["--etcd-prefix=registry/"], undefined],
    [["--service-cluster-ip-range=10.96.0.0/16"], /^existing objects stop working, since Services/],
    [["--service-cluster-ip-range=10.96.0.0/11,fd00::/112"], undefined],
  ])("of kube-apiserver with %j warns %s", async ([flags, words], { box, expect }) => {
    const publicKeys = ["sa", "new"].map((name) => {
      const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
      const pem = publicKey.export({ type: "spki", format: "pem" });
      box.write(`host${PKI}/${name}.key`, privateKey.export({ type: "sec1", format: "pem" }));
      box.write(`host${PKI}/${name}.pub`, pem);
      return pem;
    });
    box.write(`host${PKI}/both.pub`, publicKeys.join("").replaceAll("\n", "\r\n"));
    const { warnings } = await check(
      box,
      replacing("--etcd-servers=unix://none"),
      replacing("--etcd-servers=unix://none", ...flags),
    );
    expect(warnings).toEqual(words ? [expect.stringMatching(words)] : []);
  });
});
