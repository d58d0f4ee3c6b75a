import type { HostFiles } from "../fs/host-files.ts";
import type { Pod } from "../manifest/pod.ts";
import type { FileEvidence } from "../policy/changed-files.ts";
import type { Step } from "../policy/facts.ts";
import type { EditRevisions } from "../store/edit-revisions.ts";
import type { Layout } from "../store/layout.ts";
import type { Starts } from "../tracked/changes.ts";
import { fileEvidence } from "../tracked/evidence.ts";
import { Inventory } from "../tracked/inventory.ts";
import { type Difference, differencesFrom, restore, type Veto } from "../tracked/restore.ts";
import { contentsId, differs, entryFor, readSnapshot, type Snapshot } from "../tracked/snapshot.ts";
import type { GuardRecord } from "./records.ts";
import { whyShared } from "./shared-files.ts";

/** The files that one guarded pod reads, and what each of its revisions has recorded of them. */
export class PodFiles {
  readonly inventory: Inventory;
  readonly mayRestore: boolean;

  constructor(
    private readonly layout: Layout,
    private readonly record: GuardRecord,
    private readonly revisions: EditRevisions,
    host: HostFiles | undefined,
  ) {
    this.inventory = new Inventory({ manifestsFolder: layout.folders.manifests, host, ...record.files });
    this.mayRestore = record.files?.restore ?? true;
  }

  snapshot(revision: number): Snapshot {
    return readSnapshot(this.revisions.folderOf(revision));
  }

  /** How the files stand against those of revision `good`. Nothing for a pod that reads none. */
  evidence(pod: Pod, revision: number, good: number, starts: Starts): FileEvidence | undefined {
    const files = this.inventory.filesOf(pod);
    const differences = this.#differencesFrom(good, pod);
    if (files.length === 0 && differences.length === 0) return undefined;
    return fileEvidence({ files, differences, good: this.snapshot(good), live: this.snapshot(revision) }, starts);
  }

  /** Puts back each file that still holds what was rejected, and keeps that with its revision. Gives what went wrong. */
  restore(pod: Pod | undefined, { revision, to, rejectedFiles }: Extract<Step, { kind: "restore-files" }>): string[] {
    const owed = this.#differencesFrom(to, pod).filter(
      ({ file }) => rejectedFiles[file.path] === contentsId(file.reading),
    );
    return restore(owed, this.snapshot(to), this.snapshot(revision), this.inventory);
  }

  /** Undoes a restore. A file that someone has changed since is theirs, and stays. */
  reapply(pod: Pod, rejected: number, restored: number): string[] {
    const good = this.snapshot(restored);
    const untouched = this.#differencesFrom(rejected, pod, () => undefined).filter(({ file }) => {
      const entry = entryFor(good, file.path);
      return entry && !differs(entry, file.reading);
    });
    return restore(untouched, this.snapshot(rejected), good, this.inventory);
  }

  #differencesFrom(revision: number, pod: Pod | undefined, veto = this.#veto): Difference[] {
    return differencesFrom(this.snapshot(revision), pod ? this.inventory.filesOf(pod) : [], this.inventory, veto);
  }

  readonly #veto: Veto = (entry) =>
    this.mayRestore
      ? whyShared(entry, this.layout.folders, this.record.file, this.inventory)
      : "--restore-files is false";
}
