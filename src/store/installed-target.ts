import type { Stats } from "node:fs";
import { basename } from "node:path";
import { removeDurably } from "../fs/atomic.ts";
import { ownStats } from "../fs/files.ts";
import { type ManifestFile, validManifest } from "../fs/manifests.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { progressOf } from "../manifest/fallback.ts";
import { revisionLabel } from "../manifest/pod.ts";
import type { Disk } from "../policy/facts.ts";
import { hasFailed, type Journal, workedSince } from "../policy/journal.ts";
import { fallbackOf } from "../policy/states.ts";
import { DiskTarget, factsOf, type TargetOptions } from "./disk-target.ts";
import type { Layout } from "./layout.ts";
import { lastKnownGood, olderRevision, type StoredRevision } from "./revisions.ts";

/** The revision that the monitor's pod in the manifests folder was installed for. */
export function monitoredRevision(layout: Layout): number | undefined {
  const monitor = validManifest(layout.monitorManifest);
  return monitor && revisionLabel(monitor.pod);
}

/** One revision of a pod that an installer owns, in OpenShift's layout. */
export class InstalledTarget extends DiskTarget {
  constructor(
    layout: Layout,
    private readonly judged: number,
    options: TargetOptions,
  ) {
    super(layout, layout.installedManifest, options);
  }

  protected classify(file: ManifestFile, journal: Journal): Disk["live"] {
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
      const to = label ?? fallbackOf(journal.current?.state)?.to ?? lastKnownGood(this.layout) ?? 0;
      return { kind: "fallback", revision, ...factsOf(file), to, cause: note.cause, ...progressOf(pod) };
    }
    if (label === revision && !note) return { kind: "revision", revision, ...factsOf(file), arrival: "installed" };
    if (note) return { kind: "foreign", why: `${name} is the fallback for revision ${note.forRevision}` };
    return {
      kind: "foreign",
      why: `${name} ${label === undefined ? "has no revision label" : `is revision ${label}`}`,
    };
  }

  fallbackTargetOf(revision: number, journal: Journal): StoredRevision | undefined {
    const [accepted] = workedSince(lastKnownGood(this.layout), revision, journal);
    const unfailed = olderRevision(this.layout, revision, (older) => !hasFailed(journal, older));
    return this.revision(accepted) ?? unfailed ?? olderRevision(this.layout, revision, () => true);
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
