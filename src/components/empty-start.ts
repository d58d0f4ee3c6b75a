/** Where a change may have etcd look for its data, and find none. */
import { posix } from "node:path";
import { hostPathOf, locate } from "../manifest/mounts.ts";
import { ETCD, type Pod } from "../manifest/pod.ts";
import { isResolved } from "../manifest/unresolved.ts";
import { dataDirOf, hasOnlyCommandLine } from "./etcd/data.ts";
import { listOf } from "./listeners.ts";
import { type Program, programOf } from "./program.ts";

export interface EmptyStart {
  /** Of the pod, and of its container. */
  name: string;
  container: string;
  /** The data directory, on the node. Absent where it is on no volume that outlasts the pod. */
  folder?: string;
  /** The same in words, as "in /var/lib/etcd". */
  where: string;
  /** That of the revision before. */
  earlierFolder: string;
  /** It asks other members for the data, and never starts a cluster of its own. */
  isJoining: boolean;
  /** An init container may restore a snapshot. */
  mayBeFilled: boolean;
}

/** Gives nothing unless both pods run etcd, their flags say where the data is, and the earlier one kept it on the node. */
export function emptyStart(pod: Pod, before: Pod): EmptyStart | undefined {
  const [own, earlier] = [pod, before].map(programOf);
  if (!isPlainEtcd(own) || !isPlainEtcd(earlier)) return undefined;
  const earlierFolder = folderOf(before, earlier);
  const folder = folderOf(pod, own);
  const { volume } = locate(pod, own.container, memberFolder(dataDirOf(own)));
  const mayBeFilled = Boolean(volume && pod.spec.initContainers?.length);
  // Any other kind of volume may last.
  const isThrowaway = !volume || ("emptyDir" in volume && !mayBeFilled);
  if (!earlierFolder || !(folder || isThrowaway)) return undefined;
  const where = folder ? `in ${folder}` : `in ${dataDirOf(own)}, which is on no volume of the node`;
  const names = { name: pod.metadata.name, container: own.container.name };
  return { ...names, folder, where, earlierFolder, isJoining: isJoining(own), mayBeFilled };
}

/** etcd makes this as it first starts, and so does a restore. */
export function memberFolder(dataDir: string): string {
  return posix.join(dataDir, "member");
}

function isPlainEtcd(program: Program | undefined): program is Program {
  return program?.name === ETCD && hasOnlyCommandLine(program) && isResolved(dataDirOf(program));
}

function folderOf(pod: Pod, program: Program): string | undefined {
  return hostPathOf(pod, program.container, dataDirOf(program));
}

function isJoining({ settings }: Program): boolean {
  const members = new Set(listOf(settings.get("initial-cluster")).map((member) => member.split("=")[0]));
  return settings.get("initial-cluster-state") === "existing" && members.size > 1;
}
