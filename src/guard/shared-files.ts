import { join } from "node:path";
import { manifestNames, type ValidFile, validManifest } from "../fs/manifests.ts";
import { isCopyFile } from "../rehearsal/copy-files.ts";
import type { Folders } from "../store/layout.ts";
import { lastKnownGood, readRevision } from "../store/revisions.ts";
import type { Inventory } from "../tracked/inventory.ts";
import { type CopiedEntry, contentsId, readSnapshot } from "../tracked/snapshot.ts";
import { guardedTargets } from "./records.ts";

/** A file is restored only if every other pod that reads it has been healthy with the same old contents. */
export function whyShared(entry: CopiedEntry, folders: Folders, own: string, inventory: Inventory): string | undefined {
  const readsIt = ({ pod }: ValidFile): boolean =>
    inventory.filesOf(pod).some(({ reading }) => reading.realPath === entry.realPath);
  const atRisk = manifestNames(folders.manifests)
    .filter((name) => name !== own && !isCopyFile(name))
    .flatMap((name) => {
      const manifest = validManifest(join(folders.manifests, name));
      return manifest && readsIt(manifest) && !workedWith(entry, folders, name, manifest) ? [manifest] : [];
    });
  const names = atRisk.map(({ pod }) => pod.metadata.name).join(", ");
  return names ? `${names} reads it too, and is not known to work with the old contents` : undefined;
}

function workedWith({ realPath, digest }: CopiedEntry, folders: Folders, file: string, live: ValidFile): boolean {
  const layout = guardedTargets(folders).find(({ record }) => record.file === file)?.layout;
  const good = layout && readRevision(layout, lastKnownGood(layout));
  if (!layout || good?.digest !== live.digest) return false;
  const { entries } = readSnapshot(layout.revisionFolder(good.number));
  return entries.some((entry) => entry.realPath === realPath && contentsId(entry) === digest);
}
