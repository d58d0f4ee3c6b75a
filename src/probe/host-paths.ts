import type { Stats } from "node:fs";
import { dirname, resolve } from "node:path";
import { ownStats } from "../fs/files.ts";
import type { HostFiles } from "../fs/host-files.ts";
import { isWithin } from "../manifest/mounts.ts";
import { allContainers, type Pod } from "../manifest/pod.ts";

const KINDS: Record<string, (stats: Stats) => boolean> = {
  Directory: (stats) => stats.isDirectory(),
  File: (stats) => stats.isFile(),
  Socket: (stats) => stats.isSocket(),
  CharDevice: (stats) => stats.isCharacterDevice(),
  BlockDevice: (stats) => stats.isBlockDevice(),
};

/** Why the kubelet will not mount a pod's hostPath volumes. A path that cannot be seen from here is not judged. */
export function hostPathProblems(pod: Pod, host: HostFiles): string[] {
  // The kubelet skips a volume that no container mounts.
  const mounted = new Set(allContainers(pod).flatMap(({ volumeMounts }) => volumeMounts?.map(({ name }) => name)));
  const volumes = (pod.spec.volumes ?? []).filter(({ name }) => mounted.has(name));
  const created = volumes.flatMap(({ hostPath }) => (hostPath?.type?.endsWith("OrCreate") && hostPath.path) || []);
  return volumes.flatMap(({ name, hostPath }) => {
    const { path, type } = hostPath ?? {};
    const problem = path && type && problemWith(path, type, host, created);
    return problem ? [`volume ${name} cannot be mounted: hostPath ${path} of type ${type} ${problem}`] : [];
  });
}

function problemWith(path: string, type: string, host: HostFiles, created: string[]): string | undefined {
  const wanted = type.replace(/OrCreate$/, "");
  const found = kindAt(path, host);
  if (found === "unknown" || found === wanted || !Object.hasOwn(KINDS, wanted)) return undefined;
  if (found !== "absent") return `is a ${found}`;
  // The kubelet tries again, by when another of the pod's volumes may have made what was missing.
  const willExist = (needed: string): boolean =>
    created.some((other) => other !== path && isWithin(resolve(other), resolve(needed)));
  if (type === "FileOrCreate") {
    // It makes the file, but not its folder.
    const folder = dirname(path);
    return kindAt(folder, host) === "absent" && !willExist(folder) ? `has no folder ${folder}` : undefined;
  }
  return created.includes(path) || willExist(path) ? undefined : "does not exist";
}

function kindAt(path: string, host: HostFiles): string {
  const located = host.locate(path);
  if (located === undefined) return "unknown";
  const stats = ownStats(located);
  return stats ? (Object.keys(KINDS).find((kind) => KINDS[kind]?.(stats)) ?? "pipe") : "absent";
}
