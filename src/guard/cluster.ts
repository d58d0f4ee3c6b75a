/** `kubeadm reset` leaves the resource folder behind. The next cluster must never be given the revisions in it. */
import { createHash } from "node:crypto";
import { existsSync, readFileSync, renameSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { ensureFolder, flush, removeDurably } from "../fs/atomic.ts";
import { cachedByStamp, namesIn, timeForFileName, unlessAbsent } from "../fs/files.ts";
import { type Folders, guardLayout, type Layout } from "../store/layout.ts";
import { revisionNumbers } from "../store/revisions.ts";
import type { GuardRecord } from "./records.ts";

/** Recorded once the certificate authority and the manifest have both been seen to be gone. */
const RESET = "reset";
const AUTHORITIES = ["pki/ca.crt", "pki/etcd/ca.crt"];

const digestOfFile = cachedByStamp((path) => createHash("sha256").update(readFileSync(path)).digest("hex"));

/** What a guard record should say of its cluster now. A cluster is known by its certificate authority's file. */
export function clusterOf(folders: Folders, { cluster, file }: GuardRecord): string | undefined {
  for (const path of AUTHORITIES.map((name) => join(dirname(folders.manifests), name))) {
    const stats = unlessAbsent(() => statSync(path, { throwIfNoEntry: false }));
    if (stats?.size) return `${digestOfFile(path, stats)} ${stats.birthtimeMs}`;
  }
  return cluster && !existsSync(join(folders.manifests, file)) ? RESET : cluster;
}

/** Whether the record's revisions are those of a cluster before this one. */
export function isOfEarlierCluster(
  folders: Folders,
  record: GuardRecord,
  cluster = clusterOf(folders, record),
): boolean {
  if (record.cluster === undefined || record.cluster === cluster) return false;
  const [authority, madeAt] = cluster?.split(" ") ?? [];
  if (authority !== record.cluster.split(" ")[0]) return true;
  // People give a new cluster the old authority. Unlike a mere copy of that file, it has new manifests too.
  const manifest = statSync(join(folders.manifests, record.file), { throwIfNoEntry: false });
  return !manifest || manifest.birthtimeMs >= Number(madeAt);
}

/** Moves a target's revisions and its record of them out of reach, and gives their new folder. It can be repeated. */
export function archiveRevisions(layout: Layout, under = "earlier-clusters"): string {
  const time = timeForFileName();
  const archive = join(guardLayout(layout.folders).own, under, `${layout.name}-${time}`);
  ensureFolder(archive);
  const { lastKnownGood, state, spareState, seen, keptLogs, madeWith, droppedSettings } = layout;
  const paths = [
    lastKnownGood,
    state,
    seen,
    keptLogs,
    madeWith,
    droppedSettings,
    ...revisionNumbers(layout).map(layout.revisionFolder),
  ];
  for (const path of paths) unlessAbsent(() => renameSync(path, join(archive, basename(path))));
  removeDurably(spareState);
  for (const name of namesIn(layout.spare).filter((each) => each.startsWith(`${layout.name}-pod-`))) {
    renameSync(join(layout.spare, name), join(layout.spare, `earlier-${time}-${name}`));
  }
  for (const folder of [layout.folders.resources, layout.own]) unlessAbsent(() => flush(folder));
  return archive;
}
