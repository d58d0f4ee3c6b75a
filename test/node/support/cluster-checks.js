import { COMPONENTS } from "./kubeadm.js";
import { RESOURCES } from "./real-node.js";

const CHECKS = {
  "kube-apiserver": ["kubelet", "kube-controller-manager", "kube-scheduler", "administrator", "tokens"],
  "kube-controller-manager": ["controllers", "lease"],
  "kube-scheduler": ["lease"],
};

/** Until guard has seen these pods work. A change to kube-apiserver may make two of them start again. */
export async function untilChecksPass(node, names = COMPONENTS) {
  for (const name of names) {
    await node.until(`${name} to work`, async () => {
      const { cluster = {} } = JSON.parse(node.read(`${RESOURCES}/${name}-startup-monitor/state.json`));
      const passing = Object.keys(cluster).filter((key) => cluster[key] === "passes");
      const hasPassed = (check) => passing.some((key) => key.split(" ")[0] === check);
      return (CHECKS[name] ?? []).every(hasPassed) && /^(Healthy|FellBack)$/.test((await node.status(name)).phase);
    });
  }
}
