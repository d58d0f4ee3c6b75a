import { BEHAVIOURS, exitOf } from "./manifests.js";

const BACK_OFF_MS = [0, 600, 14_000, 29_000, 45_000, 80_000];
const REPLACEMENT_WAIT_MS = 13_000;
const RESCAN_MS = 20_000;
export const FOLDER_KEPT_MS = 60_000;
const LOGS_KEPT = 2;
const RUNS_REMEMBERED = 20;
const RUNNING = { kind: "running" };
const KILLED = { code: 137 };
const REBOOTED = { code: 255, reason: "Unknown" };

/** A kubelet as it was measured, with one static pod. */
export class Kubelet {
  /** The pod that it has made, which may be stopping. */
  pod;
  isDown = false;
  /** After its own start, it deletes no pod until it has heard from the API server. */
  isStuck = false;
  hasPanicked = false;
  /** The pod whose container was killed, until the next start. Its log does not show that. */
  killed;
  #folders = new Map();
  #freeAt = 0;

  /** `outside` is what pods depend on: `hasFile`, `isEtcdUp` and `brokenFile()`. */
  constructor(clock, outside, { lingerMs, isApiServer, isNeededByApi, isProbed, major }) {
    Object.assign(this, { clock, outside, lingerMs, isApiServer, isNeededByApi, isProbed, storesData: !!major });
  }

  /** `wanted` is the manifest's pod, or nothing if the kubelet cannot use the file. */
  sync(wanted) {
    if (this.isDown) return;
    const { ms } = this.clock;
    const { pod } = this;
    if (this.isStuck && this.isReady) this.isStuck = false;
    // The pod of a file that cannot be used runs on until the next rescan.
    if (pod && !wanted) pod.rescanAt ??= ms + RESCAN_MS - (ms % RESCAN_MS);
    if (pod && wanted?.uid === pod.uid && !pod.stopAt) this.#updateInPlace(wanted);
    else if (!wanted && ms < pod?.rescanAt) return;
    else if (pod && this.isStuck) pod.isForgotten = true;
    else if (pod) pod.stopAt ??= ms + (this.isListening ? Math.min(this.lingerMs, pod.graceMs) : 0);

    if (ms >= this.pod?.stopAt) this.#remove();
    if (!this.pod && wanted && (ms >= this.#freeAt || wanted.isNudged)) this.#make(wanted);
    if (this.pod && !this.pod.stopAt && !this.pod.isForgotten) this.#startIfDue(this.pod);
  }

  restart() {
    this.isStuck = this.isNeededByApi && !this.isReady;
  }

  reboot() {
    this.killContainer(REBOOTED);
    if (this.pod) this.#folders.get(this.pod.uid).goneAt = this.clock.ms + FOLDER_KEPT_MS;
    this.pod = undefined;
    this.#freeAt = 0;
    this.isStuck = this.isNeededByApi;
  }

  /** The running container dies, and is started again. */
  killContainer(exit = KILLED) {
    if (!this.isListening) return;
    Object.assign(this.pod.run, { exit, startedMs: this.clock.ms });
    this.killed = this.pod;
  }

  get isListening() {
    return this.pod?.run !== undefined && !this.pod.run.exit;
  }

  get isReady() {
    if (!this.isListening || !this.isProbed) return this.isListening;
    const { ready = (age) => age >= 2000 } = BEHAVIOURS[this.pod.behaviour];
    return ready(this.clock.ms - this.pod.run.startedMs) && (this.outside.isEtcdUp || !this.isApiServer);
  }

  /** What the log folders show, and what the runtime adds. `seen` holds the runs that this reader remembers. */
  pods(hasRuntime, seen) {
    const shown = ({ restart, startedAt, exit, reachedData, version }) => {
      const status = exit ? { kind: "exited", code: exit.code, reason: exit.reason ?? "Error" } : RUNNING;
      const lastError = exit?.lastError;
      return { restart, startedAt, lastError, reachedData, version, status: hasRuntime ? status : undefined };
    };
    const pods = [];
    for (const [uid, { createdAt, goneAt, runs }] of this.#folders) {
      if (goneAt <= this.clock.ms) {
        this.#folders.delete(uid);
        continue;
      }
      const containers = {};
      for (const name in runs) {
        for (const run of runs[name].slice(-LOGS_KEPT)) seen.add(run);
        containers[name] = runs[name].filter((run) => seen.has(run)).map(shown);
      }
      pods.push({ uid, createdAt, stopped: hasRuntime ? goneAt !== undefined : undefined, containers });
    }
    return pods;
  }

  #make(wanted) {
    this.pod = { ...wanted, starts: 0 };
    const folder = this.#folders.get(wanted.uid);
    if (folder && !(folder.goneAt <= this.clock.ms)) folder.goneAt = undefined;
    else this.#folders.set(wanted.uid, { createdAt: this.clock.wall, runs: {} });
  }

  /** The folder outlasts its logs. */
  #remove() {
    Object.assign(this.#folders.get(this.pod.uid), { runs: {}, goneAt: this.clock.ms + FOLDER_KEPT_MS });
    this.pod = undefined;
    this.#freeAt = this.clock.ms + REPLACEMENT_WAIT_MS;
  }

  #updateInPlace(wanted) {
    const { pod } = this;
    const isRenamed = wanted.container !== pod.container;
    this.hasPanicked ||= isRenamed && !pod.isForgotten;
    const startsAfresh = isRenamed || wanted.image !== pod.image || (pod.isForgotten && !this.isListening);
    if (!startsAfresh) {
      // Any other change waits for the container's next start.
      Object.assign(pod, { isForgotten: false, rescanAt: undefined, graceMs: wanted.graceMs, update: wanted });
      return;
    }
    if (pod.run) pod.run.exit ||= KILLED;
    this.#make(wanted);
  }

  #startIfDue(pod) {
    const { ms, wall } = this.clock;
    const due = pod.run ? pod.run.startedMs + (BACK_OFF_MS[pod.starts] ?? BACK_OFF_MS.at(-1)) : ms;
    if (!pod.hasImage || this.isListening || ms < due) return;
    Object.assign(pod, pod.update);
    const { runs } = this.#folders.get(pod.uid);
    const earlier = runs[pod.container] ?? [];
    const exit = exitOf(pod, this.outside) || undefined;
    pod.starts++;
    this.killed = undefined;
    pod.run = { restart: (earlier.at(-1)?.restart ?? -1) + 1, startedAt: wall, startedMs: ms, exit };
    if (this.storesData) pod.run.reachedData = exit ? exit.reachedData : true;
    if (pod.run.reachedData) pod.run.version = pod.version;
    runs[pod.container] = [...earlier.slice(1 - RUNS_REMEMBERED), pod.run];
  }
}
