import * as fs from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { IMAGE, TOOLBOX } from "../node/support/images.js";
import { COMPONENTS, initWithKubeadm } from "../node/support/kubeadm.js";
import { MANIFESTS, PKI, RealNode } from "../node/support/real-node.js";
import { kubeconfigWith, makeCertificate } from "../support/certificates.js";

const [API, SCHEDULER, MANAGER] = ["kube-apiserver", "kube-scheduler", "kube-controller-manager"];
const METRICS = "/var/lib/metrics/guard.prom";

const AUDIT = "/etc/kubernetes/audit-policy.yaml";
const auditPolicy = (level) => `apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{ level: ${level} }]\n`;
const ENCRYPTION = "/etc/kubernetes/encryption.yaml";
const KEY = Buffer.from("0123456789abcdef").toString("base64");
const encryption = (secret) => `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{ resources: [secrets], providers: [{ aescbc: { keys: [{ name: one, secret: ${secret} }] } }] }]
`;
const CONFIG = "/etc/kubernetes/scheduler-config.yaml";
const schedulerConfig = (line) => `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: { kubeconfig: /etc/kubernetes/scheduler.conf }
${line}
`;

const AUTHORIZATION = `${PKI}/authorization.yaml`;
const WEBHOOK = `${PKI}/webhook.yaml`;
/** The webhook is asked only about these users, and is not there. */
const denying = (...users) =>
  stringify({
    apiVersion: "apiserver.config.k8s.io/v1beta1",
    kind: "AuthorizationConfiguration",
    authorizers: [
      {
        type: "Webhook",
        name: "deny",
        webhook: {
          timeout: "1s",
          subjectAccessReviewVersion: "v1",
          matchConditionSubjectAccessReviewVersion: "v1",
          failurePolicy: "Deny",
          connectionInfo: { type: "KubeConfigFile", kubeConfigFile: WEBHOOK },
          matchConditions: [{ expression: `request.user in ${JSON.stringify(users)}` }],
        },
      },
      { type: "Node", name: "node" },
      { type: "RBAC", name: "rbac" },
    ],
  });
const absentWebhook = stringify({
  clusters: [{ name: "hook", cluster: { server: "https://127.0.0.1:1" } }],
  contexts: [{ name: "hook", context: { cluster: "hook" } }],
  "current-context": "hook",
});

let node;

/** Mounts the file on its own, and at another path than the host's. */
function addFile({ spec }, flag, path, contents) {
  node.write(path, contents);
  const mountPath = `/mounted/${flag}`;
  spec.containers[0].command.push(`--${flag}=${mountPath}`);
  spec.containers[0].volumeMounts.push({ name: flag, mountPath, readOnly: true });
  spec.volumes.push({ name: flag, hostPath: { path, type: "File" } });
}

beforeAll(async () => {
  node = await RealNode.start();
  await initWithKubeadm(node, (pod) => {
    if (pod.metadata.name === SCHEDULER) addFile(pod, "config", CONFIG, schedulerConfig("parallelism: 8"));
    if (pod.metadata.name !== API) return;
    addFile(pod, "audit-policy-file", AUDIT, auditPolicy("None"));
    addFile(pod, "encryption-provider-config", ENCRYPTION, encryption(KEY));
    node.write(WEBHOOK, absentWebhook);
    node.write(AUTHORIZATION, denying("nobody"));
    const [container] = pod.spec.containers;
    container.command = container.command.filter((flag) => !flag.startsWith("--authorization-mode"));
    container.command.push("--audit-log-path=-", `--authorization-config=${AUTHORIZATION}`);
  });
  const reports = ["--kubeconfig=/etc/kubernetes/admin.kubeconfig", `--metrics-file=${METRICS}`];
  const flags = ["--print-manifest", `--image=${IMAGE}`, "--min-ready-duration=3s", ...reports];
  node.write(`${MANIFESTS}/startup-monitor-guard.yaml`, (await node.command("guard", ...flags)).stdout);
  for (const name of COMPONENTS) await reaches(name, { phase: "Healthy", lastKnownGood: 1 });
});
afterAll(() => node?.stop());

function reaches(name, wanted) {
  return node.until(`${name} to be ${JSON.stringify(wanted)}`, async () => {
    const status = await node.status(name);
    expect(status).toMatchObject(wanted);
    return status;
  });
}

const finds = (name, reason, path, words = "") =>
  reaches(name, { findings: expect.arrayContaining([{ reason, path, message: expect.stringContaining(words) }]) });

/** Ends the pod's program as a crash would, and leaves its restart to the kubelet. */
async function crash(name) {
  const selector = `labels."io.kubernetes.pod.name"==${name}-node1,labels."io.cri-containerd.kind"==container`;
  const ctr = (...args) => node.exec(["ctr", "-n", "k8s.io", ...args]);
  const running = await ctr("tasks", "list", "-q");
  const ids = (await ctr("containers", "list", "-q", selector)).split("\n");
  await ctr(
    "tasks",
    "kill",
    "--signal=SIGKILL",
    ids.find((id) => id && running.includes(id)),
  );
}

describe("while the API is up", () => {
  test.concurrent("a scheduler configuration is accepted, and a broken one restored, also after an edit", async () => {
    const good = schedulerConfig("parallelism: 4");
    node.write(CONFIG, good);
    await finds(SCHEDULER, "FileChanged", CONFIG, "a rehearsal with it passed");
    await crash(SCHEDULER);
    await reaches(SCHEDULER, { phase: "Healthy", lastKnownGood: 2, findings: [] });

    node.write(CONFIG, schedulerConfig("paralelism: 2"));
    await crash(SCHEDULER);
    const { message } = await reaches(SCHEDULER, { phase: "FellBack", revision: 3, fallbackTo: 2 });
    expect([message, node.read(CONFIG)]).toEqual([expect.stringMatching(`paralelism.*${CONFIG}`), good]);

    const manifest = `${MANIFESTS}/${SCHEDULER}.yaml`;
    node.write(CONFIG, schedulerConfig("paralelism: 3"));
    node.write(manifest, node.read(manifest).replace("--leader-elect=", "--leader-elekt="));
    const both = expect.stringMatching(`leader-elekt.*paralelism.*restored: ${CONFIG}`);
    await reaches(SCHEDULER, { phase: "FellBack", revision: 4, fallbackTo: 2, message: both });
    expect([node.read(CONFIG), node.read(manifest).includes("- --leader-elekt")]).toEqual([good, false]);
  });

  test.concurrent("a typo in a manifest leaves the records that its pod has written", async () => {
    const [folder, manifest] = ["/etc/kubernetes/dhcp", `${MANIFESTS}/dhcp.yaml`];
    const leases = `${folder}/leases`;
    const script = `[ -z "$2" ] || { echo "Error: unknown flag: $2"; exit 1; }
      until rm /dhcp/requests 2>/dev/null; do sleep 1; done
      seq 50 >> /dhcp/leases
      sleep 86400`;
    const save = (...flags) => {
      const command = ["sh", "/dhcp/server", "--dhcp-leasefile=/dhcp/leases", ...flags];
      const container = { name: "dhcp", image: TOOLBOX, command, volumeMounts: [{ name: "dhcp", mountPath: "/dhcp" }] };
      const volumes = [{ name: "dhcp", hostPath: { path: folder } }];
      const spec = { hostNetwork: true, terminationGracePeriodSeconds: 1, containers: [container], volumes };
      node.write(manifest, stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: "dhcp" }, spec }));
    };
    node.write(`${folder}/server`, script);
    node.write(leases, "");
    save();
    await reaches("dhcp", { phase: "Healthy", files: [{ path: leases, secret: false }] });
    node.write(`${folder}/requests`, "");
    await finds("dhcp", "FileChanged", leases);

    save("--dhcp-rnage");
    await reaches("dhcp", { phase: "FellBack", message: expect.stringMatching(`rnage.*left in place: ${leases}`) });
    expect(node.read(leases).trim().split("\n")).toHaveLength(50);
  });

  test.concurrent("an expired certificate in a kubeconfig is reported, and needs a restart once renewed", async () => {
    const path = "/etc/kubernetes/controller-manager.conf";
    const issuer = { cert: node.read(`${PKI}/ca.crt`), key: node.read(`${PKI}/ca.key`) };
    const expired = makeCertificate({ subject: `/CN=system:${MANAGER}`, days: -1, issuer });
    node.write(path, kubeconfigWith(expired, issuer).replace("127.0.0.1", "192.0.2.10"));
    await finds(MANAGER, "CertificateExpired", path, "kubeadm certs renew controller-manager.conf");
    await node.exec(["kubeadm", "certs", "renew", "controller-manager.conf", "--config=/var/lib/kubeadm.yaml"]);
    await finds(MANAGER, "RestartNeeded", path);
  });

  test.concurrent("a typo in the audit policy is reported before any restart", async () => {
    const manifest = node.read(`${MANIFESTS}/${API}.yaml`);
    fs.chownSync(node.path(AUDIT), 1234, 1234);
    node.write(AUDIT, auditPolicy("Metdata"));
    await finds(API, "FileBreaksRestart", AUDIT, "Metdata");
    await node.until("the Event", async () => {
      const { items } = await node.get("events", "-n", "kube-system", "--field-selector=reason=FileBreaksRestart");
      return items.some(({ message }) => message.startsWith(AUDIT));
    });
    expect(node.read(METRICS)).toContain(`{target="${API}",path="${AUDIT}",reason="FileBreaksRestart"} 1`);
    expect([node.read(AUDIT), node.read(`${MANIFESTS}/${API}.yaml`)]).toEqual([auditPolicy("Metdata"), manifest]);
    expect(await node.status(API)).toMatchObject({ phase: "Healthy", revision: 1 });
  });
});

test("the audit policy is restored when the API server restarts with the typo", async () => {
  const began = performance.now();
  await crash(API);
  await reaches(API, { phase: "FellBack", message: expect.stringMatching(`Metdata.*${AUDIT}`) });
  console.log(`the API was down for ${Math.round((performance.now() - began) / 1000)} s`);
  expect([await node.isApiReady(), node.read(AUDIT)]).toEqual([true, auditPolicy("None")]);
  expect(fs.statSync(node.path(AUDIT))).toMatchObject({ uid: 1234, gid: 1234, mode: 0o100600 });
  expect((await node.command("status", "--diff", `--target-name=${API}`)).stdout).toMatch(/^\+rules.*Metdata/m);
});

test("a user who has been denied stays so, through a typo in the manifest and one in the file", async () => {
  const mayList = (user) =>
    node.kubectl("get", "secrets", `--as=${user}`).then(
      () => true,
      (error) => (error.stderr.includes("127.0.0.1:1") ? false : Promise.reject(error)),
    );
  const deny = async (...users) => {
    expect(await mayList(users.at(-1))).toBe(true);
    node.write(AUTHORIZATION, denying(...users));
    await node.until("the reload", async () => !(await mayList(users.at(-1))));
  };
  await node.kubectl("create", "clusterrolebinding", "two", "--clusterrole=cluster-admin", "--user=a", "--user=b");

  await deny("a");
  const manifest = `${MANIFESTS}/${API}.yaml`;
  const { revision } = await node.status(API);
  node.write(manifest, node.read(manifest).replace("--audit-log-path", "--audit-log-pth"));
  await reaches(API, { phase: "FellBack", revision: revision + 1, message: expect.stringContaining("audit-log-pth") });
  expect([node.read(AUTHORIZATION), await mayList("a")]).toEqual([denying("a"), false]);

  await deny("a", "b");
  await finds(API, "FileReloaded", AUTHORIZATION, "a rehearsal with it passed");
  node.write(AUTHORIZATION, denying("a", "b").replace("RBAC", "RBCA"));
  await crash(API);
  const message = expect.stringContaining(`restored: ${AUTHORIZATION}`);
  await reaches(API, { phase: "FellBack", revision: revision + 2, message });
  expect([node.read(AUTHORIZATION), await mayList("b")]).toEqual([denying("a", "b"), false]);
});

test("an API server that fails with an expired certificate names the command that renews it", async () => {
  const issuer = { cert: node.read(`${PKI}/etcd/ca.crt`), key: node.read(`${PKI}/etcd/ca.key`) };
  const { cert, key } = makeCertificate({ subject: "/CN=kube-apiserver-etcd-client", days: -1, issuer });
  node.write(`${PKI}/apiserver-etcd-client.crt`, cert);
  node.write(`${PKI}/apiserver-etcd-client.key`, key);
  await crash(API);
  const renew = ["kubeadm", "certs", "renew", "apiserver-etcd-client"];
  await reaches(API, { reason: "CrashLooping", message: expect.stringContaining(renew.join(" ")) });
  await node.exec([...renew, "--config=/var/lib/kubeadm.yaml"]);
  await reaches(API, { phase: "Healthy", findings: [] });
});

test("a bad encryption key is named and left alone", async () => {
  const short = Buffer.from("too short").toString("base64");
  node.write(ENCRYPTION, encryption(short));
  await finds(API, "FileBreaksRestart", ENCRYPTION, "secret is not of the expected length");
  await crash(API);
  const { message } = await reaches(API, { phase: "Failed", message: expect.stringContaining("expected length") });
  expect(message).toContain(`points at a changed file: ${ENCRYPTION} (left as it is: secrets are never restored)`);
  expect(parse(node.read(ENCRYPTION))).toEqual(parse(encryption(short)));

  const secrets = ["-e", KEY, "-e", short, "-e", "PRIVATE KEY", "-e", "client-key-data"];
  const search = node.exec(["grep", "-rl", ...secrets, "/etc/kubernetes/static-pod-resources"]);
  await expect(search).rejects.toMatchObject({ code: 1 });
  expect(node.podLog("guard")).not.toContain(short);
});
