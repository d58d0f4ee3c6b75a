/** A kubeadm node whose kube-apiserver has the flags for a surge pod, with guard as its pod or under its unit. */
import { cpSync, rmSync, symlinkSync } from "node:fs";
import { dirname } from "node:path";
import { parse, stringify } from "yaml";
import { PORT_SHARING, SHUTDOWN_DELAY } from "../../../src/components/kube-apiserver/surge.ts";
import { writeConfigFiles } from "./changes.js";
import { addOtherHost, measureClients } from "./clients.js";
import { untilChecksPass } from "./cluster-checks.js";
import { shipped } from "./control-plane.js";
import { fileOf, GuardedNode } from "./guarded-node.js";
import { IMAGE } from "./images.js";
import { initWithKubeadm, useOwnIdentities } from "./kubeadm.js";
import { COMMAND, MANIFESTS, NODE, RealNode } from "./real-node.js";
import { SystemdHost } from "./systemd-host.js";
import { kubernetesBin, surgeNodejs } from "./tools.js";

export const NAME = "kube-apiserver";
export const LIVE = fileOf(NAME);
const GUARD_POD = fileOf("startup-monitor-guard");
const GUARD = "main.js guard";
const UNIT = "startup-monitor-guard";

export class SurgeNode extends GuardedNode {
  /** @type {SystemdHost | undefined} */
  #host;

  constructor(home = "its pod") {
    super();
    this.home = home;
  }

  /** With nothing watching yet. */
  async boot(adjust = (_pod) => {}) {
    const node = await RealNode.start();
    this.real = node;
    node.nodejs = surgeNodejs();
    await initWithKubeadm(node, (pod) => {
      if (pod.metadata.name !== NAME) return;
      pod.spec.containers[0].command.push(PORT_SHARING, SHUTDOWN_DELAY);
      writeConfigFiles(node);
      adjust(pod);
    });
    await useOwnIdentities(node);
    await addOtherHost(node);
    // Until it has heard from the API, the kubelet replaces no pod.
    await node.until("the kubelet to reach the API", () => node.get("-n", "kube-system", "pod", `${NAME}-${NODE}`));
    return node;
  }

  async startGuard(...flags) {
    await (this.home === "its pod" ? this.#startPod(flags) : this.#startUnit(flags));
    await this.real.until("guard", async () => (await this.real.status(NAME)).watcher === "running");
  }

  async stopGuard() {
    if (this.home === "its pod") rmSync(this.real.path(GUARD_POD));
    else await this.#host.exec("systemctl", "stop", UNIT);
    await this.real.until("guard to end", async () => (await this.real.status(NAME)).watcher === "none");
  }

  /** The kubelet or systemd starts it again. */
  async killGuard() {
    if (this.home === "its unit") await this.#host.exec("systemctl", "kill", "--signal=KILL", UNIT);
    else await this.real.exec(["sh", "-c", `kill -KILL ${(await this.processes(GUARD)).join(" ")}`]);
  }

  async stop() {
    await this.#host?.stop();
    await this.real?.stop();
  }

  /** Until guard has seen every component work, and no surge pod is left. */
  async settle() {
    await untilChecksPass(this.real);
    await this.untilNoSurgePod();
  }

  /** @param {() => Promise<any>} change */
  measure = (change) => measureClients(this.real, change);

  surge = async () => (await this.real.status(NAME)).surge;

  untilServing = () => this.real.until("a surge pod", async () => (await this.surge())?.phase === "Serving");

  surgeManifests = () => this.real.list(MANIFESTS).filter((name) => name.includes("surge"));

  /** The ids of the node's processes whose command line has this. */
  processes = async (pattern) =>
    (await this.real.exec(["pgrep", "-f", "--", pattern]).catch(() => "")).split("\n").filter(Boolean);

  surgeProcesses = () => this.processes("^kube-apiserver .*--endpoint-reconciler-type=none");

  untilNoSurgePod = () =>
    this.real.until(
      "the surge pod to end",
      async () => this.surgeManifests().length + (await this.surgeProcesses()).length === 0,
    );

  /** The test image has the Node.js of the tests, which may be too old, so the pod takes the node's. */
  async #startPod(flags) {
    const { stdout } = await this.real.command("guard", "--print-manifest", `--image=${IMAGE}`, ...flags);
    const pod = parse(stdout);
    pod.spec.containers[0].env.push({ name: "PATH", value: `/host${surgeNodejs()}:/usr/local/bin:/usr/bin:/bin` });
    this.real.write(GUARD_POD, stringify(pod));
  }

  async #startUnit(flags) {
    this.#host ??= await this.#bootSystemd();
    this.#host.write("/etc/default/startup-monitor", `GUARD_ARGS="${flags.join(" ")}"\n`);
    await this.#host.exec("systemctl", "start", UNIT);
  }

  async #bootSystemd() {
    const node = this.real;
    const shared = ["/var/lib/startup-monitor", "/var/lib/kubelet", "/var/lib/etcd", "/var/log/pods", "/run/lock"];
    await node.exec(["mkdir", "-p", ...shared]);
    const programs = [kubernetesBin(), dirname(surgeNodejs())];
    const host = await SystemdHost.startOn(node, [
      ...shared,
      ...programs,
      "/etc/kubernetes",
      "/run/containerd",
      node.folder,
    ]);
    cpSync(dirname(COMMAND), host.path("/opt/startup-monitor"), { recursive: true });
    symlinkSync(surgeNodejs(), host.path("/opt/startup-monitor/bin"));
    host.write(`/etc/systemd/system/${UNIT}.service`, shipped(`${UNIT}.service`));
    // The kubelet's process cannot be seen from there.
    const kubelet = `--config=${node.folder}/kubelet.json --kubeconfig=/etc/kubernetes/admin.kubeconfig --hostname-override=${NODE}`;
    host.write("/etc/default/kubelet", `KUBELET_EXTRA_ARGS="${kubelet}"\n`);
    await host.exec("systemctl", "daemon-reload");
    return host;
  }
}
