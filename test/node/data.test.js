import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { afterAll, beforeAll, test } from "vitest";
import { parse, stringify } from "yaml";
import { IMAGE } from "./support/images.js";
import { addSecondEtcd, initWithKubeadm } from "./support/kubeadm.js";
import { MANIFESTS, NODE, PKI, RealNode } from "./support/real-node.js";

const fileOf = (name) => `${MANIFESTS}/${name}.yaml`;
const wait = (name) => node.command("wait", `--target-name=${name}`);

function edit(name, change) {
  const pod = parse(node.read(fileOf(name)));
  change(pod.spec.containers[0]);
  const text = stringify(pod);
  node.write(fileOf(name), text);
  return text;
}

let node;
beforeAll(async () => {
  node = await RealNode.start();
  await initWithKubeadm(node);
  for (const name of ["kube-scheduler", "kube-controller-manager"]) rmSync(node.path(fileOf(name)));
  // The API does not need it, so both cases can run at once.
  addSecondEtcd(node);
  const flags = [`--image=${IMAGE}`, "--min-ready-duration=3s"];
  node.write(fileOf("startup-monitor-guard"), (await node.command("guard", "--print-manifest", ...flags)).stdout);
  for (const name of ["events", "kube-apiserver"]) {
    await node.until(`${name} to be good`, async () => (await node.status(name)).lastKnownGood === 1);
  }
  // Until it has heard from the API, the kubelet replaces no pod.
  await node.until("a mirror pod", () => node.get("-n", "kube-system", "pod", `events-${NODE}`));
});
afterAll(() => node?.stop());

test.concurrent("an etcd that cannot bind its new peer address never got to its data", async ({ expect }) => {
  edit("events", (container) => {
    container.command = container.command.map((flag) => flag.replace("192.0.2.10:2480", "198.51.100.7:2480"));
  });
  // That error can pass by itself, so guard would give it the whole timeout. `rollback` asks the same question.
  const message = async () => (await node.status("events")).message;
  await node.until("the error", async () => (await message()).includes("bind: cannot assign requested address"));
  // It refuses while a start is too young to have logged anything.
  const rollback = () => node.command("rollback", "--target-name=events");
  await expect.poll(rollback, { timeout: 30_000, interval: 2000 }).toMatchObject({ code: 0 });
  expect(parse(node.read(fileOf("events"))).spec.containers[0].command.join()).not.toContain("198.51.100.7");
  expect((await wait("events")).code).toBe(3);
});

test.concurrent("a kube-apiserver that fails its probes and has encrypted a Secret stays", async ({ expect }) => {
  const key = { name: "one", secret: randomBytes(32).toString("base64") };
  const resources = [{ resources: ["secrets"], providers: [{ aescbc: { keys: [key] } }, { identity: {} }] }];
  const config = { apiVersion: "apiserver.config.k8s.io/v1", kind: "EncryptionConfiguration", resources };
  node.write(`${PKI}/encryption.yaml`, stringify(config));
  const edited = edit("kube-apiserver", ({ command }) => {
    command.push(`--encryption-provider-config=${PKI}/encryption.yaml`, "--anonymous-auth=false");
  });
  const probe = ["curl", "-sk", "--noproxy", "*", "--max-time", "1", "https://127.0.0.1:6443/livez"];
  await node.until("the new revision to refuse probes", async () => (await node.exec(probe)).includes("Unauthorized"));
  await node.until("a Secret to be written", () =>
    node.kubectl("create", "secret", "generic", "precious", "--from-literal=word=irreplaceable"),
  );
  // This fails unless etcd holds the Secret under the new key.
  await node.exec(["grep", "-rq", "k8s:enc:aescbc:v1:one", "/var/lib/etcd/member"]);

  const { code, stdout } = await wait("kube-apiserver");
  expect(stdout).toMatch(/--encryption-provider-config.*FallbackUnsafe/s);
  expect(stdout).not.toContain(key.secret);
  expect([code, node.read(fileOf("kube-apiserver"))]).toEqual([4, edited]);
  expect(atob((await node.get("secret", "precious")).data.word)).toBe("irreplaceable");
});
