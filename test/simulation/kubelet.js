import { BEHAVIOURS, exitOf } from "./manifests.js";

const BACK_OFF_MS = [0, 600, 14_000, 29_000, 45_000, 80_000];
const REPLACEMENT_WAIT_MS = 13_000;
const RESCAN_MS = 20_000;
const FOLDER_KEPT_MS = 60_000;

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
  constructor(clock, outside, { lingerMs, isApiServer, isProbed }) {
    Object.assign(this, { clock, outside, lingerMs, isApiServer, isProbed });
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
    this.isStuck = this.isApiServer && !this.isReady;
  }

  reboot() {
    this.killContainer();
    if (this.pod) this.#folders.get(this.pod.uid).goneAt = this.clock.ms + FOLDER_KEPT_MS;
    this.pod = undefined;
    this.#freeAt = 0;
    this.isStuck = this.isApiServer;
  }

  /** The running container dies, and is started again. */
  killContainer() {
    if (!this.isListening) return;
    Object.assign(this.pod.run, { exit: {}, startedMs: this.clock.ms });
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

  /** What the log folders show, and with `hasStatus` what the runtime adds. */
  pods(hasStatus) {
    const shown = ({ restart, startedAt, exit }) => ({
      restart,
      startedAt,
      lastError: exit?.lastError,
      reachedData: exit?.reachedData,
      status: hasStatus ? (exit ? { kind: "exited", code: 1, reason: "Error" } : { kind: "running" }) : undefined,
    });
    const pods = [];
    for (const [uid, { createdAt, goneAt, runs }] of this.#folders) {
      if (goneAt <= this.clock.ms) continue;
      const containers = {};
      for (const name in runs) containers[name] = runs[name].map(shown);
      pods.push({ uid, createdAt, containers });
    }
    return pods;
  }

  /** The UID of the pod that it made last, which may have gone. */
  get lastMade() {
    return [...this.#folders.keys()].at(-1);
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
    if (!isRenamed && wanted.hasImage === pod.hasImage) {
      Object.assign(pod, { isForgotten: false, rescanAt: undefined });
      return;
    }
    if (pod.run) pod.run.exit ||= {};
    this.#make(wanted);
  }

  #startIfDue(pod) {
    const { ms, wall } = this.clock;
    const due = pod.run ? pod.run.startedMs + (BACK_OFF_MS[pod.starts] ?? BACK_OFF_MS.at(-1)) : ms;
    if (!pod.hasImage || this.isListening || ms < due) return;
    const { runs } = this.#folders.get(pod.uid);
    const earlier = runs[pod.container] ?? [];
    const exit = exitOf(pod, this.outside) || undefined;
    pod.starts++;
    this.killed = undefined;
    pod.run = { restart: (earlier.at(-1)?.restart ?? -1) + 1, startedAt: wall, startedMs: ms, exit };
    runs[pod.container] = [...earlier.slice(-2), pod.run];
  }
}
