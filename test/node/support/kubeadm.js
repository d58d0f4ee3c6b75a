import { parse, stringify } from "yaml";
import { TOOLBOX } from "./images.js";
import { MANIFESTS, NODE } from "./real-node.js";
import { isKubernetesFrom, which } from "./tools.js";

export const COMPONENTS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];

const CONFIG_VERSION = `kubeadm.k8s.io/${isKubernetesFrom(31) ? "v1beta4" : "v1beta3"}`;
const CONFIG = `
apiVersion: ${CONFIG_VERSION}
kind: InitConfiguration
localAPIEndpoint: { advertiseAddress: 192.0.2.10 }
---
apiVersion: ${CONFIG_VERSION}
kind: ClusterConfiguration
kubernetesVersion: RELEASE
`;

/** The real kubeadm writes the control plane. Only where its programs come from is changed, and what `adjust` does. */
export async function initWithKubeadm(node, adjust = (_pod) => {}) {
  node.write("/var/lib/kubeadm.yaml", CONFIG.replace("RELEASE", await releaseOf(node)));
  for (const phase of ["certs all", "kubeconfig all", "control-plane all", "etcd local"]) {
    await node.exec(["kubeadm", "init", "phase", ...phase.split(" "), "--config=/var/lib/kubeadm.yaml"]);
  }
  for (const name of COMPONENTS) {
    const pod = parse(node.read(`${MANIFESTS}/${name}.yaml`));
    const [container] = pod.spec.containers;
    container.image = TOOLBOX;
    container.volumeMounts.push({ name: "program", mountPath: `/bin/${name}` });
    pod.spec.volumes.push({ name: "program", hostPath: { path: which(name) } });
    if (name === "etcd") suitDebiansEtcd(container);
    adjust(pod);
    node.write(`${MANIFESTS}/${name}.yaml`, stringify(pod, { indentSeq: false }));
  }
  node.write("/etc/kubernetes/admin.kubeconfig", node.read("/etc/kubernetes/super-admin.conf"));
  await node.restartKubelet();
}

/** As `kubeadm init` leaves it. The kubelet had an identity that every authorizer lets in, which hides a lock-out. */
export async function useOwnIdentities(node) {
  const group = "kubeadm:cluster-admins";
  await node.until("the administrator's binding", () =>
    node.kubectl("create", "clusterrolebinding", group, "--clusterrole=cluster-admin", `--group=${group}`),
  );
  node.write("/etc/kubernetes/admin.kubeconfig", node.read("/etc/kubernetes/kubelet.conf"));
  node.kubeconfig = "/etc/kubernetes/super-admin.conf";
  await node.restartKubelet();
}

const ETCD_TAG = "3.4.23";
const releaseOf = async (node) => (await node.exec(["kubeadm", "version", "-o", "short"])).match(/v\d+\.\d+\.\d+/)[0];

/** Gives the toolbox the names of the images that an upgrade asks for. Gives the `adjust` that uses them. */
export async function prepareForUpgrades(node) {
  const release = await releaseOf(node);
  const imageOf = (name) => `localhost/${name}:${name === "etcd" ? ETCD_TAG : release}`;
  for (const name of COMPONENTS) await node.exec(["ctr", "-n", "k8s.io", "images", "tag", TOOLBOX, imageOf(name)]);
  return ({ metadata, spec }) => {
    spec.containers[0].image = imageOf(metadata.name);
    // As kubeadm writes one of its extraVolumes.
    spec.volumes.at(-1).hostPath.type = "";
  };
}

/** What `kubeadm upgrade` reads, with this node's images and programs. */
export async function storeKubeadmConfig(node, extraArgs = []) {
  const programOf = (name) => ({
    extraVolumes: [{ name: "program", hostPath: which(name), mountPath: `/bin/${name}` }],
  });
  const more = stringify({
    imageRepository: "localhost",
    etcd: { local: { imageTag: ETCD_TAG } },
    apiServer: { ...programOf("kube-apiserver"), extraArgs },
    controllerManager: programOf("kube-controller-manager"),
    scheduler: programOf("kube-scheduler"),
  });
  node.write("/var/lib/cluster.yaml", node.read("/var/lib/kubeadm.yaml") + more);
  await node.exec(["kubeadm", "init", "phase", "upload-config", "kubeadm", "--config=/var/lib/cluster.yaml"]);
  const kubelet = stringify({ apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration" });
  const metadata = { name: "kubelet-config", namespace: "kube-system" };
  await node.apply({ apiVersion: "v1", kind: "ConfigMap", metadata, data: { kubelet } });
  const socket = "kubeadm.alpha.kubernetes.io/cri-socket=unix:///run/containerd/containerd.sock";
  await node.kubectl("annotate", "--overwrite", "node", NODE, socket);
}

/** An etcd of one member, named `events`, with its clients on port 2479. */
export function addSecondEtcd(node) {
  const moved = node.read(`${MANIFESTS}/etcd.yaml`).replace(/\b23(79|80|81)\b/g, "24$1");
  const pod = parse(moved.replaceAll("/var/lib/etcd", "/var/lib/events"));
  node.write(`${MANIFESTS}/events.yaml`, stringify({ ...pod, metadata: { ...pod.metadata, name: "events" } }));
}

/** That is 3.4, which has neither these flags nor /readyz. */
function suitDebiansEtcd(container) {
  container.command = container.command.filter((flag) => !/^--(feature-gates|watch-progress)/.test(flag));
  const { startupProbe, livenessProbe, readinessProbe } = container;
  for (const probe of [startupProbe, livenessProbe, readinessProbe].filter(Boolean)) probe.httpGet.path = "/health";
}
