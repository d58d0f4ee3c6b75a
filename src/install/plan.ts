import { existsSync } from "node:fs";
import { dataFolders, whyCannotRead } from "../components/data.ts";
import { type ManifestFile, readManifest } from "../fs/manifests.ts";
import type { Entry } from "../fs/tree.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import type { Manifest } from "../manifest/parse.ts";
import { revisionLabel } from "../manifest/pod.ts";
import { monitoredRevision } from "../store/installed-target.ts";
import type { Layout } from "../store/layout.ts";
import { readDataSettings } from "../store/read-settings.ts";
import { installedRevisions, type StoredRevision } from "../store/revisions.ts";
import { Store } from "../store/store.ts";
import { type Numbering, numberingOf } from "./numbering.ts";
import { renderPod } from "./render.ts";
import type { InstallRequest } from "./request.ts";

/** All that an install will write. Making one changes nothing. */
export interface Plan extends Numbering {
  layout: Layout;
  manifest: Manifest;
  files: Entry[];
  alreadyStored: boolean;
  replaces: ManifestFile;
  /** This very revision is live already. */
  isLive: boolean;
  /** The live manifest, where it is no longer what its revision holds. */
  handEdit?: Buffer;
  /** The live revision, where nothing was meant to judge it and a fallback past it would endanger data. */
  newLastKnownGood?: number;
  /** Why the new revision could not read what the live one has stored. */
  dataRisk?: string;
}

export function planInstall(request: InstallRequest): Plan {
  const { layout, source, files = [] } = request;
  const store = new Store(layout, installedRevisions(layout));
  const replaces = readManifest(layout.installedManifest);
  const numbering = numberingOf(request, replaces, store);
  const manifest = renderPod(source, numbering.revision);
  const live = replaces.kind === "valid" && !fallbackNote(replaces.pod) ? replaces : undefined;
  const stored = live && store.revision(revisionLabel(live.pod));
  return {
    ...numbering,
    ...{ layout, manifest, files, replaces },
    alreadyStored: existsSync(layout.revisionFolder(numbering.revision)),
    isLive: live?.digest === manifest.digest,
    handEdit: stored && stored.digest !== live.digest ? live.bytes : undefined,
    newLastKnownGood: stored && isNewLastKnownGood(layout, stored, store) ? stored.number : undefined,
    dataRisk: replaces.kind === "valid" && !dataFolders(manifest.pod) ? riskOf(manifest, replaces, layout) : undefined,
  };
}

function isNewLastKnownGood(layout: Layout, live: StoredRevision, store: Store): boolean {
  const { record } = store.load();
  const good = store.revision(record.good);
  // One whose monitor gave no verdict may well be broken.
  const hadMonitor = live.number <= record.lastRevision || monitoredRevision(layout) === live.number;
  return good !== undefined && good.number < live.number && !hadMonitor && riskOf(good, live, layout) !== undefined;
}

function riskOf(target: Manifest, written: Manifest, layout: Layout): string | undefined {
  const pods = [target.pod, written.pod];
  return whyCannotRead(readDataSettings(target.pod, pods, layout), readDataSettings(written.pod, pods, layout));
}
