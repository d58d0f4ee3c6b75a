/** One simulated node: a disk, a kubelet, a watcher, and the things that happen to them. */
import { Disk } from "./disk.js";
import { Kubelet } from "./kubelet.js";
import { BEHAVIOURS, CONFIG_FILES, CONFIG_FOLDER, hasImage, manifestText, podOf } from "./manifests.js";
import { Promises } from "./promises.js";
import { FOLDERS, Guard, Monitor } from "./watchers.js";

export const PROGRAMS = {
  "kube-apiserver": { name: "kube-apiserver", isProbed: true, isApiServer: true },
  web: { name: "web", isProbed: true },
  "kube-vip": { name: "kube-vip", isProbed: false },
};
const TICK_MS = 1000;
const CALM_MS = 600_000;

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
  /** Who is writing: `watcher`, `rollback` or `person`. */
  writer = "person";
  /** The trouble that is going on, and for how much longer. */
  troubles = new Map();
  /** Hears a line for each thing that happens. */
  trace;
  #writesUntilKill = Number.POSITIVE_INFINITY;
  /** The next restore of files is killed after so many writes. */
  #writesIntoRestore;
  #duringProbe;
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
  };

  get isGuarded() {
    return this.setup.watcher === "guard";
  }

  get isKilled() {
    return this.#writesUntilKill < 0;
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

  uid() {
    return `uid-${++this.#uids}`;
  }

  /** Begins with a revision that has been accepted, and ends with enough calm for a verdict. */
  async play(events) {
    for (const folder of [...Object.values(FOLDERS), CONFIG_FOLDER]) this.disk.mkdirSync(folder, { recursive: true });
    this.#saveFiles(CONFIG_FILES.map(() => "good"));
    await this.#save({ behaviour: "good" });
    if (this.isGuarded) this.#tick(3000);
    await this.#wait(CALM_MS, () => this.promises.isInOrder);
    this.promises.begin();

    for (const event of events) {
      this.trace?.(JSON.stringify(event));
      await this.#happen(event);
      this.promises.watchKubelet();
      await this.#wait(event.thenMs);
    }
    this.trace?.("calm");
    this.#duringProbe = undefined;
    for (const trouble of this.troubles.keys()) if (trouble !== "resources-full") this.#setTrouble(trouble, 0);
    await this.#wait(CALM_MS, () => this.promises.isSettled);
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
      case "save-again":
        return this.#save(saves.at(-event.back) ?? saves[0]);
      case "save-files":
        this.#saveFiles(event.contents);
        this.#writesIntoRestore = event.killAtWrite;
        return event.restarts && this.#happen({ kind: "restart-container" });
      case "restart-container":
        promises.noteContainerKill();
        return kubelet.killContainer();
      case "touch":
        // In place, through a link, it would rewrite the stored revision.
        if (this.disk.find(watcher.livePath, false).isSymbolicLink()) return;
        this.disk.save(watcher.livePath, `${this.live.text}\n`);
        return promises.noteTouch();
      case "retry":
        return this.#retry();
      case "rollback":
        return this.#command("rollback", () => watcher.rollBack());
      case "file":
        this.outside.hasFile = event.isThere;
        return;
      case "trouble":
        return this.#setTrouble(event.trouble, event.forMs);
      case "kill":
        watcher.isRunning = false;
        return;
      case "kill-at-write":
        this.#writesUntilKill = event.writes;
        return;
      case "restart-kubelet":
        return kubelet.restart();
      case "power-cut":
        this.disk.cutPower();
        Object.assign(clock, { boot: `${clock.boot}+`, wall: clock.wall + 30_000 });
        watcher.isRunning = false;
        kubelet.reboot();
        promises.noteRenewal();
        return promises.checkManifest();
      default:
        throw new Error(`no such event: ${event.kind}`);
    }
  }

  /** An earlier save is saved again with the same contents. */
  async #save({ behaviour, isOtherData, edit = this.saves.length, data, revision }) {
    const { watcher, program } = this;
    // To save over a rescue is a stated limit.
    if (this.live.pod?.rescueStage) return;
    // A program that has no probe and keeps running works, as far as anybody can tell.
    const isUnseen = !program.isProbed && BEHAVIOURS[behaviour].ready;
    const save = { behaviour: isUnseen ? "good" : behaviour, edit, data: data ?? this.promises.data, revision };
    if (isOtherData && program.isApiServer) save.data = `/data-${edit}`;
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
      this.promises.noteFileSave(path);
    }
  }

  async #retry() {
    if (!this.isGuarded) return this.#save(this.saves.at(-1));
    if (!(await this.#command("person", () => this.watcher.retry()))) return;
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
    if (trouble === "watcher-off" && isOn) this.watcher.isRunning = false;
    if (trouble === "etcd-down") this.outside.isEtcdUp = !isOn;
    if (trouble === "kubelet-down") this.kubelet.isDown = isOn;
    if (trouble === "kubelet-down" && !isOn) this.kubelet.restart();
    if (trouble === "paused" && isOn) this.product.beginPause(FOLDERS, undefined);
    if (trouble === "paused" && !isOn) this.disk.rmSync(this.product.guardLayout(FOLDERS).pause);
  }

  async #wait(ms, isDone = () => false) {
    const until = this.clock.ms + ms;
    // A watcher needs a few turns to take in a save.
    for (let turnsDone = 0; this.clock.ms < until && turnsDone < 3; turnsDone = isDone() ? turnsDone + 1 : 0) {
      const sleepMs = this.troubles.has("watcher-off") ? TICK_MS : await this.#turn();
      this.#tick(Math.max(sleepMs, this.setup.turnMs));
    }
  }

  async #turn() {
    const { watcher } = this;
    this.writer = "watcher";
    if (!watcher.isRunning) {
      watcher.start();
      this.promises.noteStart();
    }
    const sleepMs = watcher.isRunning ? await watcher.turn() : TICK_MS;
    this.writer = "person";
    this.promises.noteTurn();
    if (!this.isKilled) return sleepMs;
    this.trace?.("killed");
    this.#writesUntilKill = Number.POSITIVE_INFINITY;
    watcher.isRunning = false;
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
    const pods = source === "none" ? undefined : this.kubelet.pods(source === "runtime");
    this.promises.noteListed(pods ?? []);
    return pods;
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
    if (path.startsWith(CONFIG_FOLDER) && this.#writesIntoRestore !== undefined && !this.isKilled) {
      [this.#writesUntilKill, this.#writesIntoRestore] = [this.#writesIntoRestore, undefined];
    }
    if (--this.#writesUntilKill < 0) return "EIO";
    const { troubles } = this;
    const isFull = troubles.has("disk-full") || (troubles.has("resources-full") && path.startsWith(FOLDERS.resources));
    return isFull ? "ENOSPC" : undefined;
  }

  #written(path) {
    if (CONFIG_FILES.includes(path)) this.promises.noteFileWrite(path);
    else if (this.writer !== "person") this.promises.noteWrite();
  }
}
