import * as changes from "./changes.js";
import { untilChecksPass } from "./cluster-checks.js";
import { IMAGE } from "./images.js";
import { initWithKubeadm, useOwnIdentities } from "./kubeadm.js";
import { MANIFESTS, RealNode } from "./real-node.js";

export const DRAFT = "/var/lib/draft.yaml";
export const fileOf = (name) => `${MANIFESTS}/${name}.yaml`;

/** A kubeadm node under guard's pod, whose kubelet has its own identity. */
export class GuardedNode {
  /** @type {RealNode} */
  real;

  async start(guardFlags = ["--min-ready-duration=5s"], prepare = async (_node) => undefined) {
    const node = await RealNode.start();
    this.real = node;
    await initWithKubeadm(node, await prepare(node));
    changes.writeConfigFiles(node);
    await useOwnIdentities(node);
    const { stdout } = await node.command("guard", "--print-manifest", `--image=${IMAGE}`, ...guardFlags);
    node.write(fileOf("startup-monitor-guard"), stdout);
    await untilChecksPass(node);
    return node;
  }

  json = async (...args) => {
    const { code, stdout, stderr } = await this.real.command(...args, "--output=json");
    return { code, stderr, ...(stdout && JSON.parse(stdout)) };
  };

  withDraft = (command, text, ...flags) => {
    this.real.write(DRAFT, text);
    return this.json(command, DRAFT, ...flags);
  };

  save = (name, text) => {
    this.real.write(fileOf(name), text);
    return this.json("wait", `--target-name=${name}`);
  };

  withFlags = (...flags) => changes.changed(this.real, { name: "kube-apiserver", flags });

  /** The messages of those with this reason. */
  findings = async (reason, name = "kube-apiserver") =>
    ((await this.real.status(name)).findings ?? [])
      .filter((each) => each.reason === reason)
      .map(({ message }) => message);

  finding = (reason) => this.real.until(`a finding ${reason}`, async () => (await this.findings(reason))[0]);
}
