import { readFileSync } from "node:fs";
import { isWithin } from "../manifest/mounts.ts";
import { unlessAbsent } from "./files.ts";

/** The kubelet mounts this in every container. */
const TERMINATION_LOG = "/dev/termination-log";
/** Mounted in a container by its runtime, and not from the same path on the node. */
const CONTAINERS_OWN = /^\/(proc|sys|dev)(\/|$)|^\/etc\/(hosts|hostname|resolv\.conf)$/;

let ownMountPoints: string[] | undefined;

export function mountPoints(): string[] {
  ownMountPoints ??= parseMountPoints(unlessAbsent(() => readFileSync("/proc/self/mountinfo", "utf8")) ?? "");
  return ownMountPoints;
}

export function parseMountPoints(mountinfo: string): string[] {
  return mountinfo
    .split("\n")
    .flatMap((line) => line.split(" ")[4] ?? [])
    .map((path) => path.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8))));
}

/** Whether this process sees the node's file at `path`. In a pod, whatever is not mounted belongs to the image. */
export function isNodePath(path: string, manifestsFolder: string, mounts = mountPoints()): boolean {
  const isMounted = (some: string): boolean =>
    mounts.some((mount) => mount !== "/" && !CONTAINERS_OWN.test(mount) && isWithin(some, mount));
  // A node may itself be a container, whose manifests are then in its own file system.
  const inPod = mounts.includes(TERMINATION_LOG) && isMounted(manifestsFolder);
  return !inPod || isMounted(path);
}
