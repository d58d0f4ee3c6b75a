import { posix } from "node:path";
import { environmentOf, expandReferences } from "./command-line.ts";
import type { Container, Pod, Volume } from "./pod.ts";
import { isResolved } from "./unresolved.ts";

/** Where a path in a container leads. */
export interface Location {
  /** Absent for a path in the container's own file system. */
  volume?: Volume;
  /** On the host for a hostPath volume, inside any other volume, and else in the container. May be unresolved. */
  path: string;
}

export function locate(pod: Pod, container: Container, path: string): Location {
  const absolute = posix.resolve("/", container.workingDir ?? "", path);
  const [mount] = (container.volumeMounts ?? [])
    .map((each) => ({ ...each, mountPath: posix.resolve("/", each.mountPath) }))
    .filter(({ mountPath }) => isWithin(absolute, mountPath))
    .toSorted((a, b) => b.mountPath.length - a.mountPath.length);
  const volume = mount && pod.spec.volumes?.find(({ name }) => name === mount.name);
  if (!mount || !volume) return { path: absolute };
  const subPath = mount.subPath || expandReferences(mount.subPathExpr ?? "", environmentOf(container), container);
  const inVolume = posix.join(subPath, posix.relative(mount.mountPath, absolute));
  return { volume, path: posix.resolve("/", volume.hostPath?.path ?? "", `./${inVolume}`) };
}

/** The host's name for a path in a container, where a hostPath volume holds it and it can be resolved. */
export function hostPathOf(pod: Pod, container: Container, path: string): string | undefined {
  const location = locate(pod, container, path);
  return location.volume?.hostPath && isResolved(path + location.path) ? location.path : undefined;
}

/** Both paths are absolute and normalised. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === "/" ? folder : `${folder}/`);
}

/** Whether a path is on the host. It gives nothing for one that cannot be seen from here. */
export type HostPathExists = (path: string) => boolean | undefined;
