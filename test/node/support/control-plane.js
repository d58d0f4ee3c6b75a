import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { IMAGE, TOOLBOX } from "./images.js";
import { kubeconfigFor, MANIFESTS, NODE, PKI, RESOURCES } from "./real-node.js";
import { kubernetesBin, which } from "./tools.js";

export const NAMESPACE = "openshift-kube-apiserver";
export const LIVE = `${MANIFESTS}/kube-apiserver-pod.yaml`;
const MONITOR_POD = `${MANIFESTS}/kube-apiserver-startup-monitor-pod.yaml`;
/** The service account of the shipped RBAC, and no administrator. */
export const KUBECONFIG = `${PKI}/monitor.kubeconfig`;

export const shipped = (name) => readFileSync(new URL(`../../../manifests/${name}`, import.meta.url), "utf8");

/** A pod of the toolbox image, with host paths mounted by name. */
export function hostPod(metadata, container, mounts = {}, spec = {}) {
  const volumes = Object.entries(mounts).map(([mountPath, path], index) => ({
    name: `host-${index}`,
    mountPath,
    path,
  }));
  const volumeMounts = volumes.map(({ name, mountPath }) => ({ name, mountPath }));
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata,
    spec: {
      hostNetwork: true,
      ...spec,
      containers: [{ name: metadata.name, image: TOOLBOX, imagePullPolicy: "Never", volumeMounts, ...container }],
      volumes: volumes.map(({ name, path }) => ({ name, hostPath: { path } })),
    },
  };
}

/** Later flags win, so `flags` can also replace one. */
/** @param {Record<string, any>} settings */
export function apiServer({ flags = [], ...container } = {}) {
  const command = [
    "/k8s/kube-apiserver",
    ...(flags.some((flag) => flag.startsWith("--etcd-servers")) ? [] : ["--etcd-servers=http://127.0.0.1:2379"]),
    ...["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"],
    ...["--service-cluster-ip-range=192.0.2.0/24", "--authorization-mode=RBAC", "--shutdown-delay-duration=3s"],
    ...[
      `--tls-cert-file=${PKI}/tls.crt`,
      `--tls-private-key-file=${PKI}/tls.key`,
      `--token-auth-file=${PKI}/tokens.csv`,
    ],
    ...[`--service-account-key-file=${PKI}/tls.crt`, `--service-account-signing-key-file=${PKI}/tls.key`],
    "--service-account-issuer=https://localhost:6443",
    ...flags,
  ];
  const readinessProbe = {
    httpGet: { scheme: "HTTPS", host: "127.0.0.1", port: 6443, path: "/readyz" },
    periodSeconds: 1,
  };
  const metadata = {
    name: "kube-apiserver",
    namespace: NAMESPACE,
    labels: { apiserver: "true", revision: "REVISION" },
  };
  const mounts = { "/k8s": kubernetesBin(), [PKI]: PKI };
  return JSON.stringify(
    hostPod(metadata, { command, readinessProbe, ...container }, mounts, { terminationGracePeriodSeconds: 15 }),
  );
}

/** etcd, revision 1 of kube-apiserver, and the shipped RBAC with a kubeconfig for it. */
export async function startControlPlane(node) {
  const command = [
    "/bin/etcd",
    "--data-dir=/data/etcd",
    "--listen-client-urls=http://127.0.0.1:2379",
    "--advertise-client-urls=http://127.0.0.1:2379",
  ];
  const etcd = hostPod(
    { name: "etcd", namespace: "kube-system" },
    { command },
    { "/bin/etcd": which("etcd"), "/data": "/var/lib" },
  );
  node.write(`${MANIFESTS}/etcd.yaml`, JSON.stringify(etcd));
  await install(node, apiServer(), "--copy");
  await node.until("kube-apiserver", () => node.isApiReady());
  await node.kubectl("create", "namespace", NAMESPACE);
  await node.apply(shipped("rbac.yaml"), shipped("rbac-reporters.yaml"));
  node.write(
    `${PKI}/monitor.token`,
    await node.kubectl("-n", NAMESPACE, "create", "token", "startup-monitor", "--duration=24h"),
  );
  node.write(KUBECONFIG, kubeconfigFor(`${PKI}/monitor.token`));
}

export async function install(node, pod, ...flags) {
  node.write("/etc/kubernetes/next.yaml", pod);
  const result = await node.command("install", "--pod-file=/etc/kubernetes/next.yaml", ...flags);
  if (result.code === 1 || result.code === 2) throw new Error(result.stderr);
  return result;
}

export const WITH_MONITOR = ["--startup-monitor", `--image=${IMAGE}`, `--kubeconfig=${KUBECONFIG}`];

export const mirrorPod = (node) => node.get("-n", NAMESPACE, "pod", `kube-apiserver-${NODE}`);

/** Until the monitor has removed itself, and the kubelet has stopped it, so that the next one starts at once. */
export function monitorGone(node) {
  return node.until("the monitor to end", async () => {
    const manifestGone = !node.list(MANIFESTS).some((name) => name.includes("startup-monitor"));
    return manifestGone && !(await node.exec(["ps", "-eo", "args"])).includes("/opt/startup-monitor");
  });
}

/** A resource definition whose schema keeps whatever it is given. */
export function definition(
  plural,
  group,
  version,
  kind,
  scope,
  schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true },
) {
  const versions = [
    { name: version, served: true, storage: true, subresources: { status: {} }, schema: { openAPIV3Schema: schema } },
  ];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope, names: { plural, kind }, versions },
  };
}

export const fillTemplate = (name, revision) =>
  shipped(name)
    .replaceAll("TARGET_NAMESPACE", NAMESPACE)
    .replaceAll("TARGET_NAME", "kube-apiserver")
    .replaceAll("MONITOR_IMAGE", IMAGE)
    .replaceAll("NODE_NAME", NODE)
    .replaceAll("REVISION", revision);

/** Regular files, the monitor's pod from the shipped template first. */
export function installAsOpenShift(node, revision, pod, ...flags) {
  const manifest = pod.replaceAll("REVISION", revision);
  const monitor = parse(fillTemplate("monitor-pod.yaml", revision));
  monitor.spec.containers[0].args.push(`--kubeconfig=${KUBECONFIG}`, "-v=2", ...flags);
  monitor.spec.containers[0].volumeMounts.push({ name: "pki", mountPath: "/etc/kubernetes/pki", readOnly: true });
  monitor.spec.volumes.push({ name: "pki", hostPath: { path: "/etc/kubernetes/pki" } });
  node.write(`${RESOURCES}/kube-apiserver-pod-${revision}/kube-apiserver-pod.yaml`, manifest);
  node.write(MONITOR_POD, JSON.stringify(monitor));
  node.write(LIVE, manifest);
}
