import type { Monotonic } from "../policy/deadline.ts";
import type { PodInstance, Run } from "../policy/evidence.ts";
import { certificatesOf } from "./certificates.ts";
import { type Finding, finding } from "./finding.ts";
import type { TrackedFile } from "./inventory.ts";
import { differs, entryFor, type Snapshot, withAbsentFiles } from "./snapshot.ts";

/** A pod's files against the snapshot of its revision. One that cannot be read is in neither list. */
export interface Changes {
  /** They differ from the snapshot. */
  changed: TrackedFile[];
  /** The snapshot does not have them yet. */
  unrecorded: TrackedFile[];
}

export function changesSince(recorded: Snapshot, files: TrackedFile[]): Changes {
  const snapshot = withAbsentFiles(recorded, files);
  const readable = files.filter(({ reading }) => reading.kind !== "unreadable");
  return {
    changed: readable.filter(({ path, reading }) => {
      const entry = entryFor(snapshot, path);
      return entry && differs(entry, reading);
    }),
    unrecorded: readable.filter(({ path }) => !entryFor(snapshot, path)),
  };
}

/** A pod's starts, and the clock on which they are compared with the times of its files. */
export interface Starts {
  pods?: PodInstance[];
  monotonic: Monotonic;
}

/** When a container that reads the file last started, on the monotonic clock, if any is known to have. */
export function lastStart(file: TrackedFile, { pods = [], monotonic }: Starts): number | undefined {
  const runs = runsOfReaders(file, pods);
  return runs.length > 0 ? Math.max(...runs.map(({ startedAt }) => monotonic(startedAt))) : undefined;
}

export function hasReaderRestarted(file: TrackedFile, { pods = [], monotonic }: Starts, since: number): boolean {
  return runsOfReaders(file, pods).some(
    ({ restart, startedAt }) => restart > 0 && monotonic(startedAt) > monotonic(since),
  );
}

function runsOfReaders({ references }: TrackedFile, pods: PodInstance[]): Run[] {
  return pods.flatMap(({ containers }) =>
    Object.entries(containers).flatMap(([name, all]) =>
      references.some(({ container }) => container.name === name) ? all : [],
    ),
  );
}

/** Whether a container has started with the file as it is now. */
export function isInUse(file: TrackedFile, starts: Starts): boolean {
  const [savedAt, startedAt] = [starts.monotonic(file.reading.changedAt), lastStart(file, starts)];
  return startedAt !== undefined && savedAt < startedAt;
}

/** For a command, whose one look cannot tell that the clock was stepped: times are taken as they are. */
export function isSavedSinceStart(file: TrackedFile, pods: PodInstance[] | undefined): boolean {
  const starts: Starts = { pods, monotonic: (wall) => wall };
  return lastStart(file, starts) !== undefined && !isInUse(file, starts);
}

/** What to say of a file that has changed while its pod runs on. */
export function changeFinding(file: TrackedFile): Finding {
  const { path, reading, secret, reloadedWithin } = file;
  if (reading.kind === "missing") return finding("FileChanged", path, "has been removed since the pod started");
  if (reloadedWithin) return finding("FileReloaded", path, `has changed, and ${reloadNote(reloadedWithin)}`);
  if (secret && certificatesOf(file).length > 0) {
    const advice = "restart the pod to be sure that it is used";
    return finding("RestartNeeded", path, `has been replaced since the pod started: ${advice}`);
  }
  const use = "is not yet in use unless the program has read it again";
  return finding("FileChanged", path, `has changed since the pod started, and ${use}`);
}

export function reloadNote(within: string): string {
  return `the pod puts it to use within ${within} of a save, with no restart, if it is valid`;
}
