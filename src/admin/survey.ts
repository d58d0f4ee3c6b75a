import { existsSync } from "node:fs";
import { now } from "../fs/clock.ts";
import type { DiskTarget } from "../fs/disk-target.ts";
import { monitoredRevision } from "../fs/installed-target.ts";
import { keptLogsFolder } from "../fs/kept-logs.ts";
import { isOccupied } from "../fs/lock.ts";
import { type ManifestFile, readManifest, shadowOf } from "../fs/manifests.ts";
import { readRevision } from "../fs/revisions.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { whyAside } from "../guard/records.ts";
import { cause } from "../manifest/cause.ts";
import { INVALID } from "../monitor/diagnose.ts";
import type { Disk } from "../monitor/facts.ts";
import { describes } from "../monitor/follow.ts";
import { allTrials } from "../monitor/journal.ts";
import { type Status, statusOf, timestamp } from "../monitor/status.ts";
import type { Phase } from "../monitor/trial.ts";

/** A target as `status --output=json` gives it. Its fields are public. */
export interface View extends Omit<Status, "phase" | "revision"> {
  /** `Untried` is a manifest that has had no trial. */
  phase: Phase | "Untried";
  revision?: number;
  owner: "installer" | "guard";
  /** The process that judges it. `starting` is a monitor whose pod is in the folder, and that does not run. */
  watcher: "running" | "starting" | "paused" | "none";
  /** Why guard stands aside. */
  paused?: string;
  /** The disk holds a change that the phase does not cover yet. */
  pending: boolean;
  /** The latest edit, where guard undid it while an earlier one was being judged. */
  undone?: Status;
  manifest: string;
  shadowedBy?: string;
  keptLogs?: string;
  /** Newest first. */
  trials: Status[];
}

type Standing = Omit<View, "name" | "node" | "owner" | "watcher" | "pending" | "manifest" | "trials">;

/** How a target stands, from the disk alone. */
export async function survey(target: DiskTarget, node: string): Promise<View> {
  const { layout, livePath } = target;
  const file = readManifest(livePath);
  const disk = target.read();
  const { journal, lastKnownGood, live } = disk;
  const subject = { name: layout.name, node };
  const trial = describes(journal.current, disk) ? journal.current : undefined;
  const guarded = target instanceof GuardedTarget;
  const monitored = guarded ? undefined : monitoredRevision(layout);
  const pending = guarded
    ? file.kind !== "missing" && !trial && !target.seen()?.bytes.equals(file.bytes)
    : monitored !== undefined && monitored !== trial?.revision;
  const interruption = journal.past.find(({ id, changed }) => trial && id > trial.id && changed + 1 >= file.changedAt);
  const logs = trial && keptLogsFolder(layout, trial.id);
  return {
    ...subject,
    ...(trial ? statusOf(trial, { ...subject, lastKnownGood }, now()) : unrecorded(target, disk, file, monitored)),
    owner: guarded ? "guard" : "installer",
    ...(await watcherOf(target, live.kind === "foreign" ? undefined : live.revision)),
    // The link follows the record by a moment.
    pending: pending || (trial?.state.kind === "accepted" && lastKnownGood !== trial.revision),
    undone: interruption && statusOf(interruption, { ...subject, lastKnownGood }),
    manifest: livePath,
    shadowedBy: file.kind === "valid" ? shadowOf(livePath, file.pod) : undefined,
    keptLogs: logs && existsSync(logs) ? logs : undefined,
    trials: allTrials(journal)
      .toSorted((a, b) => b.id - a.id)
      .map((each) => statusOf(each, subject)),
  };
}

/** Who judges the target now; for an installed one, who judges that revision. */
export async function watcherOf(target: DiskTarget, judged?: number): Promise<Pick<View, "watcher" | "paused">> {
  const { layout } = target;
  if (target instanceof GuardedTarget) {
    const paused = whyAside(layout.folders);
    const running = await isOccupied(layout.own);
    return { watcher: running ? (paused ? "paused" : "running") : "none", paused };
  }
  const monitored = monitoredRevision(layout);
  // A monitor for another revision means an installer at work, or one that was killed.
  if (monitored !== undefined && monitored !== judged) {
    return { watcher: (await isOccupied(layout.lock)) ? "starting" : "none" };
  }
  if (judged !== undefined && (await isOccupied(layout.revisionFolder(judged)))) return { watcher: "running" };
  return { watcher: monitored === undefined ? "none" : "starting" };
}

/** What the manifests say by themselves, as on a node whose monitor is OpenShift's. */
function unrecorded(target: DiskTarget, disk: Disk, file: ManifestFile, monitored: number | undefined): Standing {
  const { live, lastKnownGood, journal } = disk;
  const common = { lastKnownGood, time: timestamp(file.changedAt) };
  if (live.kind === "foreign") {
    const problem = file.kind === "invalid" ? cause(INVALID, file.problem) : { message: live.why };
    return { phase: "Untried", ...common, ...problem };
  }
  const { revision } = live;
  if (live.kind === "fallback") return { phase: "FellBack", revision, ...common, fallbackTo: live.to, ...live.cause };
  const phase = monitored === revision ? "Trial" : "Untried";
  if (live.kind === "invalid") return { phase, revision, ...common, ...cause(INVALID, live.problem) };
  const accepted =
    allTrials(journal).length === 0 &&
    lastKnownGood === revision &&
    readRevision(target.layout, revision)?.digest === live.digest;
  return { phase: phase === "Untried" && accepted ? "Healthy" : phase, revision, ...common };
}
