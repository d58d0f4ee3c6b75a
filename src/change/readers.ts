/** Which pods read a file, and which of them have yet to start with it. */
import { basename, posix } from "node:path";
import { inStartOrder } from "../components/dependencies.ts";
import type { HostFiles } from "../fs/host-files.ts";
import type { ValidFile } from "../fs/manifests.ts";
import { GUARD_POD } from "../guard/discovery.ts";
import { guardedTargets, isBeingGuarded } from "../guard/records.ts";
import type { PodInstance } from "../policy/evidence.ts";
import { liveRevision } from "../policy/states.ts";
import { liveManifests } from "../rehearsal/node.ts";
import { EditRevisions } from "../store/edit-revisions.ts";
import type { Folders, Layout } from "../store/layout.ts";
import { Store } from "../store/store.ts";
import { isSavedSinceStart } from "../tracked/changes.ts";
import { Inventory, type TrackedFile } from "../tracked/inventory.ts";
import { realPathOf } from "../tracked/read.ts";
import { differs, entryFor, readSnapshot, type Snapshot } from "../tracked/snapshot.ts";

export interface Reader {
  manifest: ValidFile;
  /** Absent for a pod that guard has never seen. */
  layout?: Layout;
  files: TrackedFile[];
}

export function nameOf({ manifest }: Reader): string {
  return manifest.pod.metadata.name;
}

/** Each pod with all that it reads, as guard tracks it. A pod comes after those that it needs. */
export function allReaders(folders: Folders, host: HostFiles): Reader[] {
  const targets = guardedTargets(folders);
  const manifests = liveManifests(folders.manifests).filter(({ pod }) => pod.metadata.name !== GUARD_POD);
  return inStartOrder(manifests).map((manifest) => {
    const { layout, record } = targets.find((each) => each.record.file === basename(manifest.path)) ?? {};
    const inventory = new Inventory({ manifestsFolder: folders.manifests, host, ...record?.files });
    return { manifest, layout, files: inventory.filesOf(manifest.pod) };
  });
}

/** `files` has each path by which the pod comes to this one file. */
export function readersOf(path: string, folders: Folders, host: HostFiles): Reader[] {
  const realPath = realPathOf(path);
  return allReaders(folders, host)
    .map((reader) => ({ ...reader, files: reader.files.filter(({ reading }) => reading.realPath === realPath) }))
    .filter(({ files }) => files.length > 0);
}

/** A container that mounts the file on its own goes on seeing the old one after a rename. */
export function isReloaded({ reloadedWithin, references }: TrackedFile): boolean {
  const isMountedAlone = references.some(({ container, containerPath }) =>
    container.volumeMounts?.some(({ mountPath }) => posix.resolve("/", mountPath) === containerPath),
  );
  return reloadedWithin !== undefined && !isMountedAlone;
}

/** Guard's findings may be some seconds behind, so the files are looked at now. */
export async function staleFiles({ layout, files }: Reader, pods: PodInstance[]): Promise<TrackedFile[]> {
  const started = layout && (await isBeingGuarded(layout)) ? startedWith(layout) : undefined;
  return files.filter((file) => {
    const entry = started && entryFor(started, file.path);
    // Without a guard that knows what the pod read, the file's time must do.
    const mayDiffer = entry ? differs(entry, file.reading) : file.reading.kind === "file";
    return mayDiffer && !isReloaded(file) && isSavedSinceStart(file, pods);
  });
}

function startedWith(layout: Layout): Snapshot | undefined {
  const revisions = new EditRevisions(layout);
  const { current } = new Store(layout, revisions).load().record;
  return current && readSnapshot(revisions.folderOf(liveRevision(current)));
}
