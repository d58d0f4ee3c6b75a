import { SimulatedKubelet } from "./kubelet.js";

export const POLICY = { name: "kube-apiserver", timeoutMs: 120_000, minReadyMs: 10_000, onFailure: "fallback" };
export const SILENT = { debug() {}, info() {}, warn() {}, error() {} };
export const AT_REST = ["Healthy", "FellBack"];
export const TURN_MS = 2000;
const CALM_MS = 600_000;

/**
 * A node on which things go wrong. A subclass puts the real product on it, with `start` and `act`, says what the live
 * manifest's pod is with `wanted`, and holds the product to its promises, knowing the truth about each pod.
 */
export class World {
  downUntil = 0;
  failingUntil = 0;
  #broken;

  constructor(lingerMs, wall = 2e12) {
    this.clock = { boot: "0", ms: 1e6, wall };
    this.kubelet = new SimulatedKubelet(this.clock, lingerMs);
    this.senses = { now: () => ({ ...this.clock }), logs: () => this.kubelet.logs(), probe: async () => this.#probe() };
  }

  async play(event) {
    switch (event.kind) {
      case "wait":
        for (let turn = 0; turn < event.turns; turn++) await this.turn();
        break;
      case "during-probe":
        this.duringProbe = event.event;
        break;
      case "kill":
        this.start();
        break;
      case "stay-down":
        this.start();
        this.downUntil = this.clock.ms + event.turns * TURN_MS;
        break;
      case "kill-at-write":
        this.writesLeft = event.writes;
        break;
      case "fail-writes":
        Object.assign(this, { failingUntil: this.clock.ms + event.turns * TURN_MS, failingFile: event.file });
        break;
      case "restart-kubelet":
        this.kubelet.restart();
        if (this.kubelet.stuck) this.disturb();
        break;
      case "reboot":
        Object.assign(this.clock, { boot: `${this.clock.boot}0`, ms: 1000 });
        Object.assign(this, { failingUntil: 0, downUntil: 0 });
        this.kubelet.reboot();
        this.disturb({ rebooted: true });
        this.start();
        break;
      default:
        throw new Error(`no such event: ${event.kind}`);
    }
  }

  /** Nothing more goes wrong, for as long as it takes. */
  async calmUntil(isOver) {
    const downUntil = Math.min(this.downUntil, this.clock.ms);
    Object.assign(this, { duringProbe: undefined, writesLeft: undefined, failingUntil: 0, downUntil });
    const end = this.clock.ms + CALM_MS;
    do await this.turn();
    while (this.clock.ms < end && !isOver());
  }

  pass(ms) {
    this.clock.ms += ms;
    this.clock.wall += ms;
    this.kubelet.sync(this.wanted());
  }

  async turn() {
    this.pass(TURN_MS);
    if (this.clock.ms > this.downUntil) await this.act();
    if (this.isKilled) {
      this.writesLeft = undefined;
      this.start();
    }
    this.require(!this.kubelet.panicked, "the kubelet is not made to panic");
    this.check();
  }

  /** A killed process runs to the end of its turn, and reaches the disk no more. */
  get isKilled() {
    return this.writesLeft < 0;
  }

  /** Counts a write, and says whether it reaches the disk. */
  takesWrite(path = "") {
    if (this.writesLeft !== undefined) this.writesLeft--;
    return !this.isKilled && !(this.clock.ms < this.failingUntil && path.endsWith(this.failingFile ?? ""));
  }

  /** Remembered and not thrown, since the product would catch it as it does any error. */
  require(holds, promise) {
    if (!holds) this.#broken ??= promise;
  }

  check() {
    if (this.#broken) throw new Error(this.#broken);
  }

  async #probe() {
    const { listening, ready } = this.kubelet.answer();
    this.probed = { wanted: this.wanted(), answeredBy: ready ? this.kubelet.pod : undefined };
    const meanwhile = this.duringProbe;
    this.duringProbe = undefined;
    if (meanwhile) await this.play(meanwhile);
    if (ready) return { kind: "healthy", identified: false };
    return { kind: "unhealthy", cause: { reason: "NotReady", message: "" }, contact: listening ? "hung" : "refused" };
  }
}
