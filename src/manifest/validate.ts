import { expectedOf, type Field, fieldsOf } from "./fields.ts";
import type { Pod } from "./pod.ts";
import { RULES } from "./rules.ts";

export { isDnsName } from "./rules.ts";

/** From 1.34 on, the kubelet refuses a static pod that refers to an object of the API. */
const FIRST_MINOR_WITHOUT_REFERENCES = 34;

const REFERENCE_MEMBER =
  /^(PodSpec\.serviceAccount(Name)?|Volume\.(secret|configMap|persistentVolumeClaim|ephemeral|csi|glusterfs|azureFile)|VolumeProjection\.(?!downwardAPI).*)$/;
const NAMED_REFERENCE_TYPE = /^(LocalObjectReference|PodResourceClaim|(Secret|ConfigMap)(KeySelector|EnvSource))$/;

/**
 * Why the kubelet would refuse a pod that parses, if it would. Without its version, only what every kubelet refuses.
 * All types are checked, but only the common rules beyond them, so a pod that passes may still be refused.
 */
export function validate(pod: Pod, kubeletVersion?: string): string | undefined {
  const fields = fieldsOf(pod);
  for (const field of fields) {
    const expected = expectedOf(field);
    if (expected) return `${field.path} must be ${expected}`;
  }
  for (const { path, member = "", type, value } of fields) {
    const problem = RULES[type]?.(value as never) || RULES[member]?.(value as never);
    if (problem) return path + problem;
  }
  const minor = Number(kubeletVersion?.match(/^v?1\.(\d+)/)?.[1]);
  return minor >= FIRST_MINOR_WITHOUT_REFERENCES ? apiReference(pod) : undefined;
}

/** Names the first field by which the pod refers to an object of the API. */
export function apiReference(pod: Pod): string | undefined {
  const path = fieldsOf(pod).find(isReference)?.path;
  return path && `${path} refers to an object of the API, which a static pod cannot do from kubelet 1.34 on`;
}

function isReference({ member = "", type, value }: Field): boolean {
  if (NAMED_REFERENCE_TYPE.test(type)) return Boolean((value as { name?: string }).name);
  return REFERENCE_MEMBER.test(member) && value !== "";
}
