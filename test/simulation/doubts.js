/** What may have been stored, for all that anybody could tell from the evidence that the node offered. */
import { canRead } from "./data.js";

/** Settings that no manifest is known to be able to read. */
const ANY = { place: Number.NaN };

export class Doubts {
  /** For each kind of missing evidence, the data settings that it leaves in doubt. */
  #doubted = new Map();
  /** The save whose pod may be starting, until the watcher has had a whole turn without it. */
  #exposed;
  /** The pod that ran when watching stopped, the last save since, and whether another could have run before that. */
  #gap;
  /** The last pod that the watcher has seen beside a manifest. */
  #vouchedFor;
  /** Kinds of missing evidence after which any settings that are saved may have been in use before. */
  #open = new Set();

  constructor(node) {
    this.node = node;
  }

  /** Whether this kind of missing evidence leaves in doubt something that `reader` could not read. */
  troubles(reader, kind) {
    return [...(this.#doubted.get(kind) ?? [])].some((data) => !canRead(reader, data));
  }

  noteSave(save) {
    if (this.#exposed?.edit !== save.edit) this.#doubt("logs gone", this.#exposed?.data);
    if (this.#gap) Object.assign(this.#gap, { save, looks: 0 });
    for (const kind of this.#open) this.#doubt(kind, save.data);
    // An installer writes a whole manifest, which is then damaged.
    if (save.behaviour === "unparsable" && !this.node.isGuarded) this.#doubt("logs gone", save.data);
    this.#exposed = save.behaviour === "unparsable" ? undefined : save;
    this.watch();
  }

  /** The same manifest is saved again before the watcher has taken it in, which hides when it first came. */
  noteRewrite() {
    this.#doubt("logs gone", this.#exposed?.data);
  }

  /** The watcher is off, killed or paused. `save` is one that it had not taken in. */
  noteGap({ mayHideEdit = false, save }) {
    this.#gap ??= { pod: this.#vouchedFor, save };
    this.#gap.looks = 0;
    this.#gap.mayHideEdit ||= mayHideEdit;
    this.watch();
  }

  noteLostRecord() {
    this.#open.add("record lost");
    for (const { data } of this.node.saves) this.#doubt("record lost", data);
    this.#doubt("record lost", this.node.live.pod ? undefined : ANY);
  }

  noteWholeTurn() {
    const { live, kubelet } = this.node;
    // One look cannot tell a finished save from one that is still being written.
    if (this.#gap && ++this.#gap.looks >= 2) this.#gap = undefined;
    if (live.pod) this.#vouchedFor = kubelet.pod;
    const isPastIt =
      live.pod && !live.pod.onlyStops && ![live.pod.edit, kubelet.pod?.edit].includes(this.#exposed?.edit);
    if (isPastIt) this.#exposed = undefined;
  }

  noteAccepted() {
    const { saves, isGuarded } = this.node;
    // Only the record said that a revision with a higher number had run before this one, and not after it.
    const later =
      this.#open.has("record lost") && !isGuarded ? saves.filter((save) => save.revision > saves.at(-1).revision) : [];
    this.#doubted.clear();
    this.#open.clear();
    for (const { data } of later) this.#doubt("record lost", data);
  }

  watch() {
    const { setup, kubelet, live } = this.node;
    const gap = this.#gap;
    // Nothing says how long a gap was. Only the same pod, still in the list, shows that no other has run.
    if (gap) gap.mayHideEdit ||= setup.source === "none" || !gap.pod?.run || kubelet.pod !== gap.pod;
    if (gap?.mayHideEdit && gap.save) {
      this.#open.add("unwatched");
      this.#doubt("unwatched", gap.save.data);
    }
    if (gap?.mayHideEdit && !live.pod) this.#doubt("unwatched", ANY);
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
