/** One simulated node: a disk, a kubelet, a watcher, and the things that happen to them. */
import { CHANGES } from "./data.js";
import { Disk } from "./disk.js";
import { FOLDER_KEPT_MS, Kubelet } from "./kubelet.js";
import {
  BEHAVIOURS,
  CONFIG_FILES,
  CONFIG_FOLDER,
  encryptionConfiguration,
  hasImage,
  KEY_FILES,
  KEY_FOLDER,
  manifestText,
  PROGRAMS,
  podOf,
} from "./manifests.js";
import { Promises } from "./promises.js";
import { FOLDERS, Guard, Monitor } from "./watchers.js";

const TICK_MS = 1000;
/** Turns cost time, so a node at rest gets the slowest that any timeline has. */
const RESTING_TURN_MS = 4000;
const CALM_MS = 600_000;
/** These need not end for a fallback to be owed. */
const LASTING_TROUBLES = ["resources-full", "keeping-logs-fails"];

class Clock {
  boot = "1";
  ms = 1000;
  wall = 1.8e12;

  advance(ms) {
    this.ms += ms;
    this.wall += ms;
  }

  now() {
    return { boot: this.boot, ms: this.ms, wall: this.wall };
  }
}

export class Node {
  clock = new Clock();
  outside = {
    hasFile: false,
    isEtcdUp: true,
    brokenFile: () => CONFIG_FILES.find((path) => this.disk.find(path)?.bytes.includes("broken")),
  };
  /** What people have saved, oldest first. */
  saves = [];
  /** Who is writing: `watcher`, `rollback`, `retry` or `person`. */
  writer = "person";
  /** The trouble that is going on, and for how much longer. */
  troubles = new Map();
  /** Hears a line for each thing that happens. */
  trace;
  #writesUntilKill = Number.POSITIVE_INFINITY;
  #writesUntilFailure = Number.POSITIVE_INFINITY;
  /** The next restore of files is killed, or meets one error, after so many writes. */
  #inRestore;
  #duringProbe;
  #duringRescue;
  /** The runs whose logs the watcher's process has read. */
  #seenRuns = new Set();
  #uids = 0;
  #live = {};

  constructor(product, setup, trace) {
    product.host.node = this;
    Object.assign(this, { product, setup, trace, program: PROGRAMS[setup.program] });
    if (this.isGuarded && setup.hasFiles) this.program = { ...this.program, hasFiles: true };
    this.kubelet = new Kubelet(this.clock, this.outside, { ...this.program, lingerMs: setup.lingerMs });
    this.promises = new Promises(this);
    this.disk = new Disk(this.clock, { admit: (path) => this.#admit(path), written: (path) => this.#written(path) });
    this.watcher = new (setup.watcher === "guard" ? Guard : Monitor)(product, this);
    const line = (fields, message) => this.promises.readLog(fields, message);
    this.log = { debug: line, info: line, warn: line, error: line };
  }

  observer = {
    now: () => this.clock.now(),
    pods: async () => this.#pods(),
    probe: () => this.#probe(),
    obstacles: async (pod) =>
      this.setup.source === "runtime" && !hasImage(pod) ? [{ kind: "image", pull: "failed", message: "no image" }] : [],
    kubelet: async () => (this.kubelet.isDown ? "down" : "up"),
    hasWritten: () => false,
  };

  get isGuarded() {
    return this.setup.watcher === "guard";
  }

  get isKilled() {
    return this.#writesUntilKill < 0;
  }

  /** More time would change nothing, short of the time in which old pods' folders go. */
  get #isQuiet() {
    return this.troubles.size === 0 && this.promises.isInOrder;
  }

  /** The live manifest's text, and the pod that the kubelet makes of it. */
  get live() {
    const bytes = this.disk.find(this.watcher.livePath)?.bytes;
    if (bytes !== this.#live.bytes) this.#live = { bytes, text: String(bytes), pod: podOf(String(bytes)) };
    return this.#live;
  }

  /** The product would take a call that is missing for a failing disk, and go on. */
  diskFor(call) {
    if (!(call in this.disk)) this.promises.abort(`the simulated disk has no ${call}`);
    return this.disk;
  }

  /** A person's command waits for the installer to finish, and a watcher does not. */
  takeLock() {
    if (this.writer !== "watcher") this.troubles.delete("lock-held");
    return !this.troubles.has("lock-held");
  }

  uid() {
    return `uid-${++this.#uids}`;
  }

  /** Begins with a revision that has been accepted, and ends with enough calm for a verdict. */
  async play(events) {
    for (const folder of [...Object.values(FOLDERS), CONFIG_FOLDER, KEY_FOLDER]) {
      this.disk.mkdirSync(folder, { recursive: true });
    }
    for (const [key, path] of KEY_FILES) this.disk.save(path, encryptionConfiguration(key));
    this.#saveFiles(CONFIG_FILES.map(() => "good"));
    await this.#save({
      behaviour: "good",
      data: { place: 0, key: this.setup.isEncrypted && this.program.isApiServer ? 1 : 0, minor: 5 },
    });
    if (this.isGuarded) this.#tick(3000);
    await this.#wait(CALM_MS, () => this.promises.isInOrder);
    this.promises.begin();

    for (const event of events) {
      this.trace?.(JSON.stringify(event));
      await this.#happen(event);
      this.promises.watchKubelet();
      await this.#wait(event.thenMs, () => event.thenMs < FOLDER_KEPT_MS && this.#isQuiet);
    }
    this.trace?.("calm");
    this.#duringProbe = undefined;
    for (const trouble of this.troubles.keys()) if (!LASTING_TROUBLES.includes(trouble)) this.#setTrouble(trouble, 0);
    const hasKillToCome = this.#writesUntilKill < Number.POSITIVE_INFINITY || this.#inRestore !== undefined;
    await this.#wait(CALM_MS * (hasKillToCome ? 2 : 1), () => this.promises.isSettled);
    this.promises.end();
  }

  async #happen(event) {
    const { kubelet, clock, watcher, promises, saves } = this;
    switch (event.kind) {
      case "save":
        return this.#save(event);
      case "save-during-probe":
        this.#duringProbe = event;
        return;
      case "save-during-rescue":
        this.#duringRescue = { ...event };
        return;
      case "save-again":
        return this.#save(saves.at(-event.back) ?? saves[0]);
      case "save-files":
        this.#saveFiles(event.contents);
        this.#inRestore = event;
        return event.restarts && this.#happen({ kind: "restart-container" });
      case "restart-container":
        promises.noteContainerKill();
        kubelet.killContainer();
        if (!(event.times > 1)) return;
        await this.#wait(3000);
        return this.#happen({ ...event, times: event.times - 1 });
      case "touch":
        // In place, through a link, it would rewrite the stored revision.
        if (this.disk.find(watcher.livePath, false).isSymbolicLink()) return;
        this.disk.save(watcher.livePath, `${this.live.text}\n`);
        return promises.noteTouch();
      case "retry":
        return this.#retry();
      case "rollback":
        // The command gives guard the time of two looks.
        for (let looks = 0; looks < 2 && watcher.isBehind; looks++) await this.#wait(1);
        return this.#command("rollback", () => watcher.rollBack());
      case "file":
        this.outside.hasFile = event.isThere;
        return;
      case "trouble":
        return this.#setTrouble(event.trouble, event.forMs);
      case "kill":
        return this.#stopWatcher();
      case "corrupt-record":
        watcher.corruptRecord();
        promises.noteCorruptRecord();
        return event.restarts && this.#stopWatcher();
      case "step-clock":
        clock.wall += event.byMs;
        return;
      case "kill-at-write":
        this.#writesUntilKill = event.writes;
        return;
      case "restart-kubelet":
        return kubelet.restart();
      case "power-cut":
        this.disk.cutPower();
        Object.assign(clock, { boot: `${clock.boot}+`, wall: clock.wall + 30_000 });
        this.#stopWatcher();
        kubelet.reboot();
        promises.noteReboot();
        return promises.checkManifest();
      default:
        throw new Error(`no such event: ${event.kind}`);
    }
  }

  #stopWatcher() {
    this.watcher.isRunning = false;
    this.promises.noteStop();
  }

  /** The live manifest's settings with one change, as far as the program has such a setting. */
  #changedData(change, edit) {
    const { major, isApiServer } = this.program;
    const before = this.live.pod?.hasImage ? this.live.pod.data : this.saves.at(-1).data;
    const { place, key, minor } = change ? CHANGES[change](before, edit) : before;
    return { place: major ? place : 0, key: isApiServer ? key : 0, minor };
  }

  /** An earlier save is saved again with the same contents. */
  async #save({ behaviour, change, edit = this.saves.length, data = this.#changedData(change, edit), revision }) {
    const { watcher, program } = this;
    // A program that has no probe and keeps running works, as far as anybody can tell.
    const isUnseen = !program.isProbed && BEHAVIOURS[behaviour].ready;
    const save = { behaviour: isUnseen ? "good" : behaviour, edit, data, revision };
    // `install` refuses a file that the kubelet would not run, so one is damaged once it is in place.
    const isDamaged =
      !this.isGuarded && behaviour === "unparsable" && !this.disk.find(watcher.livePath, false).destination;
    const text = manifestText(program, save);
    const isDelivered = await this.#command("person", async () => {
      const whole = isDamaged ? manifestText(program, { ...save, behaviour: "good" }) : text;
      save.revision = await watcher.deliver(whole, revision);
      if (isDamaged) this.disk.save(watcher.livePath, text);
    });
    if (isDelivered) this.#noteSave({ ...save, text });
  }

  #saveFiles(contents) {
    for (const [index, path] of CONFIG_FILES.entries()) {
      if (!this.program.hasFiles || contents[index] === "same") continue;
      this.disk.save(path, `rules: ${contents[index]} ${this.uid()}\n`);
      this.promises.files.noteSave(path);
    }
  }

  async #retry() {
    if (!this.isGuarded) return this.#save(this.saves.at(-1));
    if (!(await this.#command("retry", () => this.watcher.retry()))) return;
    const edit = Number(this.live.text.match(/--edit=(\d+)/)[1]);
    this.#noteSave({ ...this.saves.find((save) => save.edit === edit), isRetry: true });
  }

  #noteSave(save) {
    this.saves.push(save);
    this.promises.noteSave(save);
  }

  /** Whether the command worked. One that refuses says why in an Error of its own. */
  async #command(writer, run) {
    const before = this.writer;
    this.writer = writer;
    try {
      await run();
      return true;
    } catch (error) {
      if (error instanceof TypeError || error instanceof ReferenceError) throw error;
      this.trace?.(`refused: ${error.message}`);
      this.promises.noteRefusedCommand(error.message);
      return false;
    } finally {
      this.writer = before;
    }
  }

  #setTrouble(trouble, forMs) {
    if (trouble === "paused" && !this.isGuarded) return;
    const isOn = forMs > 0;
    if (isOn) this.troubles.set(trouble, this.clock.ms + forMs);
    else this.troubles.delete(trouble);
    if (trouble === "watcher-off" && isOn) this.#stopWatcher();
    if (trouble === "etcd-down") this.outside.isEtcdUp = !isOn;
    if (trouble === "kubelet-down") this.kubelet.isDown = isOn;
    if (trouble === "kubelet-down" && !isOn) this.kubelet.restart();
    if (trouble === "paused" && isOn) this.watcher.pause();
    if (trouble === "paused" && !isOn) this.watcher.resume();
  }

  async #wait(ms, isDone = () => false) {
    const until = this.clock.ms + ms;
    // A watcher needs a few turns to take in a save.
    for (let turnsDone = 0; this.clock.ms < until && turnsDone < 3; turnsDone = isDone() ? turnsDone + 1 : 0) {
      const sleepMs = this.troubles.has("watcher-off") ? TICK_MS : await this.#turn();
      const isResting = !this.promises.hasBegun || this.promises.isSettled;
      this.#tick(Math.max(sleepMs, isResting ? RESTING_TURN_MS : this.setup.turnMs));
      if (this.#duringRescue && this.live.pod?.isRescue && this.#duringRescue.turns-- === 0)
        await this.#saveOverRescue();
    }
  }

  async #saveOverRescue() {
    const event = this.#duringRescue;
    this.#duringRescue = undefined;
    this.trace?.("saved over the rescue");
    await this.#save(event.isFailedOne ? this.saves.at(-1) : event);
  }

  async #turn() {
    const { watcher } = this;
    const [beganAt, saves] = [this.clock.ms, this.saves.length];
    this.writer = "watcher";
    if (!watcher.isRunning) {
      this.#seenRuns = new Set();
      watcher.start();
      this.promises.noteStart();
    }
    const sleepMs = watcher.isRunning ? await watcher.turn() : TICK_MS;
    this.writer = "person";
    this.promises.noteTurn(beganAt, this.saves.length > saves);
    if (!this.isKilled) return sleepMs;
    this.trace?.("killed");
    this.#writesUntilKill = Number.POSITIVE_INFINITY;
    this.#stopWatcher();
    return TICK_MS;
  }

  #tick(ms) {
    const { clock, kubelet, troubles } = this;
    // The kubelet hears of each write at once.
    for (let left = ms, step = 10; left > 0; left -= step, step = Math.min(left, TICK_MS)) {
      clock.advance(step);
      for (const [trouble, until] of troubles) if (clock.ms >= until) this.#setTrouble(trouble, 0);
      kubelet.sync(this.live.pod);
      this.promises.watchKubelet();
    }
  }

  #pods() {
    const { source } = this.setup;
    if (source === "none") return undefined;
    return this.kubelet.pods(source === "runtime", this.writer === "watcher" ? this.#seenRuns : new Set());
  }

  async #probe() {
    const { kubelet, program } = this;
    const { pod, isReady, isListening } = kubelet;
    const isBlind = !program.isProbed && this.setup.source === "logs";
    this.promises.noteAnswer(isReady ? pod : isBlind ? kubelet.killed : undefined);
    const event = this.#duringProbe;
    this.#duringProbe = undefined;
    if (event) await this.#save(event);
    if (!program.isProbed) return { kind: "unprobeable" };
    if (isReady) return { kind: "healthy", identified: false };
    if (!isListening) return { kind: "unhealthy", contact: "refused", cause: { reason: "NetworkError", message: "" } };
    const { status = 500 } = BEHAVIOURS[pod.behaviour];
    return { kind: "unhealthy", contact: "answered", status, cause: { reason: "Unhealthy", message: `${status}` } };
  }

  /** A watcher that has been killed runs on to the end of its turn, and writes nothing more. */
  #admit(path) {
    if (this.writer !== "watcher") return undefined;
    if (path.startsWith(CONFIG_FOLDER) && this.#inRestore && !this.isKilled) {
      this.#writesUntilKill = this.#inRestore.killAtWrite ?? this.#writesUntilKill;
      this.#writesUntilFailure = this.#inRestore.failAtWrite ?? Number.POSITIVE_INFINITY;
      this.#inRestore = undefined;
    }
    if (--this.#writesUntilKill < 0 || this.#writesUntilFailure-- === 0) return "EIO";
    const { troubles } = this;
    const isFull = troubles.has("disk-full") || (troubles.has("resources-full") && path.startsWith(FOLDERS.resources));
    if (isFull) this.promises.noteFullDisk();
    return isFull ? "ENOSPC" : undefined;
  }

  #written(path) {
    if (CONFIG_FILES.includes(path)) this.promises.noteFileWrite(path);
    else if (this.writer !== "person") this.promises.noteWrite();
  }
}
