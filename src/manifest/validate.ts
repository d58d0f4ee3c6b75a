import * as z from "zod/mini";
import { messageOf } from "../text.ts";
import { allContainers, type Pod } from "./pod.ts";
import { checked } from "./shape.ts";

const MAX_ANNOTATION_BYTES = 256 * 1024;
const QUANTITY = /^(?=.)[-+]?\d*(\.\d*)?([numkMGTPE]|[KMGTPE]i|[eE][-+]?\d+)?$/;
const DNS_NAME = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

/** Fields by which a pod refers to an object of the API, which a static pod cannot have. */
const API_REFERENCE =
  /^(serviceAccount(Name|Token)?|imagePullSecrets|secret(Name|Ref|KeyRef)?|configMap(Ref|KeyRef)?|persistentVolumeClaim|ephemeral|resourceClaims|clusterTrustBundle|nodePublishSecretRef)$/;

export function isDnsName(name: string): boolean {
  return DNS_NAME.test(name);
}

const label = z.string().check(z.regex(DNS_LABEL, "must be lower-case letters, digits and dashes"));
const textMap = z.optional(z.record(z.string(), z.string()));
const textList = z.optional(z.array(z.nullable(z.string())));
const number = z.optional(z.number());
const probe = z.optional(
  z.object({
    initialDelaySeconds: number,
    timeoutSeconds: number,
    periodSeconds: number,
    successThreshold: number,
    failureThreshold: number,
  }),
);
const quantity = z
  .unknown()
  .check(z.refine((value) => QUANTITY.test(String(value).trim()), "must be a quantity such as 100m or 512Mi"));
const quantities = z.optional(z.record(z.string(), quantity));
const container = z.object({
  name: label,
  image: z.string().check(z.minLength(1, "must name an image")),
  command: textList,
  args: textList,
  env: z.optional(z.array(z.object({ name: z.string(), value: z.optional(z.string()) }))),
  ports: z.optional(z.array(z.object({ hostPort: number }))),
  volumeMounts: z.optional(z.array(z.object({ readOnly: z.optional(z.boolean()) }))),
  resources: z.optional(z.object({ requests: quantities, limits: quantities })),
  startupProbe: probe,
  livenessProbe: probe,
  readinessProbe: probe,
});
const strictPod = z.object({
  metadata: z.object({
    name: z.string().check(z.regex(DNS_NAME, "must be lower-case letters, digits, dashes and dots")),
    namespace: z.optional(z.union([z.literal(""), label], "must be lower-case letters, digits and dashes")),
    labels: textMap,
    annotations: textMap,
  }),
  spec: z.object({
    containers: z.array(container),
    initContainers: z.optional(z.array(container)),
    hostNetwork: z.optional(z.boolean()),
    priority: number,
  }),
});

/** Why the kubelet would refuse a pod that parses, if it would. Without its version, only what every kubelet refuses. */
export function validate(pod: Pod, kubeletVersion?: string): string | undefined {
  try {
    checked(strictPod, pod);
  } catch (error) {
    return messageOf(error);
  }
  const minor = Number(kubeletVersion?.match(/^v?1\.(\d+)/)?.[1]);
  const reference = minor >= 34 && apiReference(pod.spec, "spec");
  if (reference) return `${reference} refers to an object of the API, which a static pod cannot use`;
  const annotations = Object.entries(pod.metadata.annotations ?? {}).flat();
  if (Buffer.byteLength(annotations.join("")) > MAX_ANNOTATION_BYTES) {
    return "metadata.annotations hold more than 256 KiB";
  }
  return mismatchedName(pod);
}

function apiReference(value: unknown, path: string): string | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  for (const [key, child] of Object.entries(value)) {
    const childPath = Array.isArray(value) ? `${path}[${key}]` : `${path}.${key}`;
    const isSet = child !== "" && !(Array.isArray(child) && child.length === 0);
    if (API_REFERENCE.test(key) && isSet) return childPath;
    // A selector's keys are the user's own words.
    const found = /^(nodeSelector|matchLabels)$/.test(key) ? undefined : apiReference(child, childPath);
    if (found) return found;
  }
  return undefined;
}

function mismatchedName(pod: Pod): string | undefined {
  const repeated = (names: string[]): string | undefined => names.find((name, i) => names.indexOf(name) !== i);
  const containers = allContainers(pod);
  const volumes = (pod.spec.volumes ?? []).map(({ name }) => name);
  const twinContainer = repeated(containers.map(({ name }) => name));
  if (twinContainer) return `spec.containers has two containers named ${twinContainer}`;
  const twinVolume = repeated(volumes);
  if (twinVolume) return `spec.volumes has two volumes named ${twinVolume}`;
  const orphan = containers
    .flatMap(({ volumeMounts = [] }) => volumeMounts)
    .find(({ name }) => !volumes.includes(name));
  return orphan && `volumeMounts names ${orphan.name}, which is not in spec.volumes`;
}
