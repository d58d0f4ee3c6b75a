import { join } from "node:path";
import { namesIn } from "../fs/files.ts";

export interface Folders {
  manifests: string;
  resources: string;
  /** Replaces each target's own lock file. */
  lockFile?: string;
}

/** Where one target's files are. Those before `own` are OpenShift's; the rest are the product's. */
export interface Layout {
  name: string;
  folders: Folders;
  installedManifest: string;
  monitorManifest: string;
  lastKnownGood: string;
  lock: string;
  /** A running monitor holds a lock on the folder of its revision. */
  revisionFolder(revision: number): string;
  revisionManifest(revision: number): string;
  own: string;
  state: string;
  /** Stands in for `own` while the resource folder cannot be written. The kubelet reads no name with a leading dot. */
  spare: string;
  spareState: string;
  spareGuardRecord: string;
  fallbackCopy: string;
  keptLogs: string;
  pruneMark: string;
  guardRecord: string;
  /** The live manifest as guard last accounted for it. */
  seen: string;
  overwritten: string;
  madeWith: string;
  droppedSettings: string;
  forgetRequest: string;
  pause: string;
  surge: string;
  surgeRequest: string;
  /** The process that runs a surge pod holds it. */
  surgeLock: string;
}

const OWN_FOLDER_SUFFIX = "-startup-monitor";

export function layoutOf(folders: Folders, name: string): Layout {
  const own = join(folders.resources, name + OWN_FOLDER_SUFFIX);
  const spare = join(folders.manifests, `.${name}${OWN_FOLDER_SUFFIX}`);
  const revisionFolder = (revision: number): string => join(folders.resources, `${name}-pod-${revision}`);
  return {
    name,
    folders,
    installedManifest: join(folders.manifests, `${name}-pod.yaml`),
    monitorManifest: join(folders.manifests, `${name}-startup-monitor-pod.yaml`),
    lastKnownGood: join(folders.resources, `${name}-last-known-good`),
    lock: folders.lockFile ?? `/var/lock/${name}-installer.lock`,
    revisionFolder,
    revisionManifest: (revision) => join(revisionFolder(revision), `${name}-pod.yaml`),
    own,
    state: join(own, "state.json"),
    spare,
    spareState: join(spare, "state.json"),
    spareGuardRecord: join(spare, "guarded.json"),
    fallbackCopy: join(own, "fallback.yaml"),
    keptLogs: join(own, "logs"),
    pruneMark: join(own, "pruned.json"),
    guardRecord: join(own, "guarded.json"),
    seen: join(own, "seen.yaml"),
    overwritten: join(own, "overwritten"),
    madeWith: join(own, "made-with.json"),
    droppedSettings: join(own, "dropped.json"),
    forgetRequest: join(own, "forget.json"),
    pause: join(own, "pause.json"),
    surge: join(own, "surge.json"),
    surgeRequest: join(own, "surge-request.yaml"),
    surgeLock: join(own, "surge.lock"),
  };
}

export function targetsWithOwnFolder({ resources, manifests }: Folders): string[] {
  const spares = namesIn(manifests).flatMap((name) => (name.startsWith(".") ? name.slice(1) : []));
  return [...new Set([...namesIn(resources), ...spares])]
    .filter((name) => name.endsWith(OWN_FOLDER_SUFFIX))
    .map((name) => name.slice(0, -OWN_FOLDER_SUFFIX.length));
}

/** The target that a file in the manifests folder would be an installer's manifest of. */
export function installedName(file: string): string | undefined {
  return file.match(/^(.+?)(-startup-monitor)?-pod\.yaml$/)?.[1];
}

/** Guard's files that are about no one target. A running guard holds a lock on the folder. */
export function guardLayout({ resources }: Folders): { own: string; pause: string } {
  const own = join(resources, "startup-monitor-guard");
  return { own, pause: join(own, "pause.json") };
}
