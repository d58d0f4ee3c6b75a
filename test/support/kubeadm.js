import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { knownComponentOf } from "../../src/components/component-of.ts";

/** A pod as kubeadm writes it, with more words on its command line, and after `change(container, pod)`. */
export function kubeadmPod(name, words = [], change = () => {}) {
  const pod = parse(readFileSync(new URL(`../fixtures/kubeadm/${name}.yaml`, import.meta.url), "utf8"));
  const [container] = pod.spec.containers;
  container.command.push(...words);
  change(container, pod);
  return pod;
}

export const kubeadmComponent = (...args) => knownComponentOf(kubeadmPod(...args));

/** A change that mounts a host path at the same path. */
export const mounting = (path, type, readOnly) => (container, pod) => {
  container.volumeMounts.push({ name: "extra", mountPath: path, readOnly });
  pod.spec.volumes.push({ name: "extra", hostPath: { path, type } });
};
