/**
 * The promises, judged by what the node knows for itself: what people saved, what the kubelet ran, and what the
 * watcher wrote and announced. Nothing here reads the product's record.
 */
import { BEHAVIOURS, SECRET } from "./manifests.js";

export const PROMISES = {
  whole: "the node always has a whole manifest",
  data: "it never goes back where that would endanger data",
  kept: "it never loses what a person wrote",
  flips: "it never flips back and forth",
  own: "it never touches a revision that is not its own",
  healthy: "a healthy revision is never rolled back",
  broken: "a broken revision is never called good",
  undone: "a broken revision is undone, to one that worked",
  through: "it sees a fallback through",
  rescue: "a rescue never panics the kubelet",
  files: "a restore of several files is finished",
  killed: "so is one that was killed half way",
  optional: "nothing optional blocks a fallback",
  secret: "it never shows a secret",
};

const AT_REST = ["Healthy", "FellBack"];
const RENEWALS = 2;
const RENEWED = "it has had its new deadlines";
const FAILURES_FORGIVEN = 2;

export class Promises {
  /** The promises that this timeline gave the product a real chance to break. */
  checked = new Set();
  /** Where the pod that served last keeps its data. */
  data = "/registry";
  /** The pods that have served from there, and the UIDs of all that the watcher has been shown. */
  #writers = [];
  #shown = new Set();
  /** What is known of the latest save. Each save begins with no excuses. */
  #save;
  /** The text that the live manifest is known to hold. */
  #text;
  #status;
  #verdicts = new Set();
  /** The pod that gave the last answer, if that was a healthy one. */
  #answeredBy;
  /** The edits that have been ready, and those that the watcher has undone, once for each time. */
  #worked = new Set();
  #undone = [];
  /** What each configuration file holds, and all that people have saved in them. */
  #files = new Map();
  #fileSaves = new Set();
  #restored = new Set();
  #isRestoring = false;
  /** Guard has not had a whole turn since it was last paused. */
  #wasPaused = false;
  /** Guard has failed to store a revision, and has since been restarted. */
  #hasOnlyMemory = false;
  #hasLostMemory = false;
  #broken;

  constructor(node) {
    this.node = node;
  }

  begin() {
    this.#require("healthy", this.isInOrder, "the first revision was not accepted");
    this.throwIfBroken();
    this.checked.clear();
  }

  /** The live manifest's pod is well, and the watcher has said so. */
  get isInOrder() {
    const { kubelet, live, watcher, isGuarded, troubles } = this.node;
    const isWell = kubelet.isReady && kubelet.pod.uid === live.pod?.uid && this.#works(live.pod) && !kubelet.pod.stopAt;
    // A monitor removes its own pod, once it has been able to store last-known-good.
    const staysOn = isGuarded || (troubles.has("resources-full") && watcher.isRunning);
    return isWell && (staysOn ? AT_REST.includes(this.#status?.phase) : watcher.wanted === undefined);
  }

  get isSettled() {
    return this.isInOrder || (this.#status?.phase === "Failed" && this.#whyLeftBroken() !== undefined);
  }

  noteSave(save) {
    const before = this.#save;
    const { kubelet, live } = this.node;
    const isSame = before?.edit === save.edit && !before.isUndone;
    this.#text = live.text;
    this.#save = isSame ? before : { ...save, before, renewals: 0, left: [] };
    if (isSame) this.noteRenewal();
    const failures = this.#undone.filter((edit) => edit === save.edit).length;
    if (failures >= FAILURES_FORGIVEN && !save.isRetry && !isSame) this.#save.excuse = "it has failed twice";
    this.#save.isUnguarded ||= this.#wasPaused || (before?.isUnguarded && !before.wasAccepted);
    this.#save.mayHideEdit = kubelet.isApiServer && (this.#wasPaused || !this.#shown.has(kubelet.lastMade));
    this.#save.followsFailure ||= before?.wasLeftBroken || (before?.followsFailure && !before.wasAccepted);
    if (kubelet.isStuck) this.#save.excuse ??= "the kubelet is stuck";
  }

  noteTouch() {
    this.#text = this.node.live.text;
    this.noteRenewal();
  }

  noteRenewal() {
    const save = this.#lastUsableSave();
    if (++save.renewals > RENEWALS) save.excuse ??= RENEWED;
  }

  noteContainerKill() {
    if (!this.#save.wasAccepted) this.#save.excuse ??= "its container was killed";
  }

  noteFileSave(path) {
    const text = String(this.node.disk.readFileSync(path));
    this.#files.set(path, text);
    this.#fileSaves.add(text);
  }

  noteFileWrite(path) {
    const { disk, writer, trace } = this.node;
    const replaced = this.#files.get(path);
    this.#files.set(path, String(disk.readFileSync(path)));
    trace?.(`${writer} wrote ${path}: ${this.#files.get(path).trim()}`);
    this.checkManifest();
    this.#require("kept", this.#isOnDisk(replaced), path);
    if (writer !== "watcher") return;
    const save = this.#lastUsableSave();
    const isBroken = !BEHAVIOURS[save.behaviour].works || !this.#isUsable(this.#save);
    this.#require("healthy", isBroken || save.excuse !== undefined || save.isRolledBack, `${path} was restored`);
    this.#require("undone", !this.#files.get(path).includes("broken"), `${path} has never worked`);
    if (this.#restored.add(path).size > 1) this.checked.add("files");
    this.#isRestoring = true;
  }

  noteStart() {
    this.#hasLostMemory ||= this.#hasOnlyMemory;
  }

  noteTurn() {
    const { isKilled, troubles } = this.node;
    if (isKilled && this.#isRestoring) this.checked.add("killed");
    if (!isKilled && troubles.size === 0) this.#wasPaused = false;
    this.#isRestoring = false;
    this.throwIfBroken();
  }

  noteAnswer(pod) {
    this.#answeredBy = pod;
    this.#shown.add(this.node.live.pod?.uid);
  }

  noteListed(pods) {
    for (const { uid } of pods) this.#shown.add(uid);
  }

  watchKubelet() {
    const { kubelet, outside, isGuarded, troubles } = this.node;
    const { pod } = kubelet;
    const save = this.#lastUsableSave();
    if (kubelet.isListening && pod.data !== this.data) [this.data, this.#writers] = [pod.data, []];
    if (kubelet.isListening && this.#writers.at(-1) !== pod) this.#writers.push(pod);
    if (kubelet.isReady) this.#worked.add(pod.edit);
    if (kubelet.isListening && pod.data !== save.before?.data && pod.edit === save.edit) save.hasMovedData = true;
    if (kubelet.isStuck && pod && pod.uid !== this.node.live.pod?.uid) save.excuse ??= "the kubelet is stuck";
    if (pod?.behaviour === "needs-file" && pod.edit === this.node.live.pod?.edit && pod.run?.exit)
      save.excuse ??= "its file is absent";
    // Only guard knows of the node's other pods.
    if (kubelet.isApiServer && !outside.isEtcdUp && !isGuarded) save.excuse ??= "etcd is down";
    this.#wasPaused ||= troubles.has("paused");
    this.#save.mayHideEdit ||= kubelet.isApiServer && this.#wasPaused;
    if (pod?.run?.exit?.lastError?.line.includes("cannot parse")) save.excuse ??= "one of its files is broken";
    if (this.#wasPaused && !save.wasAccepted) save.isUnguarded = true;
    if (kubelet.hasPanicked) this.#require("rescue", false);
  }

  checkManifest() {
    const { text, pod } = this.node.live;
    const isWhole = () => pod !== undefined || this.node.saves.some((save) => save.text === text.trim());
    if (text !== this.#text) this.#require("whole", isWhole(), text);
    const torn = [...this.#files.keys()].find(
      (path) => !this.#fileSaves.has(String(this.node.disk.readFileSync(path))),
    );
    if (torn) this.#require("whole", false, torn);
  }

  /** Hears of each write by the product, to any path. */
  noteWrite() {
    const { live, writer, troubles, watcher, isGuarded } = this.node;
    if (live.text === this.#text) return;
    const replaced = this.#text;
    const save = this.#save;
    this.checkManifest();
    this.#text = live.text;
    this.#isRestoring = false;
    const { pod } = live;
    if (!pod) return;
    this.node.trace?.(`${writer} wrote edit ${pod.edit} as ${pod.uid}`);
    if (pod.rescueStage) this.checked.add("rescue");
    if (writer === "watcher" && !isGuarded) this.#require("own", watcher.revision === save.revision);
    if (writer === "watcher" && isGuarded) this.#require("own", !troubles.has("paused"), "it was paused");
    const from = save.now ?? save;
    if (pod.rescueStage === "stop" || pod.edit === from.edit) return;

    if (!this.#isUsable(save)) this.noteRenewal();
    if (writer === "rollback") Object.assign(save, { left: [], isRolledBack: true });
    else this.#checkFallback(from, pod);
    const choice = this.#lastUsableSave();
    // Nothing can be known of an edit that came and went, logs and all, while the watcher was off.
    const goesBehindWriter = this.#writers.some(({ uid, edit }) => this.#shown.has(uid) && edit > pod.edit);
    if (pod.data !== choice.data && goesBehindWriter)
      this.#require("data", pod.data === this.data, `${this.data} has been written`);
    if (isGuarded && !save.isUndone) this.#require("kept", this.#isOnDisk(replaced));
    Object.assign(save, { now: pod, isUndone: true });
    this.#status = undefined;
  }

  #checkFallback(from, to) {
    const { troubles, setup } = this.node;
    const save = this.#save;
    // A file that the kubelet cannot use goes back to the one before it, which may be on trial still.
    const isInterruption = !save.now && !this.#isUsable(save);
    const { excuse } = from === save ? save : this.#lastUsableSave();
    if (this.#works(from, true)) this.#require("healthy", (excuse ?? save.excuse) !== undefined);
    if (!isInterruption) this.#require("undone", this.#worked.has(to.edit), `edit ${to.edit} has never worked`);
    this.#require("flips", !save.left.includes(to.edit) && save.left.length < (this.#isUsable(save) ? 1 : 2));
    save.left.push(from.edit);
    this.#undone.push(from.edit);
    if (troubles.has("resources-full") || setup.source === "none") this.checked.add("optional");
  }

  hear(status) {
    const { live, isKilled, writer } = this.node;
    const { phase, revision, time, reason } = status;
    const save = this.#save;
    this.node.trace?.(`${revision} ${phase}${reason ? ` ${reason}: ${status.message}` : ""}`);
    this.#checkSecret(status);
    if (!isKilled && writer === "watcher") this.#status = status;
    // A verdict is checked when it is reached, and not when a restart tells it again from the record.
    const verdict = `${revision} ${phase} ${time}`;
    if (phase === "Trial" || this.#verdicts.has(verdict)) return;
    this.#verdicts.add(verdict);
    const isOwnAnswer = this.#answeredBy !== undefined && this.#answeredBy.edit === live.pod?.edit;
    if (!this.#works(save)) this.checked.add("broken");
    if (phase === "Failed") save.wasLeftBroken = true;
    if (phase === "Failed" && save.hasMovedData) this.checked.add("data");
    if (phase === "Healthy") {
      if (!isOwnAnswer || !this.#works(live.pod, true)) this.#require("broken", false);
      if (!save.excuse && !save.isUndone) this.checked.add("healthy");
      Object.assign(save, { wasAccepted: true, wasLeftBroken: false });
    }
    if (phase === "FellBack" && reason !== "InvalidManifest")
      this.#require("through", isOwnAnswer, "it had not answered");
  }

  readLog(fields, message) {
    const { troubles, isGuarded } = this.node;
    const isFull = troubles.has("resources-full") || troubles.has("disk-full");
    this.#hasOnlyMemory ||= isGuarded && isFull && / as revision |: revision /.test(message);
    this.#checkSecret([fields, message]);
    if (message && !fields.phase) this.node.trace?.(`log: ${message}`);
  }

  end() {
    const save = this.#save;
    const promise = this.node.outside.brokenFile()
      ? "files"
      : save.isUndone
        ? "through"
        : this.#works(save)
          ? "healthy"
          : "undone";
    const isWatched = this.node.isGuarded || this.node.watcher.wanted !== undefined;
    // One that came during a pause counts as working once it has answered, without a whole trial.
    const isBackToUnproven = save.before?.isUnguarded && save.now?.edit === save.before.edit;
    const isOver = this.isSettled || isBackToUnproven || (!isWatched && this.#whyLeftBroken());
    if (!isOver) this.#require(promise, false, `it ends in ${this.#status?.phase}`);
    this.throwIfBroken();
  }

  abort(why) {
    this.#broken ??= why;
  }

  /** The product catches what is thrown at it, so a broken promise waits for the end of the turn. */
  throwIfBroken() {
    if (this.#broken) throw new Error(this.#broken);
  }

  /** Why the watcher may leave the node with no pod that works. */
  #whyLeftBroken() {
    const { live, saves, kubelet, setup } = this.node;
    const save = this.#lastUsableSave();
    if (kubelet.isStuck && setup.source === "none") return "a rescue needs the stuck pod's UID";
    const isPersonsOwn = !this.#save.isUndone || !this.#isUsable(this.#save);
    if (kubelet.isStuck && isPersonsOwn && this.#worked.has(live.pod?.edit)) return "only a fallback is rescued";
    if (live.pod && !this.#works(live.pod) && this.#worked.has(live.pod.edit) && live.pod.behaviour === "needs-file")
      return "a file that a good revision needs has gone";
    if (this.node.outside.brokenFile() && setup.source === "none") return "no log points at the file";
    if (this.node.outside.brokenFile() && kubelet.isStuck && this.checked.has("rescue")) return "it broke a rescue";
    if (this.#works(live.pod) && !kubelet.isStuck) return undefined;
    if (saves.some(({ data }) => data !== saves[0].data)) return "going back may endanger data";
    if (!live.pod && this.#save.mayHideEdit) return "an edit before it may have changed the data";
    if (this.#hasLostMemory) return "guard has restarted with revisions that only its memory held";
    if (save.isUnguarded) return "it came during a pause";
    if (save.followsFailure) return "the manifest before it did not work either";
    return undefined;
  }

  #lastUsableSave() {
    let save = this.#save;
    while (!this.#isUsable(save)) save = save.before;
    return save;
  }

  #isUsable({ behaviour }) {
    return behaviour !== "unparsable" && behaviour !== "refused";
  }

  /** Whether its pod is well, or would be if it started now. `byItself` leaves out what it needs from the node. */
  #works(pod, byItself = false) {
    const { kubelet, outside } = this.node;
    if (!BEHAVIOURS[pod?.behaviour]?.works) return false;
    if (byItself || (kubelet.isListening && kubelet.pod.edit === pod.edit)) return true;
    return (pod.behaviour !== "needs-file" || outside.hasFile) && !outside.brokenFile();
  }

  #isOnDisk(text) {
    return [...this.node.disk.files()].some(({ bytes }) => String(bytes).trim() === text.trim());
  }

  #checkSecret(output) {
    if (JSON.stringify(output).includes(SECRET)) this.#require("secret", false);
    if (output.reason) this.checked.add("secret");
  }

  #require(promise, holds, detail) {
    this.checked.add(promise);
    if (!holds) this.abort(`broken promise: ${PROMISES[promise]}${detail ? ` (${detail})` : ""}`);
  }
}
