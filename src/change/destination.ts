/** Which file in the manifests folder a change is for. */
import { basename, join } from "node:path";
import { copiesOf, type ManifestFile, manifestNames, readManifest } from "../fs/manifests.ts";
import { discover, GUARD_POD, type GuardedFile, isTakenOver, MANIFEST_NAME } from "../guard/discovery.ts";
import { guardedTargets } from "../guard/records.ts";
import { fullName, namespaceOf, type Pod } from "../manifest/pod.ts";
import { isDnsName } from "../manifest/validate.ts";
import { liveManifests } from "../rehearsal/node.ts";
import { type Folders, installedName, type Layout, layoutOf } from "../store/layout.ts";

export interface Destination {
  layout: Layout;
  live: ManifestFile;
}

/** The file that defines this pod, or did until it broke, or else a new one. */
export function destinationOfPod(folders: Folders, pod: Pod): Destination {
  const { name } = pod.metadata;
  const defining = liveManifests(folders.manifests).find((file) => fullName(file.pod) === fullName(pod));
  if (defining) return destinationOfFile(folders, basename(defining.path));
  if (!isDnsName(name)) throw new Error("metadata.name is not a name that a pod can have");
  const recorded = guardedTargets(folders).find(({ record }) => record.pod === fullName(pod))?.record.file;
  const file = recorded ?? fileNamed(folders, name) ?? `${name}.yaml`;
  const live = readManifest(join(folders.manifests, file));
  if (live.kind === "valid") throw new Error(`${live.path} defines ${fullName(live.pod)}, and not ${fullName(pod)}`);
  // As guard will name it. A pod of the same name in another namespace has a target of its own.
  const isTaken =
    isTakenOver(layoutOf(folders, name)) ||
    [...targetsOf(folders)].some(([target, guarded]) => target === name && guarded.file !== file);
  return destinationOfFile(folders, file, isTaken ? `${name}.${namespaceOf(pod)}` : name);
}

/** By the name of its pod, of its target or of the file itself. */
export function destinationNamed(folders: Folders, name: string): Destination {
  const manifests = liveManifests(folders.manifests);
  if (name === GUARD_POD) throw new Error(`guard does not guard its own pod: change its file in ${folders.manifests}`);
  const file =
    guardedTargets(folders).find(({ layout }) => layout.name === name)?.record.file ??
    manifests.filter(({ pod }) => pod.metadata.name === name).map(({ path }) => basename(path))[0] ??
    fileNamed(folders, basename(name));
  if (file && readManifest(join(folders.manifests, file)).kind !== "missing") return destinationOfFile(folders, file);
  const names = manifests.map(({ pod }) => pod.metadata.name).join(", ") || "none";
  throw new Error(`${folders.manifests} has no static pod ${name}: it has ${names}`);
}

function fileNamed({ manifests }: Folders, name: string): string | undefined {
  return manifestNames(manifests).find((file) => file === name || file.replace(MANIFEST_NAME, "") === name);
}

function targetsOf(folders: Folders): Map<string, GuardedFile> {
  return discover(folders, new Map(guardedTargets(folders).map(({ layout, record }) => [layout.name, record]))).files;
}

function destinationOfFile(folders: Folders, file: string, podName = file.replace(MANIFEST_NAME, "")): Destination {
  const live = readManifest(join(folders.manifests, file));
  const [twin] = live.kind === "valid" ? copiesOf(live.path, live.pod) : [];
  if (twin) throw new Error(`${file} and ${twin} define the same pod: move one out of ${folders.manifests} first`);
  const [target] = [...targetsOf(folders)].find(([, guarded]) => guarded.file === file) ?? [];
  if (!target && live.kind === "valid" && installedName(file)) {
    throw new Error(`${file} is an installed revision: change it with \`startup-monitor install --check\``);
  }
  return { layout: layoutOf(folders, target ?? (live.kind === "valid" ? live.pod.metadata.name : podName)), live };
}
