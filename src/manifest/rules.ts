/** The part of the kubelet's validation that people often run into, and that holds in every version. */
import { allContainers, type Container, type Pod, type Probe } from "./pod.ts";
import { POD_SCHEMA } from "./pod-schema.ts";
import { amountOf } from "./quantity.ts";

const MAX_ANNOTATION_BYTES = 256 * 1024;
const DNS_NAME = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const LABEL_VALUE = /^[a-z0-9]([-\w.]{0,61}[a-z0-9])?$/i;
const PORT_NAME = /^(?=.{1,15}$)(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*$/;
const RESOURCE_NAME = /^(cpu|memory|ephemeral-storage)$|^hugepages-|\//;
const PROBE_HANDLERS = ["exec", "httpGet", "tcpSocket", "grpc"] as const;

export function isDnsName(name: string): boolean {
  return DNS_NAME.test(name);
}

/** What is wrong, worded to follow the field's path: it begins with a space, or with the rest of a longer path. */
type Problem = string | false | undefined;
type Struct = Record<string, unknown>;

/** By struct, or by struct and field. A rule sees only values that have the type which the schema gives them. */
export const RULES: Record<string, (value: never) => Problem> = {
  // The kubelet appends the node's name before it looks.
  "Pod.metadata": ({ name }: Pod["metadata"]) =>
    !isDnsName(`${name}-a`) && ".name must be lower-case letters, digits, dashes and dots",
  "ObjectMeta.namespace": (name: string) => name !== "" && dnsLabel(name),
  "ObjectMeta.labels": labels,
  "ObjectMeta.annotations": annotations,
  PodSpec: (spec: Pod["spec"]) => names(spec) || hostPorts(spec),
  "PodSpec.initContainers": initContainers,
  Toleration: ({ operator }: Struct) =>
    !/^(Exists|Equal|Lt|Gt|)$/.test(String(operator ?? "")) && ".operator must be Exists or Equal",

  Container: required("image"),
  "Container.name": dnsLabel,
  "Container.image": (image: string) => image.trim() !== image && " must not begin or end with a space",
  "Container.volumeMounts": (mounts: NonNullable<Container["volumeMounts"]>) =>
    repeated(mounts.map(({ mountPath }) => mountPath)) !== undefined && " has two mounts with the same mountPath",
  EnvVar: (variable: Struct) =>
    required("name")(variable) || (Boolean(variable.value && variable.valueFrom) && " has both value and valueFrom"),
  ResourceRequirements: resources,
  SecurityContext: ({ privileged, allowPrivilegeEscalation }: Struct) =>
    privileged === true && allowPrivilegeEscalation === false && ".allowPrivilegeEscalation is false, but privileged",

  ContainerPort: required("containerPort"),
  "ContainerPort.containerPort": port,
  "ContainerPort.hostPort": (number: number) => number !== 0 && port(number),
  "ContainerPort.name": (name: string) => name !== "" && portName(name),
  "HTTPGetAction.port": port,
  "TCPSocketAction.port": port,

  Probe: probe,
  "Container.livenessProbe": singleSuccess,
  "Container.startupProbe": singleSuccess,

  Volume: (volume: Struct) =>
    Object.keys(POD_SCHEMA.Volume ?? {}).filter((key) => key !== "name" && volume[key]).length > 1 &&
    " has more than one source",
  "Volume.name": dnsLabel,
  HostPathVolumeSource: required("path"),
  "HostPathVolumeSource.path": (path: string) => path.split("/").includes("..") && " must not contain ..",
  "DownwardAPIVolumeSource.defaultMode": fileMode,
  "ProjectedVolumeSource.defaultMode": fileMode,
};

function required(key: string): (struct: Struct) => Problem {
  return (struct) => !struct[key] && `.${key} is missing`;
}

function repeated(values: string[]): string | undefined {
  return values.toSorted().find((value, index, sorted) => value === sorted[index + 1]);
}

function dnsLabel(name: string): Problem {
  return !DNS_LABEL.test(name) && " must be at most 63 lower-case letters, digits and dashes";
}

function keys(list: string[]): Problem {
  const isQualified = (key: string): boolean => {
    const slash = key.indexOf("/");
    return LABEL_VALUE.test(key.slice(slash + 1)) && (slash < 0 || isDnsName(key.slice(0, slash)));
  };
  return !list.every(isQualified) && " has a key that is not a name such as tier or example.com/tier";
}

function labels(map: Record<string, string>): Problem {
  const [wrong] = Object.entries(map).find(([, value]) => value !== "" && !LABEL_VALUE.test(value)) ?? [];
  const rule = "must be at most 63 letters, digits, dashes, underscores and dots, with a letter or digit at each end";
  return keys(Object.keys(map)) || (wrong !== undefined && `.${wrong} ${rule}`);
}

function annotations(map: Record<string, string>): Problem {
  if (Buffer.byteLength(Object.entries(map).flat().join("")) > MAX_ANNOTATION_BYTES) return " hold more than 256 KiB";
  return keys(Object.keys(map).map((key) => key.toLowerCase()));
}

function names(spec: Pod["spec"]): Problem {
  const containers = allContainers({ spec });
  const volumes = (spec.volumes ?? []).map(({ name }) => name);
  const container = repeated(containers.map(({ name }) => name));
  if (container) return `.containers has two containers named ${container}`;
  const volume = repeated(volumes);
  if (volume) return `.volumes has two volumes named ${volume}`;
  const mount = containers.flatMap(({ volumeMounts = [] }) => volumeMounts).find(({ name }) => !volumes.includes(name));
  return mount && `: volumeMounts names ${mount.name}, which is not in spec.volumes`;
}

function hostPorts({ hostNetwork, containers }: Pod["spec"]): Problem {
  const ports = hostNetwork ? containers.flatMap((container): Struct[] => container.ports ?? []) : [];
  const differs = ports.some(({ hostPort, containerPort }) => hostPort && hostPort !== containerPort);
  return differs && ".hostNetwork is true, so each hostPort must equal its containerPort";
}

function initContainers(containers: Container[]): Problem {
  const index = containers.findIndex(
    (each) => !each.restartPolicy && (each.startupProbe ?? each.livenessProbe ?? each.readinessProbe),
  );
  return index >= 0 && `[${index}] has a probe, which is allowed only in a sidecar (restartPolicy: Always)`;
}

function resources({ requests = {}, limits = {} }: { requests?: Struct; limits?: Struct }): Problem {
  for (const [kind, amounts] of Object.entries({ requests, limits })) {
    for (const [name, quantity] of Object.entries(amounts)) {
      if (!RESOURCE_NAME.test(name)) return `.${kind}.${name} is not a resource such as cpu or memory`;
      if (amountOf(quantity) < 0) return `.${kind}.${name} must not be negative`;
    }
  }
  // The kubelet rounds up to thousandths, and our arithmetic is not exact.
  const above = Object.keys(requests).find(
    (name) => amountOf(requests[name]) > amountOf(limits[name]) * 1.000001 + 1e-3,
  );
  return above && `.requests.${above} is above its limit`;
}

function port(value: number | string): Problem {
  if (typeof value === "number") return (value < 1 || value > 65_535) && " must be from 1 to 65535";
  return /^\d+$/.test(value) ? " must be a number without quotes, or a port's name" : portName(value);
}

function portName(name: string): Problem {
  return !PORT_NAME.test(name) && " must be at most 15 lower-case letters, digits and dashes";
}

function probe(value: Probe & Struct): Problem {
  if (PROBE_HANDLERS.filter((handler) => value[handler]).length !== 1) {
    return ` must have exactly one of ${PROBE_HANDLERS.join(", ")}`;
  }
  const negative = Object.keys(POD_SCHEMA.Probe ?? {}).find((key) => typeof value[key] === "number" && value[key] < 0);
  return negative && `.${negative} must not be negative`;
}

function singleSuccess({ successThreshold = 1 }: { successThreshold?: number }): Problem {
  return successThreshold > 1 && ".successThreshold must be 1";
}

function fileMode(mode: number): Problem {
  return (mode < 0 || mode > 0o777) && " must be from 0 to 0777, with the leading zero";
}
