import { existsSync } from "node:fs";
import { now } from "../fs/clock.ts";
import { isFull } from "../fs/files.ts";
import { isOccupied } from "../fs/lock.ts";
import { type ManifestFile, readManifest, validManifest } from "../fs/manifests.ts";
import { DroppedSettings } from "../guard/dropped-settings.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { lateWrite } from "../guard/late-write.ts";
import { whyPaused } from "../guard/pause.ts";
import { isBeingGuarded } from "../guard/records.ts";
import { replacedLink } from "../guard/replaced-link.ts";
import { cause } from "../manifest/cause.ts";
import type { Observer } from "../monitor/interfaces.ts";
import { type Disk, liveTrial } from "../policy/disk.ts";
import { latestTrial, type Probing } from "../policy/record.ts";
import { isRemoved, isSwapped, type Phase, REASON, type Trial } from "../policy/states.ts";
import { type Status, statusOf, timestamp } from "../policy/status.ts";
import { isRestarting } from "../policy/verdict.ts";
import type { DiskTarget } from "../store/disk-target.ts";
import { allTrials } from "../store/history.ts";
import { monitoredRevision } from "../store/installed-target.ts";
import { keptLogsFolder } from "../store/kept-logs.ts";
import { type SurgeStatus, surgeStatusOf } from "../surge/status.ts";
import { plainText } from "../text.ts";
import { type FileStatus, readFileStatus } from "../tracked/file-status.ts";
import { freshFailure, freshFallback } from "./ask-pod.ts";

/** The link to last-known-good follows the record by a moment. */
const LINK_FOLLOWS_MS = 2000;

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
  judgedBy?: Probing["judgedBy"];
  manifest: string;
  shadowedBy?: string;
  keptLogs?: string;
  /** Where the manifest of a new pod that failed is kept, now that it has been removed. */
  removedTo?: string;
  /** The surge pod that runs, or what became of the one for the latest change. */
  surge?: SurgeStatus;
  /** The files that a guarded pod reads, and what to know about them. */
  files?: FileStatus["files"];
  untrackedFolders?: string[];
  findings?: (FileStatus["findings"][number] | OwnFinding)[];
  /** Newest first. */
  trials: Status[];
}

/** One that the command finds itself. */
interface OwnFinding {
  reason: "SymlinkReplaced" | "FolderNotRead";
  path: string;
  message: string;
}

type Standing = Omit<View, "name" | "node" | "owner" | "watcher" | "pending" | "manifest" | "trials">;

/** How a target stands, from the disk alone. */
export async function viewOf(target: DiskTarget, node: string, disk = target.readSettled()): Promise<View> {
  const { layout, livePath } = target;
  const file = readManifest(livePath);
  const { record, live } = disk;
  const removed = file.kind === "missing" && isRemoved(record.current?.state) ? record.current : undefined;
  const trial = removed ?? shownTrial(disk);
  const guarded = target instanceof GuardedTarget;
  const isUnlinked = trial?.state.phase === "Healthy" && disk.linked !== trial.revision;
  const subject = { name: layout.name, node, lastKnownGood: record.good };
  const monitored = guarded ? undefined : monitoredRevision(layout);
  const isJudgeable = file.kind === "valid" || (file.kind === "invalid" && !file.tooLarge);
  const pending = guarded
    ? (isJudgeable && (!trial || isRemoved(trial.state))) || lateWrite(target)?.kind === "valid"
    : monitored !== undefined && monitored !== trial?.revision;
  const interruption = trial && trial !== record.unusable ? record.unusable : undefined;
  const logs = trial && keptLogsFolder(layout, trial.id);
  return {
    name: layout.name,
    node,
    ...(trial ? statusOf(trial, subject, now()) : unrecorded(target, disk, file, monitored)),
    owner: guarded ? "guard" : "installer",
    ...(await watcherOf(target, live.kind === "foreign" ? undefined : live.revision)),
    pending: pending || (isUnlinked && (!guarded || Date.now() - trial.changed < LINK_FOLLOWS_MS)),
    undone: interruption && statusOf(interruption, subject),
    judgedBy: trial && record.probing?.judgedBy,
    manifest: livePath,
    shadowedBy: disk.shadow,
    keptLogs: logs && existsSync(logs) ? logs : undefined,
    ...(guarded && removed && removalOf(target, statusOf(removed, subject))),
    surge: await surgeStatusOf(layout, record.current?.id),
    ...(guarded && filesOf(target)),
    trials: allTrials(target.store.load()).map((each) => statusOf(each, { name: layout.name, node })),
  };
}

function removalOf(target: GuardedTarget, { revision, message }: Status): Pick<View, "removedTo" | "message"> {
  const removedTo = target.pathOf(revision);
  return { removedTo, message: `${message}, and is kept in ${removedTo}` };
}

function filesOf(target: GuardedTarget): Pick<View, "files" | "untrackedFolders" | "findings"> | undefined {
  const status = withFreshDroppedSettings(target, readFileStatus(target.layout));
  const link = replacedLink(target);
  if (!link) return status;
  const finding = { reason: "SymlinkReplaced", path: target.livePath, message: `${link.problem} ${link.fix}` } as const;
  return { ...status, findings: [finding, ...(status?.findings ?? [])] };
}

/** Guard may not be running, or may not have seen yet that they were dismissed. */
function withFreshDroppedSettings({ layout, livePath }: GuardedTarget, status?: FileStatus): FileStatus | undefined {
  const others = status?.findings.filter(({ reason }) => reason !== "SettingsDropped") ?? [];
  const findings = [...others, ...new DroppedSettings(layout).findings(validManifest(livePath)?.pod, livePath)];
  return status || findings.length > 0 ? { files: [], ...status, findings } : undefined;
}

/** Where the kubelet does not read the folder, that is why a pod is down, or is not replaced. */
export function withUnreadFolder(view: View, path: string, problem: string | undefined): View {
  if (!problem) return view;
  const isWaiting = view.phase === "Failed" || view.phase === "Trial" || view.phase === "FallingBack";
  return {
    ...view,
    message: isWaiting ? [problem, view.message].filter(Boolean).join("; ") : view.message,
    findings: [{ reason: "FolderNotRead", path, message: problem }, ...(view.findings ?? [])],
  };
}

/** The latest trial, if it is about what is on the disk now. */
function shownTrial(disk: Disk): Trial | undefined {
  const { record, live } = disk;
  const isUnusable = live.kind !== "foreign" && live.revision === record.unusable?.revision;
  return isUnusable || liveTrial(disk) ? latestTrial(record) : undefined;
}

/** A view, and what asking the pod added to it. */
export interface FreshView {
  view: View;
  /** The record says that all is well, and a probe says that it is not. */
  isContradicted?: boolean;
  /** Nobody watches the fallback, but a kubelet is starting it. */
  isComing?: boolean;
  /** The manifests folder, where that has no room for a fallback. */
  fullFolder?: string;
}

/** The same, with no verdict that the pod contradicts. */
export async function freshViewOf(
  target: DiskTarget,
  node: string,
  observerFor: (disk: Disk) => Observer,
): Promise<FreshView> {
  const disk = target.readSettled();
  const view = await viewOf(target, node, disk);
  const { live } = disk;
  const trial = shownTrial(disk);
  const { manifests } = target.layout.folders;
  const needsRoom = view.pending || (trial?.state.phase === "FallingBack" && !isSwapped(trial.state));
  if (needsRoom && isFull(manifests)) return { view, fullFolder: manifests };
  if (live.kind === "foreign" || view.pending) return { view };
  if (live.kind === "fallback" && trial && view.phase !== "FellBack" && view.watcher !== "running") {
    const fresh = await freshFallback(disk, live, observerFor(disk));
    const isKnown = fresh.trial && (fresh.trial.state.phase === "FellBack" || isSwapped(trial.state));
    const status = fresh.trial && isKnown && statusOf(fresh.trial, view, now());
    return { view: status ? { ...view, ...status, secondsToRecover: undefined } : view, isComing: fresh.isComing };
  }
  // With no watcher, FellBack tells of the past, and claims nothing about now.
  const claimsHealth = view.phase === "Healthy" || (view.phase === "FellBack" && view.watcher === "running");
  const failure = claimsHealth ? await freshFailure(disk, live, observerFor(disk)) : undefined;
  if (!failure) return { view };
  const instant = now();
  const monotonic = (wall: number): number => instant.ms - (instant.wall - wall);
  const pending =
    view.watcher === "running" &&
    trial !== undefined &&
    isRestarting({ live, now: instant, monotonic }, liveTrial(disk) ?? trial);
  return { view: { ...view, phase: "Failed", ...failure, pending }, isContradicted: true };
}

/** Who judges the target now; for an installed one, who judges that revision. */
export async function watcherOf(target: DiskTarget, judged?: number): Promise<Pick<View, "watcher" | "paused">> {
  const { layout } = target;
  if (target instanceof GuardedTarget) {
    const paused = whyPaused(layout);
    const running = await isBeingGuarded(layout);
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
  const { live, record } = disk;
  const lastKnownGood = record.good;
  const common = { lastKnownGood, time: timestamp(file.changedAt) };
  if (live.kind === "foreign") {
    const problem = file.kind === "invalid" ? cause(REASON.invalid, file.problem) : { message: plainText(live.why) };
    return { phase: "Untried", ...common, ...problem };
  }
  const { revision } = live;
  if (live.kind === "fallback") return { phase: "FellBack", revision, ...common, fallbackTo: live.to, ...live.cause };
  const phase = monitored === revision ? "Trial" : "Untried";
  if (live.kind === "invalid") return { phase, revision, ...common, ...cause(REASON.invalid, live.problem) };
  const accepted =
    record.lastTrial === 0 && lastKnownGood === revision && target.store.revision(revision)?.digest === live.digest;
  return { phase: phase === "Untried" && accepted ? "Healthy" : phase, revision, ...common };
}
