import { statSync } from "node:fs";
import { unlessAbsent } from "../fs/files.ts";
import type { HostFiles } from "../fs/host-files.ts";
import { kubeletSettings } from "./config.ts";

export interface FolderInUse {
  /** Why the kubelet does not run the manifests of our folder. */
  problem?: string;
}

/** Gives nothing where the kubelet's settings do not tell which folder it reads. */
export function folderInUse(host: HostFiles, manifests: string): FolderInUse | undefined {
  const { staticPodPath, isComplete } = { ...kubeletSettings(host) };
  if (typeof staticPodPath !== "string" || staticPodPath === "") {
    return isComplete ? { problem: `the kubelet has no staticPodPath, and so does not read ${manifests}` } : undefined;
  }
  const isSame = isSameFile(host.locate(staticPodPath) ?? staticPodPath, manifests);
  return isSame ? {} : { problem: `the kubelet reads ${staticPodPath}, not ${manifests}` };
}

function isSameFile(...paths: [string, string]): boolean {
  const [one, other] = paths.map((path) => unlessAbsent(() => statSync(path)));
  return one !== undefined && one.dev === other?.dev && one.ino === other.ino;
}
