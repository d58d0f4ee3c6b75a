import * as fs from "node:fs";
import { basename, join } from "node:path";
import { ensureFolder, flush, hiddenSibling, makeFolderAtomically, PRIVATE_FILE, writeFlushed } from "../fs/atomic.ts";
import type { Entry } from "../fs/tree.ts";
import type { Layout } from "./layout.ts";

/** The folder appears whole or not at all. */
export function storeRevision(layout: Layout, revision: number, manifest: Buffer, files: Entry[] = []): void {
  ensureFolder(layout.folders.resources, 0o755);
  makeFolderAtomically(layout.revisionFolder(revision), (folder) =>
    writeRevisionFiles(folder, layout, manifest, files),
  );
}

export function writeRevisionFiles(folder: string, layout: Layout, manifest: Buffer, files: Entry[] = []): void {
  for (const { path, mode, contents } of files) {
    if (contents) writeFlushed(join(folder, path), contents, mode);
    else fs.mkdirSync(join(folder, path), { mode: 0o700 });
  }
  for (const { path, mode } of files.filter(({ contents }) => !contents).toReversed()) {
    fs.chmodSync(join(folder, path), mode);
    flush(join(folder, path));
  }
  writeFlushed(join(folder, basename(layout.installedManifest)), manifest, PRIVATE_FILE);
}

/** Renamed first, so that a kill leaves no revision with half its files. */
export function removeRevision(layout: Layout, revision: number): void {
  const hidden = hiddenSibling(join(layout.folders.resources, layout.name), "removed");
  fs.rmSync(hidden, { recursive: true, force: true });
  fs.renameSync(layout.revisionFolder(revision), hidden);
  fs.rmSync(hidden, { recursive: true });
}
