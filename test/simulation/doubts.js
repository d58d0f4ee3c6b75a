/** What may have been stored, for all that anybody could tell from the evidence that the node offered. */
import { canRead } from "./data.js";
import { REPLACEMENT_WAIT_MS } from "./kubelet.js";

/** Settings that no manifest is known to be able to read. */
const ANY = { place: Number.NaN };

export class Doubts {
  /** For each kind of missing evidence, the data settings that it leaves in doubt. */
  #doubted = new Map();
  /** The save whose pod may be starting, until the watcher has had a whole turn without it. */
  #exposed;
  /** Since when nothing has watched, and whether an edit could have run meanwhile. */
  #gap;

  constructor(node) {
    this.node = node;
  }

  /** Whether this kind of missing evidence leaves in doubt something that `reader` could not read. */
  troubles(reader, kind) {
    return [...(this.#doubted.get(kind) ?? [])].some((data) => !canRead(reader, data));
  }

  noteSave(save) {
    if (this.#exposed?.edit !== save.edit) this.#doubt("logs gone", this.#exposed?.data);
    this.#exposed = save.behaviour === "unparsable" ? undefined : save;
    this.watch();
  }

  /** The watcher is off, killed or paused. */
  noteGap({ isLong = false } = {}) {
    const { clock, kubelet } = this.node;
    this.#gap ??= { since: clock.ms, podsMade: kubelet.podsMade };
    this.#gap.isLong ||= isLong;
    this.watch();
  }

  noteLostRecord() {
    for (const { data } of this.node.saves) this.#doubt("record lost", data);
    this.#doubt("record lost", this.node.live.pod ? undefined : ANY);
  }

  noteWholeTurn() {
    const { live, kubelet } = this.node;
    this.#gap = undefined;
    if (![live.pod?.edit, kubelet.pod?.edit].includes(this.#exposed?.edit) && live.pod) this.#exposed = undefined;
  }

  noteAccepted() {
    this.#doubted.clear();
  }

  watch() {
    const { setup, kubelet, clock, live } = this.node;
    const gap = this.#gap;
    if (gap) gap.isLong ||= clock.ms - gap.since >= REPLACEMENT_WAIT_MS || kubelet.podsMade > gap.podsMade;
    if (gap?.isLong && !live.pod) this.#doubt("unwatched", ANY);
    if (!this.#exposed) return;
    const { data, edit } = this.#exposed;
    const { pod } = kubelet;
    if (setup.source === "none") this.#doubt("no list", data);
    if (gap) this.#doubt("logs gone", data);
    if (pod?.edit === edit && pod.run && pod.run.reachedData === undefined) this.#doubt("silent", data);
  }

  #doubt(kind, data) {
    if (data) this.#doubted.set(kind, (this.#doubted.get(kind) ?? new Set()).add(data));
  }
}
