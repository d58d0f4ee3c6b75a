/** What `apply` and `edit` share: the check, the write, and the wait for the verdict. */

import type { Destination } from "../change/destination.ts";
import { replaceManifest } from "../change/replace-manifest.ts";
import type { ManifestFile } from "../fs/manifests.ts";
import { whyPaused } from "../guard/pause.ts";
import { allowRetry, readGuardRecord } from "../guard/records.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { withoutFallbackAnnotations } from "../manifest/fallback.ts";
import { type Manifest, parseManifest } from "../manifest/parse.ts";
import { dataRisk } from "../policy/data-risk.ts";
import type { Disk } from "../policy/facts.ts";
import { allTrials, EMPTY_JOURNAL } from "../policy/journal.ts";
import { fallbackOf } from "../policy/states.ts";
import { openTarget } from "../status/targets.ts";
import { EXIT } from "../status/wait-for-verdict.ts";
import type { Layout } from "../store/layout.ts";
import { WARN_ONCE } from "./choose-target.ts";
import { type Args, type Flag, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { runtimeOf } from "./node-access.ts";
import { confirm } from "./prompt.ts";
import {
  checkTimeout,
  exitCodeOf,
  exitingOnSignals,
  printRehearsal,
  type Report,
  rehearsalJson,
  runRehearsal,
} from "./rehearsing.ts";
import { TemporaryGuard } from "./temporary-guard.ts";
import { print, printJson, showProgress, warn } from "./terminal.ts";
import { onOrOff } from "./values.ts";
import { waitFor, waitTimeout } from "./wait.ts";

const checkFlag = flag("check", "Rehearse the change first", onOrOff, "true");
const yesFlag = flag("yes", "Go on without asking where the change cannot be undone", onOrOff);

export const APPLY_FLAGS: Flag<unknown>[] = [
  ...[checkFlag, checkTimeout, yesFlag, waitTimeout],
  ...flags.PLACE_FLAGS,
  ...flags.OBSERVER_FLAGS,
  ...[flags.timeout, ...flags.TRIAL_FLAGS].map((each) => ({ ...each, help: `With no guard running: ${each.help}` })),
];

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
export async function makeLive(args: Args, destination: Destination, { manifest, report }: Accepted): Promise<number> {
  const { live } = destination;
  const next = withoutFallbackMarks(manifest);
  // Where guard does not annotate, a fallback has the user's own bytes. To save them again ends it.
  const isFallback = guardedDisk(destination.layout)?.live.kind === "fallback";
  const changed = live.kind !== "valid" || !live.bytes.equals(next.bytes) || isFallback;
  warnIfPinned(live, next);
  if (changed) await askIfIrreversible(args, destination, next);
  else if (!isJson(args)) print(`${live.path} is unchanged`);

  const guard = new TemporaryGuard(args, destination);
  const warnIfUnjudged = (code: number): void => {
    const hasVerdict = code < EXIT.unjudged;
    if (guard.isRunning && !hasVerdict) warn("no guard is running, so nothing will undo this change if it fails");
  };
  const replaceAndWait = async (): Promise<number> => {
    const adopted = live.kind === "valid" ? await guard.adoptLiveManifest() : undefined;
    if (changed) await write(args, destination, next, () => process.once("exit", warnIfUnjudged));
    const name = adopted ?? (await guard.adoptLiveManifest());
    return waitFor(args, [name], { changed, check: report && rehearsalJson(report) });
  };
  // An SSH session may be lost with the API, and the change must still get its verdict.
  return exitingOnSignals(replaceAndWait, ["SIGHUP"]).finally(() => guard.stop());
}

async function write(args: Args, { layout, live }: Destination, next: Manifest, onWritten: () => void): Promise<void> {
  const runtime = runtimeOf(args);
  await replaceManifest({
    live,
    next,
    lock: layout.lock,
    runtime,
    beforeWrite() {
      // Guard would undo at once what has failed twice, but a person has asked for this one.
      const trials = allTrials(guardedDisk(layout)?.journal ?? EMPTY_JOURNAL);
      if (trials.some(({ digest, state }) => digest === next.digest && fallbackOf(state)))
        allowRetry(layout, next.digest);
    },
    afterWrite() {
      onWritten();
      if (isJson(args)) return;
      print(`wrote ${live.path}${live.isLink ? ", in place of a symlink" : ""}`);
      showProgress(`${layout.name}: waiting for the previous pod to stop`);
    },
  }).finally(() => runtime?.close());
}

function guardedDisk(layout: Layout): Disk | undefined {
  return readGuardRecord(layout) && openTarget(layout.folders, layout.name, WARN_ONCE).read();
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

async function askIfIrreversible(args: Args, { layout, live }: Destination, next: Manifest): Promise<void> {
  const paused = whyPaused(layout.folders);
  const why = paused ? `guard is ${paused}` : riskOfUndoing(live, next);
  if (!why) return;
  warn(`this change cannot be undone if it fails: ${why}`);
  if (args.get(yesFlag) || (await exitingOnSignals(() => confirm("Apply it?", false)))) return;
  throw new Error(`${live.path} is as it was; --yes applies the change without asking`);
}

function riskOfUndoing(live: ManifestFile, next: Manifest): string | undefined {
  const risk = live.kind === "valid" ? dataRisk({ pod: live.pod }, [{ pod: next.pod }]) : undefined;
  return risk && `once it has run, going back would endanger data. A fallback would be refused with "${risk}"`;
}
