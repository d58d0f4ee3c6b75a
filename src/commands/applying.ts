/** What `apply` and `edit` share: the check, the write, and the wait for the verdict. */

import type { Destination } from "../change/destination.ts";
import { type Change, changeOf, removeNudge, riskOfMakingLive, submit } from "../change/request.ts";
import { dataFolders, whyCannotRead, whyNeverRestore } from "../components/data.ts";
import { withLock } from "../fs/lock.ts";
import { type ManifestFile, readManifest } from "../fs/manifests.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { whyPaused } from "../guard/pause.ts";
import { readGuardRecord } from "../guard/records.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { withoutFallbackAnnotations } from "../manifest/fallback.ts";
import { digestOf, type Manifest, parseManifest } from "../manifest/parse.ts";
import { readDataSettings } from "../store/read-settings.ts";
import { APPROVAL_FLAGS, Approver, approvalOf, whyNoApproval } from "./approving.ts";
import { WARN_ONCE } from "./choose-target.ts";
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
import { TemporaryGuard } from "./temporary-guard.ts";
import { print, printJson, warn } from "./terminal.ts";
import { onOrOff } from "./values.ts";
import { waitTimeout } from "./wait.ts";

const checkFlag = flag("check", "Rehearse the change first", onOrOff, "true");
export const yesFlag = flag(
  "yes",
  "Go on without asking where the change cannot be undone, or a draft is out of date",
  onOrOff,
);

/** For a command that follows a change to its verdict. */
export const FOLLOW_FLAGS: Flag<unknown>[] = [
  waitTimeout,
  ...flags.PLACE_FLAGS,
  ...flags.OBSERVER_FLAGS,
  ...[flags.timeout, ...flags.TRIAL_FLAGS].map((each) => ({ ...each, help: `With no guard running: ${each.help}` })),
];

export const APPLY_FLAGS: Flag<unknown>[] = [checkFlag, checkTimeout, yesFlag, ...APPROVAL_FLAGS, ...FOLLOW_FLAGS];

export interface Accepted {
  manifest: Manifest;
  report?: Report;
}

const isJson = (args: Args): boolean => args.get(flags.output) === "json";

/** Prints the check's result. A file that does not parse is refused even with `--check=false`. */
export async function checkChange(args: Args, bytes: Buffer): Promise<Accepted | { refusal: Report }> {
  const manifest = parseManifest(bytes);
  if (manifest.kind === "valid" && !args.need(checkFlag)) return { manifest };
  const report = await runRehearsal(args, bytes);
  const isAccepted = manifest.kind === "valid" && exitCodeOf(report) === 0;
  if (!isJson(args)) printRehearsal(report);
  else if (!isAccepted) printJson({ changed: false, check: rehearsalJson(report) });
  return isAccepted ? { manifest, report } : { refusal: report };
}

/** Gives the exit code of `wait`. */
export async function makeLive(
  args: Args,
  asRead: Destination,
  { manifest, report }: Accepted,
  { showsValues }: { showsValues: boolean },
): Promise<number> {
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
  const losses = report?.losses ?? [];
  const needsUndoing = changed && approvalOf(args) !== undefined;
  // With an approval, a change that cannot be undone is refused, and not asked about.
  const concern = changed && !needsUndoing && concernAbout(args, destination, next);
  if (changed) await askIfUnsafe(args, destination, concern ? [...losses, concern] : losses);
  else if (!isJson(args)) print(`${live.path} is unchanged`);

  const guard = new TemporaryGuard(args, destination);
  const replaceAndWait = async (): Promise<number> => {
    const adopted = live.kind === "valid" ? await guard.adoptLiveManifest() : undefined;
    const check = report && rehearsalJson(report);
    const refusal = needsUndoing && whyNoApproval(args, destination, guardedTarget(args, destination), next);
    if (refusal) {
      if (isJson(args)) printJson({ changed: false, reason: "CannotBeUndone", message: refusal, check });
      else warn(`${refusal}. ${live.path} is as it was`);
      return EXIT_REFUSED;
    }
    if (needsUndoing) await guard.warnIfAlone();
    const written = changed ? await write(args, destination, next, () => guard.warnIfLeftEarly()) : undefined;
    const name = adopted ?? (await guard.adoptLiveManifest());
    const target = guardedTarget(args, destination);
    const disk = target?.read();
    const change = written ?? (disk ? changeOf(disk, next) : { digest: next.digest, after: 0 });
    return guard.follow(name, change, { changed, check }, target && new Approver(args, target, change));
  };
  return guard.run(replaceAndWait);
}

async function write(args: Args, destination: Destination, next: Manifest, onWritten: () => void): Promise<Change> {
  const { layout, live } = destination;
  const hurry = !whyPaused(layout.folders) && (await replacesRunningPod(args, live, next));
  return withLock(layout.lock, () => {
    const change = submit(guardedTarget(args, destination), { layout, live, next, hurry, approval: approvalOf(args) });
    onWritten();
    if (hurry) process.once("exit", () => removeNudge(live.path, next));
    if (!isJson(args)) print(`wrote ${live.path}${live.isLink ? ", in place of a symlink" : ""}`);
    return change;
  });
}

/** Whether the kubelet has a pod to stop first, and the runtime shows it. */
async function replacesRunningPod(args: Args, live: ManifestFile, { pod }: Manifest): Promise<boolean> {
  if (live.kind !== "valid" || pod.metadata.uid || digestOf(live.pod) === digestOf(pod)) return false;
  const runtime = runtimeOf(args);
  const sandboxes = await runtime?.sandboxes(live.pod).catch(() => []);
  runtime?.close();
  return sandboxes?.some(({ ready }) => ready) ?? false;
}

function guardedTarget(args: Args, { layout }: Destination): GuardedTarget | undefined {
  const guarded = readGuardRecord(layout);
  return guarded && new GuardedTarget(layout, guarded, { ...WARN_ONCE, host: flags.hostFilesOf(args) });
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

async function askIfUnsafe(args: Args, destination: Destination, concerns: string[]): Promise<void> {
  if (concerns.length === 0) return;
  for (const concern of concerns) warn(concern);
  if (args.get(yesFlag) || (await exitingOnSignals(() => confirm("Apply it?", false)))) return;
  throw new Error(`${destination.live.path} is as it was; --yes applies the change without asking`);
}

function concernAbout(args: Args, destination: Destination, next: Manifest): string | undefined {
  const irreversible = "this change cannot be undone if it fails";
  const paused = whyPaused(destination.layout.folders);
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
