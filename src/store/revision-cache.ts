import { type ManifestFile, type PresentFile, readManifest } from "../fs/manifests.ts";
import type { Journal } from "../policy/journal.ts";
import type { Layout } from "./layout.ts";
import { nextRevision, removeRevision, storeRevision } from "./revision-store.ts";
import { lastKnownGood, markGood, newestRevision, revisionNumbers } from "./revisions.ts";

/** Besides last-known-good: the revision on trial, and those just before it. */
const NEWEST_HELD = 3;

/** A guarded pod's revisions, with those that a fallback needs held in memory too, in case their folder fails. */
export class RevisionCache {
  readonly #held = new Map<number, PresentFile>();
  readonly #unstored = new Set<number>();
  #good?: number;
  /** Where the link pointed when it was last read. */
  #linked?: number;

  constructor(private readonly layout: Layout) {}

  get isBehind(): boolean {
    return this.#unstored.size > 0 || this.#good !== this.#linked;
  }

  read(number: number): ManifestFile {
    const held = this.#held.get(number);
    const stored = this.#orFromMemory(() => readManifest(this.layout.revisionManifest(number)), held);
    if (held && stored.kind !== held.kind) {
      this.#unstored.add(number);
      return held;
    }
    if (stored.kind !== "missing") this.#hold(number, stored);
    return stored;
  }

  newest(): number {
    const held = Math.max(0, ...this.#held.keys());
    const stored = this.#orFromMemory(() => newestRevision(this.layout), held || undefined);
    return Math.max(stored, held);
  }

  /** The number for a new edit. */
  next(journal: Journal): number {
    const afterHeld = this.newest() + 1;
    return Math.max(
      this.#orFromMemory(() => nextRevision(this.layout, journal), afterHeld),
      afterHeld,
    );
  }

  lastKnownGood(): number | undefined {
    const linked = lastKnownGood(this.layout);
    if (linked !== undefined && linked !== this.#linked) this.#good = linked;
    this.#linked = linked;
    if (this.#good !== undefined) this.read(this.#good);
    return this.#good;
  }

  /** Like `markGood`, it holds its value even where it throws. */
  add(number: number, file: PresentFile): void {
    this.#hold(number, file);
    this.#unstored.add(number);
    this.#store(number);
  }

  markGood(number: number): void {
    this.#good = number;
    this.writeBack();
  }

  /** Drops revisions that were removed on purpose. */
  forget(numbers: number[]): void {
    for (const number of numbers) {
      this.#held.delete(number);
      this.#unstored.delete(number);
    }
  }

  writeBack(): void {
    for (const number of this.#unstored) this.#store(number);
    if (this.#good !== undefined && this.#good !== lastKnownGood(this.layout)) markGood(this.layout, this.#good);
    this.#linked = this.#good;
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
    const file = this.#held.get(number);
    if (file && revisionNumbers(this.layout).includes(number)) removeRevision(this.layout, number);
    if (file) storeRevision(this.layout, number, file.bytes);
    this.#unstored.delete(number);
  }

  #hold(number: number, file: PresentFile): void {
    this.#held.set(number, file);
    const older = [...this.#held.keys()].toSorted((a, b) => b - a).slice(NEWEST_HELD);
    this.forget(older.filter((each) => each !== this.#good));
  }
}
