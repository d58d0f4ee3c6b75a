const BACK_OFF_MS = [0, 600, 15_000, 44_000, 89_000];
const startTime = (restart) => BACK_OFF_MS[restart] ?? 89_000 + (restart - 4) * 60_000;

/** How each kind of operand behaves in its nth run: what it dies of, or whether it is ready at that age. */
export const OPERANDS = {
  good: { works: true, ready: (age) => age >= 2000 },
  slow: { works: true, ready: (age) => age >= 30_000 },
  waiting: {
    works: true,
    ready: (age) => age >= 2000,
    lastError: (run) => run < 3 && { kind: "passing", line: "address already in use" },
  },
  flapping: { ready: (age) => age % 12_000 < 5000 },
  unready: { ready: () => false },
  mistyped: { lastError: () => ({ kind: "usage", line: "Error: unknown flag: --x" }) },
  fatal: { lastError: () => ({ kind: "fatal", line: "Error: no such file" }) },
  imageless: { starts: false },
};

/** A kubelet as it was measured: it stops the old pod first, and after a restart stops none until the API answers. */
export class SimulatedKubelet {
  pod;
  stuck = false;
  panicked = false;
  #logs = new Map();
  #freeAt = 0;

  constructor(clock, lingerMs) {
    Object.assign(this, { clock, lingerMs });
  }

  /** `wanted` is the manifest's pod, or nothing if it does not parse. */
  sync(wanted) {
    const { ms } = this.clock;
    if (this.stuck && this.answer().ready) this.stuck = false;
    if (this.pod && wanted?.uid === this.pod.uid && !this.pod.stopAt) this.#updateInPlace(wanted);
    else if (this.pod && this.stuck) this.pod.forgotten = true;
    else if (this.pod) this.pod.stopAt ??= ms + this.lingerMs;

    if (this.pod && ms >= this.pod.stopAt) {
      // The folder outlasts its logs.
      this.#logs.get(this.pod.uid).containers = {};
      this.pod = undefined;
      this.#freeAt = ms + 13_000;
    }
    if (!this.pod && wanted && (ms >= this.#freeAt || wanted.nudges > 0)) this.#create(wanted);
    if (this.pod && !this.pod.stopAt && !this.pod.forgotten) this.#startIfDue(this.pod);
  }

  restart() {
    this.stuck = !this.answer().ready;
  }

  reboot() {
    this.pod = undefined;
    this.#freeAt = 0;
    this.stuck = true;
  }

  answer() {
    const run = this.pod?.run;
    const listening = run !== undefined && !run.lastError;
    return { listening, ready: listening && OPERANDS[this.pod.operand].ready(this.clock.ms - run.at) };
  }

  logs() {
    return [...this.#logs.values()].map((log) => ({ ...log }));
  }

  #create(wanted) {
    this.pod = { ...wanted, createdAt: this.clock.ms, starts: 0, folderReused: this.#logs.has(wanted.uid) };
    if (!this.#logs.has(wanted.uid)) {
      this.#logs.set(wanted.uid, { uid: wanted.uid, createdAt: this.clock.wall, containers: {} });
    }
  }

  #updateInPlace(wanted) {
    const { pod } = this;
    if (wanted.container !== pod.container && !pod.forgotten) this.panicked = true;
    if (wanted.container !== pod.container || wanted.operand !== pod.operand) this.#create(wanted);
    else pod.forgotten = false;
  }

  #startIfDue(pod) {
    const operand = OPERANDS[pod.operand];
    const running = pod.run && !pod.run.lastError;
    if (operand.starts === false || running || this.clock.ms < pod.createdAt + startTime(pod.starts)) return;
    const log = this.#logs.get(pod.uid);
    const runs = log.containers[pod.container] ?? [];
    pod.run = { at: this.clock.ms, lastError: operand.lastError?.(pod.starts++) || undefined };
    const run = { restart: (runs.at(-1)?.restart ?? -1) + 1, startedAt: this.clock.wall, lastError: pod.run.lastError };
    log.containers = { ...log.containers, [pod.container]: [...runs, run].slice(-3) };
  }
}
