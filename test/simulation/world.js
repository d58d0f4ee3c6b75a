import { OPERANDS, SimulatedKubelet } from "./kubelet.js";

const POLICY = {
  name: "kube-apiserver",
  timeoutMs: 120_000,
  minReadyMs: 10_000,
  onFailure: "fallback",
  nudge: "pinned",
  resident: false,
};
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };
const TURN_MS = 2000;
const CALM_MS = 600_000;

class BrokenPromise extends Error {}

/** A node in memory around the real core. It knows the truth about each pod, and holds the core to its promises. */
export class World {
  clock = { boot: "0", ms: 1e6, wall: 2e12 };
  revisions = new Map([[1, "good"]]);
  lastKnownGood = 1;
  journal = { past: [], fallbacks: {} };
  #writes = 0;
  #broken;

  constructor(core, { lingerMs, earlyFallback }) {
    Object.assign(this, {
      core,
      policy: { ...POLICY, earlyFallback },
      kubelet: new SimulatedKubelet(this.clock, lingerMs),
    });
    this.#setLive({ revision: 1, operand: "good", uid: "1-good" });
    for (let turn = 0; turn < 10; turn++) this.#pass(TURN_MS);
  }

  async play(event) {
    switch (event.kind) {
      case "wait":
        for (let turn = 0; turn < event.turns; turn++) await this.#turn();
        break;
      case "install":
        this.install(event.operand);
        break;
      case "install-during-probe":
        this.duringProbe = () => this.install(event.operand);
        break;
      case "reinstall":
        // The kubelet sees the fallback first. During a rescue, `install` refuses.
        if (this.live.fallbackFor) this.#pass(1);
        if (this.live.fallbackFor && !this.live.rescueStage)
          this.install(this.revisions.get(this.revision), this.revision);
        break;
      case "edit":
        if (!this.live.fallbackFor) this.#edit(event.operand);
        break;
      case "kill":
        this.#startMonitor();
        break;
      case "kill-at-write":
        this.writesLeft = event.writes;
        break;
      case "fail-writes":
        this.failingUntil = this.clock.ms + event.turns * TURN_MS;
        break;
      case "restart-kubelet":
        this.kubelet.restart();
        this.trial.disturbed ||= this.kubelet.stuck;
        break;
      case "reboot":
        this.#reboot();
        break;
      case "step-clock":
        // What came before a manifest is told by the wall clock, once. A step before that is a stated limit.
        if (this.journal.current?.origin.before && this.journal.current.origin.since === this.live.changedAt) {
          this.clock.wall += event.ms;
        }
    }
  }

  /** Nothing more goes wrong, and a verdict must come. */
  async settle() {
    Object.assign(this, { duringProbe: undefined, writesLeft: undefined, failingUntil: 0 });
    const end = this.clock.ms + CALM_MS;
    let outcome;
    do outcome = await this.#turn();
    while (this.clock.ms < end && !(outcome.settled && ["accepted", "returned"].includes(outcome.trial.state.kind)));
    const { phase } = this.heard ?? {};
    this.#require(["Healthy", "FellBack", "Failed"].includes(phase), `the run ends in a verdict, not ${phase}`);
    // A rescue needs the stuck pod's UID, which is known only if that pod has left a trace in this trial.
    const { stuck, pod } = this.kubelet;
    const traceless = stuck && (pod?.trial !== this.trial || (pod.folderReused && pod.operand === "imageless"));
    this.#require(phase !== "Failed" || traceless, "a fallback is seen through");
    this.#check();
  }

  install(operand, revision = this.revisions.size + 1) {
    this.revisions.set(revision, operand);
    this.revision = revision;
    this.installation = `${this.#writes++}`;
    this.#edit(operand);
    this.#startMonitor();
  }

  #edit(operand) {
    const uid = `${this.revision}-${operand}`;
    if (this.live.uid === uid) return;
    this.trial = { operand, swaps: 0, disturbed: this.kubelet.stuck };
    this.#setLive({ revision: this.revision, operand, uid, trial: this.trial });
  }

  #reboot() {
    this.clock.boot += "0";
    this.clock.ms = 1000;
    this.failingUntil = 0;
    Object.assign(this.trial, { disturbed: true, firstSeen: undefined, rebooted: true });
    this.kubelet.reboot();
    this.#startMonitor();
  }

  #setLive(live) {
    this.clock.wall += 1;
    this.live = { container: "main", ...live, changedAt: this.clock.wall, stamp: this.#writes++ };
  }

  #pass(ms) {
    this.clock.ms += ms;
    this.clock.wall += ms;
    this.kubelet.sync(this.live.operand === "unparsable" ? undefined : this.live);
  }

  async #turn() {
    this.#pass(TURN_MS);
    const outcome = await this.loop.turn();
    if (this.writesLeft < 0) {
      this.writesLeft = undefined;
      this.#startMonitor();
    }
    const { trial, clock } = this;
    if (this.journal.current?.digest === this.live.uid) trial.firstSeen ??= clock.ms;
    const overdue = clock.ms - trial.firstSeen > POLICY.timeoutMs + POLICY.minReadyMs + 4 * TURN_MS;
    const undecided = outcome.trial?.state.kind === "trying" && outcome.trial.digest === this.live.uid;
    this.#require(!(overdue && undecided && !trial.lostRecord), "the deadline holds");
    this.#require(!this.kubelet.panicked, "the kubelet is not made to panic");
    this.#check();
    return outcome;
  }

  #startMonitor() {
    const { revision } = this;
    if (this.unsaved) this.trial.lostRecord = true;
    this.unsaved = undefined;
    const target = {
      read: () => this.#read(revision),
      exclusively: async (write) => {
        write();
        return true;
      },
      save: (journal) => this.#save(journal),
      apply: (step) => this.#apply(step, revision),
    };
    const senses = {
      now: () => ({ ...this.clock }),
      logs: () => this.kubelet.logs(),
      probe: async () => this.#probe(),
    };
    const narrator = new this.core.Narrator(SILENT, ({ status }) => this.#hear(status));
    this.loop = new this.core.Loop({ node: "node1", policy: this.policy, target, senses, narrator });
  }

  #probe() {
    const { listening, ready } = this.kubelet.answer();
    this.answered = ready ? this.kubelet.pod : undefined;
    const meanwhile = this.duringProbe;
    this.duringProbe = undefined;
    meanwhile?.();
    if (ready) return { kind: "healthy", identified: false };
    return { kind: "unhealthy", cause: { reason: "NotReady", message: "" }, contact: listening ? "hung" : "refused" };
  }

  #read(revision) {
    const podOf = (uid, name = "main") => ({
      metadata: { name: POLICY.name, uid },
      spec: { containers: [{ name }], terminationGracePeriodSeconds: 20 },
    });
    const { operand, changedAt, uid, container, fallbackFor, cause, nudges = 0, rescueStage, stamp } = this.live;
    let live = { kind: "foreign", why: "" };
    if (fallbackFor === revision) {
      live = {
        kind: "fallback",
        revision,
        changedAt,
        pod: podOf(uid, container),
        to: this.live.revision,
        cause,
        nudges,
        rescueStage,
      };
    } else if (this.live.revision === revision && !fallbackFor) {
      const sound = { kind: "trial", revision, changedAt, pod: podOf(), digest: uid };
      live = operand === "unparsable" ? { kind: "invalid", revision, changedAt, problem: "", missing: false } : sound;
    }
    const older = live.to ?? (this.lastKnownGood === revision ? 1 : this.lastKnownGood);
    const wayBack = { number: older, pod: podOf(), digest: `${older}-${this.revisions.get(older)}` };
    const { lastKnownGood, installation } = this;
    return {
      journal: this.unsaved ?? this.journal,
      live,
      installation,
      lastKnownGood,
      wayBack,
      judged: podOf(),
      stamp: `${stamp} ${installation}`,
    };
  }

  /** False once the process has been killed: it runs to the end of its turn, and reaches the disk no more. */
  #isAlive() {
    return this.writesLeft === undefined || --this.writesLeft >= 0;
  }

  #save(journal) {
    if (!this.#isAlive()) this.trial.lostRecord = true;
    else if (this.clock.ms < this.failingUntil) this.unsaved = journal;
    else Object.assign(this, { journal, unsaved: undefined });
  }

  #apply(step, revision) {
    if (!this.#isAlive() || this.clock.ms < this.failingUntil) throw new Error("no space left on device");
    const { live, trial } = this;
    this.#require((live.fallbackFor ?? live.revision) === revision, "another revision is never touched");
    if (step.kind === "mark-good") {
      this.lastKnownGood = step.revision;
      if (step.revision === revision) this.revisions.set(revision, live.operand);
    } else if (step.kind === "nudge") {
      this.live = { ...live, nudges: step.count, stamp: this.#writes++ };
    } else if (step.kind !== "keep-logs") {
      if (!live.fallbackFor) this.#require(++trial.swaps === 1, "it never flips back and forth");
      this.#require(
        live.fallbackFor || !OPERANDS[trial.operand]?.works || trial.disturbed,
        "a healthy revision is never rolled back",
      );
      this.#setLive(this.#fallback(step));
    }
  }

  #fallback({ revision, to, cause, rescue, failedPod }) {
    const ordinary = {
      revision: to,
      operand: this.revisions.get(to),
      uid: `fresh-${this.#writes}`,
      fallbackFor: revision,
      cause,
      rescueStage: rescue?.stage,
    };
    if (rescue?.stage === "stop") return { ...ordinary, uid: failedPod, operand: "imageless", trial: this.trial };
    return rescue?.stage === "revive" ? { ...ordinary, uid: failedPod, container: `main-${rescue.round}` } : ordinary;
  }

  #hear(status) {
    if (this.writesLeft < 0) return;
    const news = this.trial.verdict !== status.phase;
    this.heard = status;
    this.trial.verdict = status.phase;
    if (status.phase === "Healthy") {
      this.#require(OPERANDS[this.live.operand]?.works, "a broken revision is never called good");
    }
    if (news && (status.phase === "Healthy" || status.phase === "FellBack")) {
      this.#require(
        this.answered?.uid === this.live.uid && !this.live.rescueStage,
        `${status.phase} rests on the live pod's own answer`,
      );
    }
  }

  /** Remembered and not thrown, since the core would catch it as it does any error. */
  #require(holds, promise) {
    if (!holds) this.#broken ??= promise;
  }

  #check() {
    if (this.#broken) throw new BrokenPromise(this.#broken);
  }
}
