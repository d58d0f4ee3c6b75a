/** Changes a file that pods read. Each pod gets a revision, whose trial takes the file back if it fails. */
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { whyKeepFile } from "../components/data.ts";
import { ensureFolder, type Permissions, PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { ownStats, unlessAbsent } from "../fs/files.ts";
import type { GuardedTarget } from "../guard/guarded-target.ts";
import { liveRevision, type Request } from "../policy/states.ts";
import { keepOverwritten } from "../store/overwritten.ts";
import { cluesTo } from "../tracked/clues.ts";
import { readFileStatus } from "../tracked/file-status.ts";
import { note } from "../tracked/good-contents.ts";
import { isSecretWith } from "../tracked/inventory.ts";
import { digestOfBytes } from "../tracked/read.ts";
import { differs, entryFor, record } from "../tracked/snapshot.ts";
import type { Destination } from "./destination.ts";
import { isReloaded, type Reader } from "./readers.ts";
import type { Change } from "./request.ts";
import { submitLive } from "./restart.ts";

export interface FileChange {
  realPath: string;
  /** What the file held when the change was made from it, unless it was absent. */
  old?: Buffer;
  next: Buffer;
}

export function contentsAt(realPath: string): Buffer | undefined {
  return unlessAbsent(() => readFileSync(realPath));
}

export function holds(realPath: string, bytes: Buffer | undefined): boolean {
  const present = contentsAt(realPath);
  return bytes && present ? present.equals(bytes) : bytes === present;
}

export function permissionsOf(realPath: string): Permissions {
  const stats = ownStats(realPath);
  return stats ? { mode: stats.mode & 0o7777, owner: stats } : { mode: PRIVATE_FILE };
}

export function isSecret(readers: Reader[], { next }: Pick<FileChange, "next">): boolean {
  return readers.some(({ files }) => files.some((file) => file.secret || isSecretWith(file, next)));
}

/** Why the old contents could not be put back after a failure. */
export function whyCannotPutBack(readers: Reader[], change: FileChange): string | undefined {
  if (!change.old) return "it does not exist yet";
  if (isSecret(readers, change)) return "it holds a key or another secret, of which no copy is kept";
  const risks = readers.flatMap(({ manifest, files }) =>
    files.map((file) => whyKeepFile(manifest.pod, { path: file.path, ...cluesTo(file, files) })),
  );
  return risks.find(Boolean);
}

/** Call it under the pod's lock. The first of the file's readers writes it. */
export function submitFile(
  target: GuardedTarget,
  destination: Destination,
  { files }: Reader,
  { realPath, old, next }: FileChange,
  { approval, noSurge, hasPassed }: Pick<Request, "approval" | "noSurge"> & { hasPassed: boolean },
): Change {
  const needsRestart = !files.every(isReloaded);
  const writtenFiles = Object.fromEntries(files.map(({ path }) => [path, digestOfBytes(next)]));
  const request: Request = { approval, noSurge, writtenFiles, restart: needsRestart ? "owed" : undefined };
  let change: ReturnType<typeof submitLive> | undefined;
  if (!holds(realPath, next)) {
    ensureFolder(dirname(realPath), 0o755);
    // The request comes before the rename, so that no kill leaves the new contents live with no trial.
    writeAtomically(realPath, next, permissionsOf(realPath), () => {
      if (!holds(realPath, old)) throw new Error(`${realPath} has changed meanwhile, and was not overwritten`);
      keepPresentContents(target, destination, Object.keys(writtenFiles));
      change = submitLive(target, destination, request);
    });
  }
  change ??= submitLive(target, destination, request);
  // No start will show that the pod can use these contents, so only a rehearsal makes them good.
  const reloaded = needsRestart || !hasPassed ? [] : filesAt(target, destination, Object.keys(writtenFiles));
  const { revision } = change;
  target.orWarn("the pod's files", () => record(target.files.snapshot(revision), reloaded));
  return change;
}

/** A save that no revision holds is not lost, and is what a failure puts back first, unless it is known to fail. */
function keepPresentContents(target: GuardedTarget, destination: Destination, paths: string[]): void {
  const { good, current } = target.store.load().record;
  const revision = good ?? (current && liveRevision(current));
  for (const file of filesAt(target, destination, paths)) {
    const known = revision === undefined ? undefined : entryFor(target.files.goodContents(revision), file.path);
    const bytes = !file.secret && file.reading.kind === "file" && contentsAt(file.reading.source);
    if (!bytes || (known && !differs(known, file.reading))) continue;
    target.warn("overwritten", `what ${file.path} held is kept in ${keepOverwritten(target.layout, bytes)}`);
    const findings = readFileStatus(target.layout)?.findings ?? [];
    const isBroken = findings.some(({ reason, path }) => reason === "FileBreaksRestart" && path === file.path);
    if (revision !== undefined && !isBroken) note(target.files.snapshot(revision), file, "unknown");
  }
}

function filesAt({ files }: GuardedTarget, { live }: Destination, paths: string[]): Reader["files"] {
  return live.kind === "valid" ? files.inventory.filesOf(live.pod).filter(({ path }) => paths.includes(path)) : [];
}
