import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { until } from "../../../demo/until.ts";
import { TOOLBOX } from "./images.js";
import { PATH, run } from "./tools.js";

export const NODE = "node1";
export const MANIFESTS = "/etc/kubernetes/manifests";
export const RESOURCES = "/etc/kubernetes/static-pod-resources";
export const PKI = "/etc/kubernetes/pki";
export const COMMAND = fileURLToPath(new URL("../../../dist/main.js", import.meta.url));

const KUBELET = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  staticPodPath: MANIFESTS,
  containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
  address: "127.0.0.1",
  // The node is a guest here: it leaves the host's cgroups, firewall and disk alone.
  resolvConf: "",
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  failSwapOn: false,
  failCgroupV1: false,
  makeIPTablesUtilChains: false,
  oomScoreAdj: 0,
  evictionHard: { "memory.available": "1Mi" },
  imageGCHighThresholdPercent: 100,
};

const CONTAINERD = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${TOOLBOX}"
restrict_oom_score_adj = true
disable_apparmor = true
`;

/** In the shape of OpenShift's. */
export function kubeconfigFor(tokenFile) {
  const cluster = {
    server: "https://localhost:6443",
    "tls-server-name": "localhost-recovery",
    "certificate-authority": `${PKI}/tls.crt`,
  };
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": "local",
    contexts: [{ name: "local", context: { cluster: "local", user: "local" } }],
    clusters: [{ name: "local", cluster }],
    users: [{ name: "local", user: { tokenFile } }],
  });
}

/** A real kubelet and containerd, whose only network is a loopback of their own. */
export class RealNode {
  folder = fs.mkdtempSync(join(tmpdir(), "startup-monitor-node-"));
  /** The one that kubectl uses. */
  kubeconfig = "/etc/kubernetes/admin.kubeconfig";
  /** Where the commands that run on the node find their Node.js first. */
  nodejs = dirname(process.execPath);
  #unshare;
  #pid;

  static async start() {
    const node = new RealNode();
    for (const folder of ["etc", "etc-work", "log", "lib"]) fs.mkdirSync(join(node.folder, folder));
    for (const folder of [MANIFESTS, RESOURCES, PKI]) fs.mkdirSync(node.path(folder), { recursive: true });
    fs.writeFileSync(join(node.folder, "hosts"), `127.0.0.1 localhost ${NODE}\n`);
    fs.writeFileSync(join(node.folder, "kubelet.json"), JSON.stringify(KUBELET));
    fs.writeFileSync(join(node.folder, "containerd.toml"), CONTAINERD);
    await node.#makeCredentials();
    await node.#boot();
    return node;
  }

  /** Where a path of the node is on the host. */
  path(onNode) {
    return join(this.folder, onNode.replace(/^\/(etc|var)\//, ""));
  }

  write(onNode, contents) {
    fs.mkdirSync(dirname(this.path(onNode)), { recursive: true });
    fs.writeFileSync(this.path(onNode), contents, { mode: 0o600 });
  }

  read(onNode) {
    const link = fs.lstatSync(this.path(onNode)).isSymbolicLink();
    return fs.readFileSync(this.path(link ? fs.readlinkSync(this.path(onNode)) : onNode), "utf8");
  }

  list(onNode) {
    return fs.readdirSync(this.path(onNode));
  }

  inside(command, namespaces = ["--mount", "--net", "--pid", "--uts", "--ipc"]) {
    const enter = ["nsenter", `--target=${this.#pid}`, ...namespaces];
    return [...enter, "env", `KUBECONFIG=${this.kubeconfig}`, `PATH=${this.nodejs}:${PATH}`, ...command];
  }

  exec(command, options) {
    return run(this.inside(command), options);
  }

  kubectl(...args) {
    return this.exec(["kubectl", "--cache-dir=/run/kubectl", ...args]);
  }

  apply(...objects) {
    const input = objects
      .map((object) => (typeof object === "string" ? object : JSON.stringify(object)))
      .join("\n---\n");
    return this.exec(["kubectl", "--cache-dir=/run/kubectl", "apply", "--validate=false", "-f", "-"], {
      input: `---\n${input}`,
    });
  }

  async get(...args) {
    return JSON.parse(await this.kubectl("get", "-o", "json", ...args));
  }

  /** The built command, on the node's host. */
  async command(...args) {
    try {
      return { code: 0, stdout: await this.exec([COMMAND, ...args]) };
    } catch ({ code, stdout, stderr }) {
      return { code, stdout, stderr };
    }
  }

  async status(name) {
    return JSON.parse((await this.command("status", "--output=json", `--target-name=${name}`)).stdout).targets[0];
  }

  answers(url) {
    return this.exec(["curl", "-fsk", "--noproxy", "*", "--max-time", "1", url]).then(
      () => true,
      () => false,
    );
  }

  isApiReady() {
    return this.answers("https://127.0.0.1:6443/readyz");
  }

  until(what, condition, timeoutMs = 200_000) {
    return until(what, condition, { timeoutMs, everyMs: 500 }).catch((error) => {
      throw new Error(`${error.message}\n${this.podLog("startup-monitor").slice(-6000)}`, { cause: error.cause });
    });
  }

  /** All that the pods with this in their name have logged, and the kubelet still keeps. */
  podLog(part) {
    const root = this.path("/var/log/pods");
    const files = fs
      .readdirSync(root, { recursive: true })
      .filter((file) => file.includes(part) && file.endsWith(".log"));
    return files.map((file) => fs.readFileSync(join(root, file), "utf8")).join("");
  }

  /** Restarts the kubelet with these fields, in place of any that were given before. */
  async configureKubelet(fields) {
    fs.writeFileSync(join(this.folder, "kubelet.json"), JSON.stringify({ ...KUBELET, ...fields }));
    await this.restartKubelet();
  }

  async restartKubelet() {
    const pid = () => this.exec(["cat", "/run/kubelet.pid"]);
    const old = await pid();
    await this.exec(["sh", "-c", `kill ${Number(old)}`]);
    await until("a new kubelet", async () => (await pid()) !== old && (await this.#isKubeletUp()));
  }

  async reboot() {
    await this.#powerOff();
    await this.#boot();
  }

  async stop() {
    await this.#powerOff();
    if (!process.env.KEEP_NODE) fs.rmSync(this.folder, { recursive: true, force: true });
  }

  async #makeCredentials() {
    await run([
      ...["openssl", "req", "-x509", "-nodes", "-days", "2", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"],
      ...["-subj", "/CN=test", "-addext", "subjectAltName=DNS:localhost,DNS:localhost-recovery,IP:127.0.0.1"],
      ...["-keyout", this.path(`${PKI}/tls.key`), "-out", this.path(`${PKI}/tls.crt`)],
    ]);
    const token = randomBytes(16).toString("hex");
    this.write(`${PKI}/token`, token);
    this.write(`${PKI}/tokens.csv`, `${token},admin,admin,system:masters\n`);
    this.write("/etc/kubernetes/admin.kubeconfig", kubeconfigFor(`${PKI}/token`));
  }

  async #boot() {
    const log = fs.openSync(join(this.folder, "log/boot.log"), "a");
    const namespaces = ["--mount", "--net", "--pid", "--uts", "--ipc", "--kill-child", "--mount-proc"];
    const script = fileURLToPath(new URL("boot.sh", import.meta.url));
    // The node dies with the process that started it, however that ends.
    const command = ["--pdeathsig", "KILL", "unshare", ...namespaces, script, this.folder];
    this.#unshare = spawn("setpriv", command, { env: { ...process.env, PATH }, stdio: ["ignore", log, log] });
    fs.closeSync(log);
    this.#pid = await until("the node's first process", async () =>
      Number(await run(["pgrep", "-P", `${this.#unshare.pid}`])),
    );
    await until(`the kubelet (see ${this.folder}/log)`, () => this.#isKubeletUp(), { timeoutMs: 90_000, everyMs: 300 });
  }

  #isKubeletUp() {
    return this.answers("http://127.0.0.1:10248/healthz");
  }

  async #powerOff() {
    const containers = await this.exec(["ctr", "-n", "k8s.io", "containers", "list", "-q"]).catch(() => "");
    process.kill(this.#pid, "SIGKILL");
    await once(this.#unshare, "exit");
    // The cgroups of this node's containers outlive them.
    const hierarchies = ["", ...fs.readdirSync("/sys/fs/cgroup")];
    const cgroups = containers
      .split("\n")
      .filter(Boolean)
      .flatMap((id) => hierarchies.map((name) => join("/sys/fs/cgroup", name, "k8s.io", id)));
    await Promise.allSettled(cgroups.map((cgroup) => fs.promises.rmdir(cgroup)));
  }
}
