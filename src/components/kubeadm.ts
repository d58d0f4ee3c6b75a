import type { Pod } from "../manifest/pod.ts";
import { knownComponentOf } from "./component-of.ts";

const OWN_ANNOTATION = /^kubeadm\.kubernetes\.io\//;
const OWN_KUBECONFIG = /^\/etc\/kubernetes\/(scheduler|controller-manager)\.conf$/;

/** Whether `kubeadm upgrade` writes this manifest anew. Other distributions use its labels, so those prove nothing. */
export function isWrittenByKubeadm(pod: Pod): boolean {
  const { metadata, spec } = pod;
  if (knownComponentOf(pod)?.name !== metadata.name) return false;
  return (
    Object.keys(metadata.annotations ?? {}).some((key) => OWN_ANNOTATION.test(key)) ||
    (spec.volumes ?? []).some(({ hostPath }) => OWN_KUBECONFIG.test(hostPath?.path ?? ""))
  );
}
