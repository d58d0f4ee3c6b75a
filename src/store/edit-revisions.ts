import { existsSync } from "node:fs";
import { basename, dirname } from "node:path";
import { type ManifestFile, type PresentFile, readManifest } from "../fs/manifests.ts";
import { type Entry, readTree } from "../fs/tree.ts";
import { type Layout, layoutOf } from "./layout.ts";
import { removeSpare } from "./record-file.ts";
import { removeRevision, storeRevision } from "./revision-store.ts";
import { newestRevision, type Revisions, revisionNumbers } from "./revisions.ts";

/** Besides last-known-good: the revision on trial, and those just before it. */
const NEWEST_HELD = 3;

/**
 * A guarded pod's revisions, which are ours to write. While the resource folder fails they go to the spare folder.
 * Those that a fallback needs are held in memory too, and are stored again if they are lost.
 */
export class EditRevisions implements Revisions {
  readonly #held = new Map<number, PresentFile>();
  readonly #unstored = new Set<number>();
  readonly #spare: Layout;
  #good?: number;

  constructor(private readonly layout: Layout) {
    this.#spare = layoutOf({ ...layout.folders, resources: layout.spare }, layout.name);
  }

  get isBehind(): boolean {
    return this.#unstored.size > 0 || newestRevision(this.#spare) > 0;
  }

  read(number: number): ManifestFile {
    const held = this.#held.get(number);
    const stored = this.#orFromMemory(() => this.#readStored(number), held);
    if (held && stored.kind !== held.kind) {
      this.#unstored.add(number);
      return held;
    }
    if (stored.kind !== "missing") this.#hold(number, stored);
    return stored;
  }

  folderOf(number: number): string {
    const spare = this.#spare.revisionFolder(number);
    return existsSync(spare) ? spare : this.layout.revisionFolder(number);
  }

  numbers(): number[] {
    const stored = this.#orFromMemory(() => revisionNumbers(this.layout), []);
    return [...new Set([...stored, ...revisionNumbers(this.#spare), ...this.#held.keys()])].toSorted((a, b) => b - a);
  }

  newest(): number {
    const held = Math.max(0, newestRevision(this.#spare), ...this.#held.keys());
    const stored = this.#orFromMemory(() => newestRevision(this.layout), held || undefined);
    return Math.max(stored, held);
  }

  holdGood(number: number | undefined): void {
    this.#good = number;
    if (number !== undefined) this.read(number);
  }

  /** Throws if the resource folder cannot take it. It is then in the spare folder if that can, and in memory anyway. */
  add(number: number, file: PresentFile): void {
    this.#hold(number, file);
    this.#unstored.add(number);
    this.#storeOrSpare([number]);
  }

  /** Runs a write into a revision's folder. If that fails, the revision is copied to the spare folder for a second try. */
  writeInto(number: number, write: () => void): void {
    try {
      write();
    } catch (error) {
      const file = this.read(number);
      if (file.kind === "missing" || existsSync(this.#spare.revisionFolder(number))) throw error;
      storeRevision(this.#spare, number, file.bytes, filesBeside(this.layout.revisionManifest(number)));
      write();
    }
  }

  /** Drops revisions that were removed on purpose. */
  forget(numbers: number[]): void {
    for (const number of numbers) {
      this.#held.delete(number);
      this.#unstored.delete(number);
    }
  }

  writeBack(): void {
    this.#storeOrSpare([...new Set([...revisionNumbers(this.#spare), ...this.#unstored])]);
  }

  /** What only memory holds would not outlast a restart, though the record that names it does. */
  #storeOrSpare(numbers: number[]): void {
    try {
      for (const number of numbers) this.#store(number);
    } catch (error) {
      for (const [number, { bytes }] of this.#held) {
        const isOnlyHeld = this.#unstored.has(number) && !existsSync(this.#spare.revisionFolder(number));
        if (isOnlyHeld) storeRevision(this.#spare, number, bytes);
      }
      throw error;
    }
  }

  #readStored(number: number): ManifestFile {
    const inSpare = readManifest(this.#spare.revisionManifest(number));
    return inSpare.kind === "missing" ? readManifest(this.layout.revisionManifest(number)) : inSpare;
  }

  /** A disk that fails to read is an error only where memory has no answer. */
  #orFromMemory<T>(read: () => T, held: T | undefined): T {
    try {
      return read();
    } catch (error) {
      if (held === undefined) throw error;
      return held;
    }
  }

  #store(number: number): void {
    const { layout } = this;
    const spare = this.#spare.revisionFolder(number);
    const inSpare = readManifest(this.#spare.revisionManifest(number));
    const file = this.#held.get(number) ?? inSpare;
    if (file.kind !== "missing") {
      const files = filesBeside(inSpare.path);
      if (revisionNumbers(layout).includes(number)) removeRevision(layout, number);
      storeRevision(layout, number, file.bytes, files);
    }
    if (existsSync(spare)) removeSpare(spare);
    this.#unstored.delete(number);
  }

  #hold(number: number, file: PresentFile): void {
    this.#held.set(number, file);
    if (this.#held.size <= NEWEST_HELD) return;
    const older = [...this.#held.keys()].toSorted((a, b) => b - a).slice(NEWEST_HELD);
    this.forget(older.filter((each) => each !== this.#good));
  }
}

function filesBeside(manifest: string): Entry[] {
  return existsSync(manifest) ? readTree(dirname(manifest)).filter(({ path }) => path !== basename(manifest)) : [];
}
