import type { Stats } from "node:fs";
import { basename } from "node:path";
import { linkAtomically, removeDurably } from "../fs/atomic.ts";
import { ownStats } from "../fs/files.ts";
import { type ManifestFile, readManifest, type ValidFile, validManifest } from "../fs/manifests.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { revisionLabel } from "../manifest/pod.ts";
import type { Disk } from "../policy/disk.ts";
import type { Wanted } from "../policy/facts.ts";
import type { TargetRecord } from "../policy/record.ts";
import { goalOf } from "../policy/states.ts";
import { DiskTarget, factsOf, type TargetOptions } from "./disk-target.ts";
import type { Layout } from "./layout.ts";
import { installedRevisions, type StoredRevision } from "./revisions.ts";

/** The revision that the monitor's pod in the manifests folder was installed for. */
export function monitoredRevision(layout: Layout): number | undefined {
  const monitor = validManifest(layout.monitorManifest);
  return monitor && revisionLabel(monitor.pod);
}

/** One revision of a pod that an installer owns, in OpenShift's layout. */
export class InstalledTarget extends DiskTarget {
  readonly owner = "installer";

  constructor(
    layout: Layout,
    private readonly judged: number,
    options: TargetOptions,
  ) {
    super(layout, layout.installedManifest, installedRevisions(layout), options);
  }

  protected classify(file: ManifestFile, record: TargetRecord): Disk["live"] {
    const revision = this.judged;
    const { changedAt } = file;
    const name = basename(file.path);
    if (file.kind !== "valid") {
      // A broken file names no revision, so it is ours only while the monitor's pod is.
      const monitored = monitoredRevision(this.layout) ?? revision;
      if (monitored !== revision) return { kind: "foreign", why: `revision ${monitored} has taken over` };
      if (file.kind === "invalid" && file.tooLarge) return { kind: "foreign", why: `${name}: ${file.problem}` };
      const problem = file.kind === "missing" ? `${name} is missing` : `${name}: ${file.problem}`;
      return { kind: "invalid", revision, changedAt, problem, missing: file.kind === "missing" };
    }
    const { pod } = file;
    const note = fallbackNote(pod);
    const label = revisionLabel(pod);
    if (note?.forRevision === revision) {
      // A manifest from before the first install has no label.
      const to = label ?? goalOf(record.current?.state)?.to ?? record.good ?? 0;
      return { kind: "fallback", revision, ...this.#factsOf(file, to), to, cause: note.cause };
    }
    if (label === revision && !note)
      return { kind: "revision", revision, ...this.#factsOf(file, revision), arrival: "installed" };
    if (note) return { kind: "foreign", why: `${name} is the fallback for revision ${note.forRevision}` };
    return {
      kind: "foreign",
      why: `${name} ${label === undefined ? "has no revision label" : `is revision ${label}`}`,
    };
  }

  /** A rescue's passing manifest stands for the revision that is being made to run. */
  #factsOf(file: ValidFile, revision: number): ReturnType<typeof factsOf> {
    const facts = factsOf(file);
    return facts.rescueStage ? { ...facts, digest: this.store.revision(revision)?.digest ?? file.digest } : facts;
  }

  /** The latest that was good, or else the highest valid revision below this one, preferring one that has not failed. */
  fallbackTargetOf(revision: number, record: TargetRecord): StoredRevision | undefined {
    const known = this.lastGoodBefore(revision, record);
    if (known) return known;
    let failed: StoredRevision | undefined;
    for (const number of this.store.revisions.numbers()) {
      const older = number < revision ? this.store.revision(number) : undefined;
      if (older && !Object.hasOwn(record.failures, older.digest)) return older;
      failed ??= older;
    }
    return failed;
  }

  /** A symlink goes back to where its installer pointed it. */
  protected override makeLive(wanted: Wanted): void {
    const isRelinked = wanted.kind === "write" && !wanted.nudges && readManifest(this.livePath).isLink;
    if (isRelinked) linkAtomically(this.livePath, this.manifestFor(wanted).path);
    else super.makeLive(wanted);
  }

  protected override installation(): Stats | undefined {
    return this.#ownsMonitorPod() ? ownStats(this.layout.monitorManifest) : undefined;
  }

  /** Removes the monitor's own pod, unless it is a newer installer's. Call it under the lock. */
  removeMonitorPod(): void {
    if (this.#ownsMonitorPod()) removeDurably(this.layout.monitorManifest);
  }

  #ownsMonitorPod(): boolean {
    return (monitoredRevision(this.layout) ?? this.judged) === this.judged;
  }
}
