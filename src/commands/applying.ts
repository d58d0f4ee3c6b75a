/** What `apply` and `edit` share: the check, the write, and the wait for the verdict. */

import { whyCannotUndo } from "../change/approve.ts";
import type { Destination } from "../change/destination.ts";
import { type Change, changeOf, removeNudge, riskOfMakingLive, submit } from "../change/request.ts";
import { dataFolders, whyCannotRead, whyNeverRestore } from "../components/data.ts";
import { isWrittenByKubeadm } from "../components/kubeadm.ts";
import { withLock } from "../fs/lock.ts";
import { type ManifestFile, readManifest } from "../fs/manifests.ts";
import { whyPaused } from "../guard/pause.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { withoutFallbackAnnotations } from "../manifest/fallback.ts";
import { digestOf, type Manifest, parseManifest } from "../manifest/parse.ts";
import { readDataSettings } from "../store/read-settings.ts";
import { APPROVAL_FLAGS, Approver, approvalOf, whyNoApproval } from "./approving.ts";
import { guardedTarget } from "./choose-target.ts";
import { type Args, type Flag, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { runtimeOf } from "./node-access.ts";
import { askToOverwrite, showLoss } from "./overwriting.ts";
import { confirm } from "./prompt.ts";
import {
  checkTimeout,
  EXIT_REFUSED,
  exitCodeOf,
  exitingOnSignals,
  printRehearsal,
  type Report,
  rehearsalJson,
  runRehearsal,
} from "./rehearsing.ts";
import { isJson, type Result, tell } from "./result.ts";
import { withSurge } from "./surging.ts";
import { TemporaryGuard } from "./temporary-guard.ts";
import { print, warn } from "./terminal.ts";
import { onOrOff } from "./values.ts";
import { waitTimeout } from "./wait.ts";

export const checkFlag = flag("check", "Rehearse the change first", onOrOff, "true");
export const yesFlag = flag(
  "yes",
  "Go on without asking where the change cannot be undone, or a draft is out of date",
  onOrOff,
);

/** For a command that follows a change to its verdict. */
export const FOLLOW_FLAGS: Flag<unknown>[] = [
  waitTimeout,
  flags.surge,
  ...flags.PLACE_FLAGS,
  ...flags.OBSERVER_FLAGS,
  ...[flags.timeout, ...flags.TRIAL_FLAGS].map((each) => ({ ...each, help: `With no guard running: ${each.help}` })),
];

export const APPLY_FLAGS: Flag<unknown>[] = [checkFlag, checkTimeout, yesFlag, ...APPROVAL_FLAGS, ...FOLLOW_FLAGS];

export interface Accepted {
  manifest: Manifest;
  report?: Report;
}

export type Checked = Accepted | { refusal: Report };

/** Prints the check's result. A file that does not parse is refused even with `--check=false`. */
export async function checkChange(args: Args, bytes: Buffer): Promise<Checked> {
  const manifest = parseManifest(bytes);
  if (manifest.kind === "valid" && !args.need(checkFlag)) return { manifest };
  const report = await runRehearsal(args, bytes);
  if (!isJson(args)) printRehearsal(report);
  return manifest.kind === "valid" && exitCodeOf(report) === 0 ? { manifest, report } : { refusal: report };
}

export function refusalOf(report: Report, more?: object): Result {
  return { code: exitCodeOf(report), json: { ...more, changed: false, check: rehearsalJson(report) } };
}

/** A change about which there is nothing left to ask. */
export interface Agreed {
  destination: Destination;
  next: Manifest;
  changed: boolean;
  report?: Report;
}

/** Throws unless the person accepts whatever the change would lose. */
export async function agreeTo(
  args: Args,
  asRead: Destination,
  { manifest, report }: Accepted,
  { showsValues }: { showsValues: boolean },
): Promise<Agreed> {
  const next = withoutFallbackMarks(manifest);
  const live = readManifest(asRead.live.path);
  const destination = { ...asRead, live };
  if (showLoss({ base: asRead.live, live, next, showsValues })) {
    // Whoever gave --yes had not seen this change.
    await askToOverwrite(live, "add that change to yours if it is wanted, and apply it again");
  }
  // Where guard does not annotate, a fallback has the user's own bytes. To save them again ends it.
  const isFallback = guardedTarget(args, destination)?.read().live.kind === "fallback";
  const changed = live.kind !== "valid" || !live.bytes.equals(next.bytes) || isFallback;
  warnIfPinned(live, next);
  // With an approval, a change that cannot be undone is refused, and not asked about.
  const concern = changed && !approvalOf(args) && concernAbout(args, destination, next);
  if (changed) await askIfUnsafe(args, live.path, [...(report?.losses ?? []), ...(concern ? [concern] : [])]);
  return { destination, next, changed, report };
}

/** It has the exit code of `wait`. */
export async function makeLive(args: Args, { destination, next, changed, report }: Agreed): Promise<Result> {
  const { live } = destination;
  if (!changed) tell(args, `${live.path} is unchanged`);
  const guard = new TemporaryGuard(args, destination);
  const adopted = live.kind === "valid" ? await guard.adoptLiveManifest() : undefined;
  const check = report && rehearsalJson(report);
  if (changed && approvalOf(args)) {
    const known = guardedTarget(args, destination);
    const refusal = whyNoApproval(args, destination, known, () => whyCannotUndo(destination, known, next));
    if (refusal) return cannotBeUndone(args, live.path, refusal, { check });
    await guard.warnIfAlone();
  }
  const written = changed ? await write(args, destination, next, guard) : undefined;
  const name = adopted ?? (await guard.adoptLiveManifest());
  const target = guardedTarget(args, destination);
  const disk = target?.read();
  const change = written ?? (disk ? changeOf(disk, next) : { digest: next.digest, after: 0 });
  const result = await guard.follow(name, change, { changed, check }, target && new Approver(args, target, change));
  if (result.code === 0) warnIfKubeadmDrops(args, live, next);
  return result;
}

export function cannotBeUndone(args: Args, path: string, message: string, more: object): Result {
  if (!isJson(args)) warn(`${message}. ${path} is as it was`);
  return { code: EXIT_REFUSED, json: { changed: false, reason: "CannotBeUndone", message, ...more } };
}

function warnIfKubeadmDrops(args: Args, live: ManifestFile, { pod, digest }: Manifest): void {
  if (live.kind !== "valid" || live.digest === digest || !isWrittenByKubeadm(live.pod)) return;
  const advice = `unless kubeadm has it too: see \`startup-monitor drift ${pod.metadata.name}\``;
  (isJson(args) ? warn : print)(`this change will not survive a kubeadm upgrade, ${advice}`);
}

async function write(args: Args, destination: Destination, next: Manifest, guard: TemporaryGuard): Promise<Change> {
  const { layout, live } = destination;
  const makeChange = async (noSurge?: string): Promise<Change> => {
    const hurry = !whyPaused(layout) && (await replacesRunningPod(args, live, next));
    return withLock(layout.lock, () => {
      const request = { layout, live, next, hurry, noSurge, approval: approvalOf(args) };
      const change = submit(guardedTarget(args, destination), request);
      guard.warnIfLeftEarly();
      if (hurry) guard.ifLeftEarly(() => removeNudge(live.path, next));
      if (!isJson(args)) print(`wrote ${live.path}${live.isLink ? ", in place of a symlink" : ""}`);
      return change;
    });
  };
  const isSamePod = live.kind === "valid" && digestOf(live.pod) === digestOf(next.pod);
  return isSamePod ? makeChange() : withSurge(args, destination, { next: next.bytes }, makeChange);
}

/** Whether the kubelet has a pod to stop first, and the runtime shows it. */
async function replacesRunningPod(args: Args, live: ManifestFile, { pod }: Manifest): Promise<boolean> {
  if (live.kind !== "valid" || pod.metadata.uid || digestOf(live.pod) === digestOf(pod)) return false;
  const runtime = runtimeOf(args);
  const sandboxes = await runtime?.sandboxes(live.pod).catch(() => []);
  runtime?.close();
  return sandboxes?.some(({ ready }) => ready) ?? false;
}

/** A file that was copied from a fallback would pass for one. */
function withoutFallbackMarks(manifest: Manifest): Manifest {
  if (!fallbackNote(manifest.pod)) return manifest;
  warn("leaving out the annotations that mark a fallback");
  const unmarked = parseManifest(withoutFallbackAnnotations(manifest.bytes));
  return unmarked.kind === "valid" ? unmarked : manifest;
}

function warnIfPinned(live: ManifestFile, { pod, digest }: Manifest): void {
  const isSamePod = live.kind === "valid" && pod.metadata.uid && live.pod.metadata.uid === pod.metadata.uid;
  if (!isSamePod || live.digest === digest) return;
  warn("metadata.uid is the live pod's, so the kubelet may restart it only for a new image: remove or change the UID");
}

/** `hasWarned` is for a concern that was told before the rehearsal. */
export async function askIfUnsafe(args: Args, path: string, concerns: string[], hasWarned = false): Promise<void> {
  if (concerns.length === 0 && !hasWarned) return;
  for (const concern of concerns) warn(concern);
  if (args.get(yesFlag) || (await exitingOnSignals(() => confirm("Apply it?", false)))) return;
  throw new Error(`${path} is as it was; --yes applies the change without asking`);
}

function concernAbout(args: Args, destination: Destination, next: Manifest): string | undefined {
  const irreversible = "this change cannot be undone if it fails";
  const paused = whyPaused(destination.layout);
  if (paused) return `${irreversible}: guard is ${paused}`;
  // For a program that we do not know, only running the new image shows whether it writes.
  if (dataFolders(next.pod)) return undefined;
  const { layout, live } = destination;
  const pods = live.kind === "valid" ? [live.pod, next.pod] : [];
  const [before, after] = pods.map((pod) => readDataSettings(pod, pods, layout, flags.hostFilesOf(args)));
  const ofUndoing =
    live.kind === "valid" && before && after && (whyNeverRestore(live.pod) ?? whyCannotRead(before, after));
  if (ofUndoing) {
    return `${irreversible}: once it has run, going back would endanger data. A fallback would be refused with "${ofUndoing}"`;
  }
  const target = guardedTarget(args, destination);
  const ofRunning = (target && riskOfMakingLive(target, next)) ?? (before && after && whyCannotRead(after, before));
  return ofRunning && `this manifest may not be able to read what is stored: ${ofRunning}`;
}
