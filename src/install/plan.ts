import { existsSync } from "node:fs";
import { type ManifestFile, readManifest } from "../fs/manifests.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import type { Manifest } from "../manifest/parse.ts";
import { revisionLabel } from "../manifest/pod.ts";
import { dataRisk } from "../policy/data-risk.ts";
import type { Revision } from "../policy/facts.ts";
import { allTrials, type Journal } from "../policy/journal.ts";
import type { Layout } from "../store/layout.ts";
import type { Entry } from "../store/revision-store.ts";
import { lastKnownGood, readRevision } from "../store/revisions.ts";
import { StateFile } from "../store/state-file.ts";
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
  /** The live revision, where it was never judged and a fallback past it would endanger data. */
  newLastKnownGood?: number;
}

export function planInstall(request: InstallRequest): Plan {
  const { layout, source, files = [] } = request;
  const { journal } = new StateFile(layout).load();
  const replaces = readManifest(layout.installedManifest);
  const numbering = numberingOf(request, replaces, journal);
  const manifest = renderPod(source, numbering.revision);
  const live = replaces.kind === "valid" && !fallbackNote(replaces.pod) ? replaces : undefined;
  const stored = live && readRevision(layout, revisionLabel(live.pod));
  return {
    ...numbering,
    ...{ layout, manifest, files, replaces },
    alreadyStored: existsSync(layout.revisionFolder(numbering.revision)),
    isLive: live?.digest === manifest.digest,
    handEdit: stored && stored.digest !== live.digest ? live.bytes : undefined,
    newLastKnownGood: stored && isNewLastKnownGood(layout, stored, journal) ? stored.number : undefined,
  };
}

function isNewLastKnownGood(layout: Layout, live: Revision, journal: Journal): boolean {
  const good = readRevision(layout, lastKnownGood(layout));
  if (!good || good.number >= live.number || allTrials(journal).some(({ revision }) => revision === live.number)) {
    return false;
  }
  return dataRisk(good, [live]) !== undefined;
}
