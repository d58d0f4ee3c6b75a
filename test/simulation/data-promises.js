/** The promises about data: no write endangers it, and no refusal is idle. */
import { canRead, StoredData } from "./data.js";
import { Doubts } from "./doubts.js";
import { EXCUSES, excuseAmong } from "./excuses.js";

export class DataPromises {
  #stored = new StoredData();
  /** The settings of every revision that was accepted, and of those that a fallback could now be meant for. */
  #accepted = [];
  #targets = [];
  /** What the watcher knows is in its memory alone: `revisions`, or `all` of it. */
  #unstored;

  constructor(node, require) {
    Object.assign(this, { node, require, doubts: new Doubts(node) });
  }

  watch() {
    const { pod } = this.node.kubelet;
    if (pod?.run?.reachedData) this.#stored.add(pod.data);
    this.doubts.watch();
  }

  noteAccepted({ data }, mayBeUnrecorded) {
    this.#stored.abandonFor(data);
    this.#accepted.push(data);
    this.#targets = mayBeUnrecorded ? [...this.#targets, data] : [data];
    if (!mayBeUnrecorded) this.doubts.noteAccepted();
  }

  /** The good revision has been installed again, so a fallback is meant for one before it. */
  noteGoodOnTrial() {
    if (!this.node.isGuarded) this.#targets = [...this.#accepted];
  }

  noteFallback({ data }) {
    this.#targets.push(data);
  }

  noteFullDisk() {
    if (this.node.troubles.has("disk-full")) this.#unstored = "all";
    else this.#unstored ??= "revisions";
  }

  noteCorruptRecord() {
    this.#unstored = "all";
    this.#forget();
  }

  noteStart() {
    this.#forget();
  }

  noteWholeTurn() {
    const { troubles, watcher } = this.node;
    this.doubts.noteWholeTurn();
    const couldStore = !["disk-full", "resources-full", "lock-held"].some((trouble) => troubles.has(trouble));
    if (couldStore && watcher.isRunning && !watcher.hasCorruptRecord) this.#unstored = undefined;
  }

  /** The product has made `pod` live, and `chosen` is the last usable manifest that a person saved. */
  checkWrite(pod, chosen) {
    const lost = this.#stored.unreadableBy(pod.data).find((written) => canRead(chosen.data, written));
    // Where no setting has ever differed, a write that passes does not count as a chance to fail.
    if (!lost && !this.#hasHadOtherSettings()) return;
    this.require("data", !lost, `edit ${pod.edit} cannot read what was stored with ${JSON.stringify(lost)}`);
  }

  checkRefusal() {
    this.require("refusal", this.whyRefuse() !== undefined);
  }

  /** A command may have meant any earlier manifest, and has watched neither the pod's starts nor the saves. */
  checkRefusedCommand() {
    const isPossible = this.#hasHadOtherSettings() || !this.node.live.pod || this.whyRefuse() !== undefined;
    this.require("refusal", isPossible, "a command refused, and no data setting has ever changed");
  }

  whyRefuse() {
    if (!this.node.kubelet.storesData) return undefined;
    return excuseAmong(EXCUSES.refusing, { targets: this.#targets, stored: this.#stored, doubts: this.doubts });
  }

  #hasHadOtherSettings() {
    const { kubelet, saves } = this.node;
    const [{ data: first }] = saves;
    return kubelet.storesData && saves.some(({ data }) => !canRead(data, first) || !canRead(first, data));
  }

  #forget() {
    if (this.#unstored) this.#targets = [...new Set([...this.#targets, ...this.#accepted])];
    if (this.#unstored === "all") this.doubts.noteLostRecord();
  }
}
