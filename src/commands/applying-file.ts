/** What `apply --to` and `edit PATH` share: the check of a tracked file's new contents, and their way through its readers. */
import { realpathSync } from "node:fs";
import { isReloaded, nameOf, type Reader, readersOf } from "../change/readers.ts";
import { requireRestartable } from "../change/restart.ts";
import {
  contentsAt,
  type FileChange,
  holds,
  permissionsOf,
  submitFile,
  whyCannotPutBack,
} from "../change/write-file.ts";
import { changedDataSettings, type DataSettings, dataSettingsOf } from "../components/data.ts";
import { isWithin } from "../manifest/mounts.ts";
import type { Approval } from "../policy/states.ts";
import { dataChange } from "../policy/surge.ts";
import { noCoverage } from "../rehearsal/outcome.ts";
import { withStagedFile } from "../rehearsal/staged-file.ts";
import { EXIT } from "../status/wait-for-verdict.ts";
import { realPathOf } from "../tracked/read.ts";
import { askIfUnsafe, cannotBeUndone, checkFlag } from "./applying.ts";
import { approvalOf, whyNoApproval } from "./approving.ts";
import { guardedTarget } from "./choose-target.ts";
import type { Args } from "./command.ts";
import * as flags from "./flags.ts";
import { exitCodeOf, printRehearsal, type Report, rehearsalJson, runRehearsal } from "./rehearsing.ts";
import { destinationOfReader, staleFilesOf, tryLive } from "./restarting.ts";
import { combined, inTurn, isJson, type Result, tell } from "./result.ts";
import { warn } from "./terminal.ts";

/** A tracked file as it was when a change to it began. */
export interface OpenFile extends Omit<FileChange, "next"> {
  path: string;
  readers: Reader[];
}

export interface CheckedFile extends OpenFile, FileChange {
  reports: Map<Reader, Report>;
}

export function openFile(args: Args, path: string): OpenFile {
  const folders = flags.existingFolders(args);
  const realPath = realPathOf(path);
  if (isWithin(realPath, realpathSync(folders.manifests))) {
    throw new Error(`${path} is in the manifests folder: \`apply FILE\` finds a manifest's place without --to`);
  }
  const readers = readersOf(path, folders, flags.hostFilesOf(args));
  const [file] = readers.flatMap(({ files }) => files);
  if (!file) {
    const advice =
      "Copy a new file into place before a manifest names it. `startup-monitor status NAME` lists a pod's files";
    throw new Error(`no static pod is known to read ${path}. ${advice}`);
  }
  if (file.reading.kind === "unreadable") throw new Error(`${path} is not tracked, since ${file.reading.why}`);
  if (file.reading.kind === "file" && file.reading.source !== realPath) {
    throw new Error(`${path} is not mounted here: run this on the node`);
  }
  for (const reader of readers) requireRestartable(destinationOfReader(args, reader));
  return { path, realPath, old: contentsAt(realPath), readers };
}

/** Says so before any time is spent on the change. */
export function warnIfFinal(file: OpenFile, next: Buffer): void {
  const why = whyCannotPutBack(file.readers, { ...file, next });
  if (why) warn(`if this change fails, the old contents of ${file.path} cannot be put back: ${why}`);
}

/** Prints the result for each pod that would get the new contents. */
export async function checkFile(args: Args, file: OpenFile, next: Buffer): Promise<CheckedFile | { refusal: Report }> {
  const readers = file.old?.equals(next) ? await staleReaders(args, file) : file.readers;
  const reports = new Map<Reader, Report>();
  for (const reader of args.need(checkFlag) ? readers : []) {
    const report = await rehearseWith(args, reader, file, next);
    if (!isJson(args)) printRehearsal(report);
    if (exitCodeOf(report) !== 0) return { refusal: report };
    reports.set(reader, report);
  }
  return { ...file, next, readers, reports };
}

/** An earlier command may have been killed between one reader and the next. */
async function staleReaders(args: Args, { readers }: OpenFile): Promise<Reader[]> {
  const stale = await Promise.all(readers.map((reader) => staleFilesOf(args, reader)));
  return readers.filter((_, index) => stale[index]?.length);
}

async function rehearseWith(args: Args, reader: Reader, file: OpenFile, contents: Buffer): Promise<Report> {
  const { manifest, files } = reader;
  if (!file.old) {
    const why = `${file.path} does not exist, so a copy of the pod has no place to mount its new contents`;
    return {
      kind: "notRehearsed",
      why,
      ...noCoverage(),
      name: nameOf(reader),
      liveManifest: manifest.path,
      seconds: 0,
    };
  }
  const places = files.flatMap(({ references }) => references);
  const staging = { path: file.path, contents, permissions: permissionsOf(file.realPath), places };
  return withStagedFile(flags.foldersOf(args).manifests, manifest.pod, staging, async (pod, staged) => {
    const report = await runRehearsal(args, Buffer.from(JSON.stringify(pod)));
    const isUnread = report.kind === "passed" && report.unreadFiles?.includes(staged);
    const why = `a copy of the pod does not read ${file.path}`;
    const truthful: Report = isUnread ? { ...report, kind: "notRehearsed", why } : report;
    const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
    return JSON.parse(JSON.stringify(truthful).replaceAll(inJson(staged), () => inJson(file.path)));
  });
}

export async function makeFileLive(args: Args, file: CheckedFile): Promise<Result> {
  const { path, readers, reports, old, next } = file;
  const changed = !old?.equals(next);
  const whyFinal = changed ? whyCannotPutBack(readers, file) : undefined;
  const approval = changed ? approvalOf(args) : undefined;
  const refusal = approval && whyNotApprovable(args, readers, whyFinal);
  if (refusal) return cannotBeUndone(args, path, refusal, { path });
  const losses = [...reports.values()].flatMap((report) => report.losses);
  if (changed) await askIfUnsafe(args, path, losses, whyFinal !== undefined);
  else tell(args, `${path} is unchanged`);

  const results = await inTurn(readers, nameOf, (reader) => {
    // A person judges the change once, when every pod has it.
    const own = reader === readers.at(-1) ? approval : undefined;
    return tryFile(args, reader, file, { approval: own, report: reports.get(reader) });
  });
  const result = combined(results, { path, changed });
  const last = results.at(-1);
  const hasFailed = (last?.code === EXIT.fellBack || last?.code === EXIT.failed) && last.view?.reason !== "Replaced";
  if (!hasFailed || !changed || whyFinal || !old) return result;
  return { ...result, code: await putBack(args, { ...file, old }, readers.slice(0, results.length), last) };
}

function whyNotApprovable(args: Args, readers: Reader[], whyFinal: string | undefined): string | undefined {
  const reader = readers.at(-1);
  if (!reader) return undefined;
  const destination = destinationOfReader(args, reader);
  return whyNoApproval(args, destination, guardedTarget(args, destination), () => whyFinal);
}

function tryFile(
  args: Args,
  reader: Reader,
  change: FileChange & { path: string },
  { approval, report }: { approval?: Approval; report?: Report } = {},
): Promise<Result> {
  const destination = destinationOfReader(args, reader);
  const { path, realPath, next } = change;
  const [name, within] = [nameOf(reader), reader.files.every(isReloaded) && reader.files[0]?.reloadedWithin];
  return tryLive(args, destination, {
    begun: `your change is live in ${path}`,
    more: { check: report && rehearsalJson(report) },
    keepsRunning: Boolean(within),
    whyNoSurge: whyNoSurge(args, reader, next),
    submit(target, noSurge) {
      const isWritten = holds(realPath, next);
      const submitted = submitFile(target, destination, reader, change, {
        approval,
        noSurge,
        hasPassed: report?.kind === "passed",
      });
      if (!isWritten) tell(args, `wrote ${path}`);
      tell(args, within ? `${name} reloads it within ${within}` : `restarting ${name}`);
      return submitted;
    },
  });
}

/** The file is not written yet, so guard cannot see that it holds a data setting. */
function whyNoSurge(args: Args, { manifest: { pod }, files }: Reader, next: Buffer): string | undefined {
  const host = flags.hostFilesOf(args);
  const withContents = (bytes?: Buffer): DataSettings =>
    dataSettingsOf(pod, {
      readHostFile: (path) => (files.some((file) => file.path === path) && bytes) || host.read(path),
    });
  const changed = changedDataSettings(withContents(), withContents(next));
  return changed.length > 0 ? dataChange(changed) : undefined;
}

/**
 * A pod's own trial restores the file, unless guard cannot write it or another pod has been accepted with the new
 * contents. Then the old contents are a change like any other. Gives the exit code.
 */
async function putBack(
  args: Args,
  file: CheckedFile & { old: Buffer },
  tried: Reader[],
  failure: Result,
): Promise<number> {
  const { path, realPath, old, next } = file;
  const isStillLive = holds(realPath, next);
  if (!isStillLive && !holds(realPath, old)) return failure.code;
  const hasRecovered = failure.code === EXIT.fellBack && !isStillLive;
  const owed = (hasRecovered ? tried.slice(0, -1) : tried).toReversed();
  if (owed.length === 0) return failure.code;
  tell(args, `putting the old contents of ${path} back, for ${owed.map(nameOf).join(", ")}`);
  const undoing = { path, realPath, old: next, next: old };
  const results = await inTurn(owed, nameOf, (reader) => tryFile(args, reader, undoing));
  return combined(results).code === 0 ? EXIT.fellBack : EXIT.failed;
}
