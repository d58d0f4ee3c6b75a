/**
 * The promises, judged by what the node knows for itself: what people saved, what the kubelet ran, and what the
 * watcher wrote and announced. Nothing here reads the product's record.
 */
import { ConfigFiles } from "./config-files.js";
import { DataPromises } from "./data-promises.js";
import { EXCUSES, excuseAmong } from "./excuses.js";
import { BEHAVIOURS, SECRET } from "./manifests.js";

export const PROMISES = {
  whole: "the node always has a whole manifest",
  data: "it never goes back where that would endanger data",
  refusal: "it refuses to go back only where that could do harm",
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

/** How each encryption key begins. */
const ENCODED_SECRET = btoa(SECRET).slice(0, 8);
const AT_REST = ["Healthy", "FellBack"];

export class Promises {
  /** The promises that this timeline gave the product a real chance to break. */
  checked = new Set();
  /** The excuses that it needed for its ending, or for undoing a sound manifest. */
  excused = new Set();
  hasBegun = false;
  /** The latest save, and what has befallen it. */
  #save;
  /** The text that the live manifest is known to hold. */
  #text;
  #status;
  #verdicts = new Set();
  /** The pod that gave the last answer, if that was a healthy one. */
  #answeredBy;
  /** The save that was the latest when it was asked. An answer that another save overtakes is not recorded. */
  #answeredFor;
  /** The edits that have been ready, and those that the watcher has undone, once for each time. */
  #worked = new Set();
  #undone = [];
  /** The edits that a person has rolled back to, after the record of which ones work was lost. */
  #chosenBlindly = new Set();
  /** Guard has not had a whole turn since it was last paused. */
  #wasPaused = false;
  #isRecordCorrupt = false;
  /** The pod that had worked is down with no edit to blame, people have been told so, and no answer has been recorded since. */
  #hasRelapsed = false;
  #broken;

  constructor(node) {
    this.node = node;
    const require = (promise, holds, detail) => this.#require(promise, holds, detail);
    this.data = new DataPromises(node, require);
    this.files = new ConfigFiles(node, require);
  }

  begin() {
    this.#require("healthy", this.isInOrder, "the first revision was not accepted");
    this.throwIfBroken();
    this.checked.clear();
    this.hasBegun = true;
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
    const { live, clock } = this.node;
    const isSame = before?.edit === save.edit && !before.isUndone;
    const failures = this.#undone.filter((edit) => edit === save.edit).length;
    const wasDown = this.#hasRelapsed || (before?.wasDown && !before.wasAccepted && !before.isLeftBehind);
    this.#text = live.text;
    const wasUnguarded = before?.wasUnguarded && !before.isLeftBehind;
    if (isSame && !before.wasWatched) before.looks = 0;
    if (isSame && before.wasAccepted) this.data.noteGoodOnTrial();
    this.#save = isSame
      ? before
      : { ...save, before, wasUnguarded, at: clock.ms, failures, wasDown, looks: 0, reboots: 0, left: [] };
    this.data.doubts.noteSave(save);
  }

  noteTouch() {
    this.#text = this.node.live.text;
    if (this.#save.wasWatched) return;
    this.#save.looks = 0;
    this.data.doubts.noteRewrite();
  }

  noteReboot() {
    const save = this.#lastUsableSave();
    if (!save.wasAccepted) save.reboots++;
    this.#noteGap({ mayHideEdit: true });
  }

  noteContainerKill() {
    const save = this.#lastUsableSave();
    const { kubelet, isGuarded, watcher } = this.node;
    // A good revision that is installed again has another trial.
    const isOnTrial = !save.wasAccepted || (!isGuarded && watcher.wanted !== undefined);
    save.wasKilled ||= isOnTrial && kubelet.isListening && kubelet.pod.edit === save.edit;
    save.downAt = this.node.clock.ms;
  }

  noteFileWrite(path) {
    this.files.noteWrite(path);
    this.checkManifest();
    if (this.node.writer !== "watcher") return;
    const save = this.#lastUsableSave();
    const isBroken = !BEHAVIOURS[save.behaviour].works || !this.#isUsable(this.#save);
    this.#require("healthy", isBroken || save.isRolledBack || this.#mayUndo(), `${path} was restored`);
    if (this.files.restored.size > 1) this.checked.add("files");
  }

  noteCorruptRecord() {
    this.#isRecordCorrupt = true;
    this.data.noteCorruptRecord();
  }

  noteFullDisk() {
    this.data.noteFullDisk();
  }

  noteStop() {
    if (!this.#save.wasWatched) this.#save.looks = 0;
    this.#noteGap();
  }

  noteStart() {
    this.data.noteStart();
  }

  /** A turn that a save overtakes records nothing. */
  noteTurn(beganAt, wasOvertaken) {
    const { isKilled, troubles } = this.node;
    if (isKilled && this.files.isRestoring) this.checked.add("killed");
    const canWrite = !isKilled && !troubles.has("disk-full") && !troubles.has("lock-held");
    if (canWrite && !troubles.has("paused")) {
      this.#wasPaused = false;
      if (this.#answeredBy && this.#answeredFor === this.#save) this.#hasRelapsed = false;
      if (!wasOvertaken) this.data.noteWholeTurn();
      // One look cannot tell a finished save from one that is still being written.
      if (this.#save.at <= beganAt) this.#save.wasWatched = ++this.#save.looks >= 2;
    }
    this.files.isRestoring = false;
    this.throwIfBroken();
  }

  noteAnswer(pod) {
    this.#answeredBy = pod;
    this.#answeredFor = this.#save;
  }

  noteRefusedCommand(message) {
    if (message.includes("FallbackUnsafe")) this.data.checkRefusedCommand();
  }

  watchKubelet() {
    const { kubelet, outside, troubles, live, clock } = this.node;
    const { pod, isReady } = kubelet;
    const save = this.#lastUsableSave();
    if (troubles.has("paused")) this.#noteGap();
    this.data.watch();
    if (isReady) this.#worked.add(pod.edit);
    if (!isReady) save.downAt = clock.ms;
    save.wasHeldUp ||= kubelet.isStuck && pod && pod.uid !== live.pod?.uid;
    save.diedOfFile ||= pod?.run?.exit?.isOfFile && pod.edit === live.pod?.edit;
    save.lackedEtcd ||= kubelet.isApiServer && !outside.isEtcdUp;
    this.#wasPaused ||= troubles.has("paused");
    if (this.#wasPaused && !this.#save.wasWatched) this.#save.wasUnguarded = true;
    if (kubelet.hasPanicked) this.#require("rescue", false);
  }

  checkManifest() {
    const { text, pod } = this.node.live;
    const isWhole = () => pod !== undefined || this.node.saves.some((save) => save.text === text.trim());
    if (text !== this.#text) this.#require("whole", isWhole(), text);
    this.files.checkWhole();
  }

  /** Hears of each write by the product, to any path. */
  noteWrite() {
    const { live, writer, troubles, watcher, isGuarded } = this.node;
    if (live.text === this.#text) return;
    const save = this.#save;
    this.checkManifest();
    this.#text = live.text;
    this.files.isRestoring = false;
    const { pod } = live;
    if (!pod) return;
    this.node.trace?.(`${writer} wrote edit ${pod.edit} as ${pod.uid}`);
    if (pod.isRescue) this.checked.add("rescue");
    if (writer === "watcher" && !isGuarded) this.#require("own", watcher.judges(save.revision));
    if (writer === "watcher" && isGuarded) this.#require("own", !troubles.has("paused"), "it was paused");
    if (writer === "watcher") this.#require("own", !troubles.has("lock-held"), "an installer held the lock");
    const from = save.now ?? save;
    if (pod.onlyStops || pod.edit === from.edit) return;

    this.data.checkWrite(pod, this.#lastUsableSave());
    if (writer === "retry") return;
    // A file that the kubelet cannot use goes back to the one before it, which may be on trial still.
    const isPutBack = !save.now && !this.#isUsable(save);
    if (!isPutBack) this.data.noteFallback(pod);
    if (writer === "rollback") Object.assign(save, { left: [], isRolledBack: true });
    else this.#checkFallback(from, pod, isPutBack);
    if (writer === "rollback" && this.#isRecordCorrupt) this.#chosenBlindly.add(pod.edit);
    if (isGuarded && !save.isUndone) this.#require("kept", this.node.disk.holds(save.text));
    Object.assign(save, { now: pod, isUndone: true, isLeftBehind: !isPutBack });
    this.#status = undefined;
  }

  #checkFallback(from, to, isPutBack) {
    const save = this.#save;
    if (this.#works(from, true)) this.#require("healthy", this.#mayUndo());
    if (!isPutBack)
      this.#require(
        "undone",
        this.#worked.has(to.edit) || this.#chosenBlindly.has(to.edit),
        `edit ${to.edit} has never worked`,
      );
    this.#require("flips", !save.left.includes(to.edit) && save.left.length < (this.#isUsable(save) ? 1 : 2));
    save.left.push(from.edit);
    this.#undone.push(from.edit);
    if (this.#optionalTrouble()) this.checked.add("optional");
  }

  hear(status) {
    const { live, isKilled, writer } = this.node;
    const { phase, revision, time, reason } = status;
    const save = this.#save;
    this.node.trace?.(`${revision} ${phase}${reason ? ` ${reason}: ${status.message}` : ""}`);
    this.#checkSecret(status);
    if (!isKilled && writer === "watcher") this.#status = status;
    const hadWorked = this.#worked.has(live.pod?.edit) && (save.wasAccepted || save.isUndone);
    this.#hasRelapsed ||= phase === "Failed" && hadWorked && !this.node.kubelet.isReady;
    // A verdict is checked when it is reached, and not when a restart tells it again from the record.
    const verdict = `${revision} ${phase} ${time}`;
    if (phase === "Trial" || this.#verdicts.has(verdict)) return;
    this.#verdicts.add(verdict);
    const isOwnAnswer = this.#answeredBy !== undefined && this.#answeredBy.edit === live.pod?.edit;
    if (!this.#works(save)) this.checked.add("broken");
    if (reason === "FallbackUnsafe") this.data.checkRefusal();
    if (phase === "Healthy") {
      if (!isOwnAnswer || !this.#works(live.pod, true)) this.#require("broken", false);
      if (!save.isUndone) this.checked.add("healthy");
      if (live.pod) this.data.noteAccepted(live.pod, isKilled);
      // A watcher that has been killed has recorded nothing, and has told nobody.
      if (!isKilled) Object.assign(this.#lastUsableSave(), { wasAccepted: true, wasUnguarded: false });
    }
    if (phase === "FellBack" && reason !== "InvalidManifest")
      this.#require("through", isOwnAnswer, "it had not answered");
  }

  readLog(fields, message) {
    this.#checkSecret([fields, message]);
    if (message && !fields.phase) this.node.trace?.(`log: ${message}`);
  }

  end() {
    const { isGuarded, watcher } = this.node;
    const isWatched = isGuarded || watcher.wanted !== undefined;
    const excuse = this.#status?.phase === "Failed" || !isWatched ? this.#whyLeftBroken() : undefined;
    if (!this.isInOrder && excuse) this.excused.add(excuse);
    if (!this.isInOrder && !excuse) {
      const detail = [`it ends in ${this.#status?.phase}`, this.#status?.reason, this.#optionalTrouble()];
      this.#require(this.#promiseOfEnding(), false, detail.filter(Boolean).join(", "));
    }
    this.throwIfBroken();
  }

  abort(message, promise) {
    this.#broken ??= Object.assign(new Error(message), { promise });
  }

  /** The product catches what is thrown at it, so a broken promise waits for the end of the turn. */
  throwIfBroken() {
    if (this.#broken) throw this.#broken;
  }

  #noteGap(what) {
    this.data.doubts.noteGap({ ...what, save: this.#save.wasWatched ? undefined : this.#save });
  }

  #promiseOfEnding() {
    if (this.node.outside.brokenFile()) return "files";
    if (this.#save.isUndone) return "through";
    if (this.#works(this.#save)) return "healthy";
    return this.#optionalTrouble() ? "optional" : "undone";
  }

  /** Something is amiss that a fallback must do without. */
  #optionalTrouble() {
    const { troubles, setup } = this.node;
    if (troubles.has("resources-full")) return "the resource folder is full";
    if (troubles.has("keeping-logs-fails")) return "logs cannot be kept";
    if (this.#isRecordCorrupt) return "the record was corrupted";
    return setup.source === "none" ? "nothing lists the pods" : undefined;
  }

  get #truth() {
    return {
      node: this.node,
      save: this.#lastUsableSave(),
      latest: this.#save,
      worked: this.#worked,
      chosenBlindly: this.#chosenBlindly,
    };
  }

  #mayUndo() {
    const excuse = excuseAmong(EXCUSES.undoing, this.#truth);
    if (excuse) this.excused.add(excuse);
    return excuse !== undefined;
  }

  /** Why the watcher may leave the node with no pod that works. */
  #whyLeftBroken() {
    const { live, kubelet, setup } = this.node;
    // A sound manifest must come to run, whatever there is to go back to.
    if (this.#works(live.pod) && !(kubelet.isStuck && setup.source === "none")) return undefined;
    return excuseAmong(EXCUSES.ending, this.#truth) ?? (this.#save.isLeftBehind ? undefined : this.data.whyRefuse());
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

  #checkSecret(output) {
    const text = JSON.stringify(output);
    if (text.includes(SECRET) || text.includes(ENCODED_SECRET)) this.#require("secret", false);
    if (output.reason) this.checked.add("secret");
  }

  #require(promise, holds, detail) {
    this.checked.add(promise);
    if (!holds) this.abort(`broken promise: ${PROMISES[promise]}${detail ? ` (${detail})` : ""}`, promise);
  }
}
