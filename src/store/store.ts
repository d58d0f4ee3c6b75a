import type { TargetRecord } from "../policy/record.ts";
import { type Stored, withRecord } from "./history.ts";
import type { Layout } from "./layout.ts";
import { lastKnownGood, markGood, prunedUpTo, type Revisions, type StoredRevision } from "./revisions.ts";
import { StateFile } from "./state-file.ts";

/** One target's record, history and revisions. It alone knows how to carry on while their folder cannot be written. */
export class Store<Kept extends Revisions = Revisions> {
  readonly #state: StateFile;

  constructor(
    private readonly layout: Layout,
    readonly revisions: Kept,
    warn?: (problem: string | undefined) => void,
  ) {
    this.#state = new StateFile(layout, warn);
  }

  /** `linked` is where the link to last-known-good points, and `stamp` differs after each write of the record. */
  load(): Stored & { linked?: number; stamp?: string } {
    const stored = this.#state.load();
    const { record } = stored;
    const linked = lastKnownGood(this.layout);
    // The link is an output, except where it names a revision that we have never seen: OpenShift's monitor sets it too.
    const isNews = linked !== undefined && (record.good === undefined || linked > record.lastRevision);
    const good = isNews ? linked : record.good;
    this.revisions.holdGood(good);
    return { ...stored, record: good === record.good ? record : { ...record, good }, linked };
  }

  /** Never fails: a record that cannot be written is kept in memory. */
  save(record: TargetRecord): void {
    this.#state.save(withRecord(this.#state.load(), record));
  }

  /** Keeps a record in memory until the lock can be had. */
  remember(record: TargetRecord): void {
    this.#state.remember(withRecord(this.#state.load(), record));
  }

  /** Gives nothing for a revision whose manifest is missing or corrupt. */
  revision(number: number | undefined): StoredRevision | undefined {
    if (number === undefined) return undefined;
    const file = this.revisions.read(number);
    return file.kind === "valid" ? { ...file, number } : undefined;
  }

  /** The first number above all that have been used. */
  nextRevision(): number {
    const { lastRevision } = this.#state.load().record;
    return Math.max(0, this.revisions.numbers()[0] ?? 0, prunedUpTo(this.layout), lastRevision) + 1;
  }

  linkGood(revision: number): void {
    // A link must not point at a revision that only memory holds.
    this.revisions.writeBack();
    markGood(this.layout, revision);
  }

  get isBehind(): boolean {
    return this.#state.isBehind || this.revisions.isBehind;
  }

  /** Call it under the lock. Throws if the revisions still cannot be stored. */
  writeBack(): void {
    const { record, history } = this.#state.load();
    if (this.#state.isBehind) this.#state.save({ record, history });
    this.revisions.writeBack();
  }
}
