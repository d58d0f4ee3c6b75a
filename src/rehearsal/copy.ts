/** The manifest of a copy: the real image, flags and files, with no way to change the node or the cluster. */

import type { KnownComponent } from "../components/component.ts";
import { type Overrides, SCRATCH } from "../components/copy-rules.ts";
import type { HostPathExists } from "../manifest/mounts.ts";
import type { Container, Pod, Volume } from "../manifest/pod.ts";
import { withOverrides } from "./isolating-flags.ts";
import { wordsOf } from "./isolation.ts";
import { MIB } from "./memory.ts";

/** A container of a copy, with the volumes that it mounts. */
export interface Member {
  container: Container;
  volumes: Volume[];
}

/**
 * The API has no such namespace, so a copy gets no mirror pod. The kubelet would delete that in its main loop, where
 * each try hangs for 34 s while etcd is down, and keeps it from starting etcd again.
 */
const NAMESPACE = "startup-monitor-rehearsal";
export const INERT_MEMORY = 64 * MIB;
const USER_FIELDS = ["runAsUser", "runAsGroup", "runAsNonRoot"];
const SCRATCH_VOLUME = { emptyDir: { medium: "Memory" } };

export function isolated(
  component: KnownComponent,
  overrides: Overrides,
  memory: number,
  exists: HostPathExists,
): Member {
  const { name, pod, container } = component;
  const command = withOverrides(wordsOf(container), overrides);
  const refused = Object.keys(overrides).flatMap((flag) => component.copy.variableOf?.(flag) ?? []);
  const env = container.env?.filter((variable) => !refused.includes(variable.name ?? ""));
  const { volumeMounts, volumes } = readOnlyMounts(component, command, exists);
  const scratch = `${name}-scratch`;
  return {
    container: {
      name,
      image: container.image,
      imagePullPolicy: container.imagePullPolicy,
      command,
      env,
      workingDir: container.workingDir,
      securityContext: { ...userOf(pod), ...container.securityContext },
      resources: resourcesOf(memory),
      volumeMounts: [...volumeMounts, { name: scratch, mountPath: SCRATCH }],
    },
    volumes: [...volumes, { name: scratch, ...SCRATCH_VOLUME }],
  };
}

/**
 * Has the kubelet pull a container's image and the runtime look for its program, which can never run: Linux refuses to
 * execute anything with an argument of over 32 pages, and the kubelet expands this one to over 2 MiB.
 */
export function inert(pod: Pod, container: Container, exists: HostPathExists): Member {
  const command = [String(container.command?.[0] ?? "true"), "$(PADDING)".repeat(520)];
  const { volumeMounts, volumes } = readOnlyMounts({ name: "inert", pod, container }, command, exists);
  const env = [...(container.env ?? []), { name: "PADDING", value: "x".repeat(4096) }];
  const { name, image, imagePullPolicy, workingDir } = container;
  return {
    container: {
      name,
      image,
      imagePullPolicy,
      workingDir,
      command,
      env,
      volumeMounts,
      resources: resourcesOf(INERT_MEMORY),
      securityContext: userOf(pod),
    },
    volumes,
  };
}

/** With no labels, no Service selects it. With no priority class, the kernel kills it first when memory runs out. */
export function copyPod(name: string, original: Pod, members: Member[], lifetimeMs: number): Pod {
  const { securityContext, hostAliases, dnsPolicy, dnsConfig, runtimeClassName } = original.spec as PodSettings;
  // Each container has its own pod's user, or the scratch etcd would get kube-apiserver's.
  const shared = Object.entries(securityContext ?? {}).filter(([field]) => !USER_FIELDS.includes(field));
  const spec = {
    hostNetwork: true,
    restartPolicy: "Never",
    terminationGracePeriodSeconds: 1,
    // A copy that a kill leaves behind stops by itself.
    activeDeadlineSeconds: Math.ceil(lifetimeMs / 1000),
    securityContext: Object.fromEntries(shared),
    hostAliases,
    dnsPolicy,
    dnsConfig,
    runtimeClassName,
    containers: members.map(({ container }) => container),
    volumes: members.flatMap(({ volumes }) => volumes),
  };
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { name, namespace: NAMESPACE }, spec };
  return pod;
}

export function userOf({ spec }: Pod): Record<string, unknown> {
  return Object.fromEntries(USER_FIELDS.map((field) => [field, spec.securityContext?.[field]]));
}

type PodSettings = Pod["spec"] & Record<string, unknown>;

/** It requests nothing, or the kubelet would evict other pods to admit it, as it does for any static pod. */
function resourcesOf(memory: number): Container["resources"] {
  return { requests: { cpu: "0", memory: "0" }, limits: { memory: String(memory) } };
}

function readOnlyMounts(
  { name: prefix, pod, container }: { name: string; pod: Pod; container: Container },
  command: string[],
  exists: HostPathExists,
): { volumeMounts: NonNullable<Container["volumeMounts"]>; volumes: Volume[] } {
  const pairs = (container.volumeMounts ?? []).map(({ mountPath, subPath, subPathExpr, ...mount }, index) => {
    const name = `${prefix}-${index}`;
    const original = pod.spec.volumes?.find((volume) => volume.name === mount.name);
    const isRead = mount.readOnly || command.some((word) => word.includes(mountPath));
    const volume = { ...(original?.hostPath ? uncreated(original.hostPath, isRead, exists) : original), name };
    return { volume, mount: { name, mountPath, subPath, subPathExpr, readOnly: mount.readOnly || !volume.emptyDir } };
  });
  return { volumeMounts: pairs.map(({ mount }) => mount), volumes: pairs.map(({ volume }) => volume) };
}

/** Where the kubelet would make an empty folder or file on the host, the copy gets something as empty. */
function uncreated(
  { path = "", type = "" }: NonNullable<Volume["hostPath"]>,
  isRead: boolean,
  exists: HostPathExists,
): Omit<Volume, "name"> {
  const mayBeMade = type === "" || type.endsWith("OrCreate");
  const isThere = exists(path) ?? (isRead || type === "");
  if (isThere || !mayBeMade) return { hostPath: { path, type: type.replace("OrCreate", "") } };
  return type === "FileOrCreate" ? { hostPath: { path: "/dev/null" } } : SCRATCH_VOLUME;
}
