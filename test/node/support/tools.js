import { execFile, execFileSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { hasReusePort } from "../../../src/surge/forwarder.ts";

const APT = "apt-get install -y --no-install-recommends";
const KUBERNETES = `micromamba create -y -p ~/k8s -c conda-forge kubernetes-server=1.34.3 kubernetes-node=1.34.3 kubernetes-client=1.34.3`;
const PROVIDERS = {
  containerd: `${APT} containerd`,
  runc: `${APT} runc`,
  buildah: `${APT} buildah`,
  etcd: `${APT} etcd-server`,
  etcdctl: `${APT} etcd-client`,
  busybox: `${APT} busybox-static`,
  ip: `${APT} iproute2`,
  curl: `${APT} curl`,
  openssl: `${APT} openssl`,
  "mkfs.ext4": `${APT} e2fsprogs`,
  kubelet: KUBERNETES,
  "kube-apiserver": KUBERNETES,
  kubeadm: KUBERNETES,
  kubectl: KUBERNETES,
};

export const PATH = [process.env.PATH, join(homedir(), "k8s/bin"), "/usr/sbin", "/sbin"].join(":");

export function which(program) {
  const found = PATH.split(":").find((folder) => existsSync(join(folder, program)));
  if (!found) throw new Error(`${program} is missing. Install it with: ${PROVIDERS[program] ?? `${APT} ${program}`}`);
  return realpathSync(join(found, program));
}

export function requireTools() {
  if (process.getuid() !== 0) throw new Error("a real node needs root, to make its namespaces");
  for (const program of Object.keys(PROVIDERS)) which(program);
}

/** The folder of a Node.js that has `reusePort`: this one, or else the one that .ci/run installs. */
export function surgeNodejs() {
  if (hasReusePort()) return dirname(process.execPath);
  const folder = join(homedir(), ".cache/startup-monitor/nodejs-24/node-alone");
  if (existsSync(folder)) return folder;
  throw new Error("a surge pod needs Node.js 22.12 or later. Install it with: scripts/install-nodejs.sh");
}

export const kubernetesBin = () => dirname(which("kube-apiserver"));

/** Whether the Kubernetes under test is release 1.`minor` or a later one. */
export function isKubernetesFrom(minor) {
  return Number(/v1\.(\d+)/.exec(execFileSync(which("kubelet"), ["--version"], { encoding: "utf8" }))[1]) >= minor;
}

/** Gives the program's output, or throws with it. */
export async function run([program, ...args], { input, ...options } = {}) {
  const running = promisify(execFile)(program, args, { env: { ...process.env, PATH }, maxBuffer: 2 ** 26, ...options });
  running.child.stdin.on("error", () => {}).end(input);
  return (await running).stdout;
}
