import { OPERANDS } from "./kubelet.js";
import { AT_REST, POLICY, SILENT, TURN_MS, World } from "./world.js";

/** The per-revision monitor's core, with an installer, on a disk in memory. */
export class InstalledWorld extends World {
  revisions = new Map([[1, "good"]]);
  lastKnownGood = 1;
  journal = { past: [], fallbacks: {} };
  #writes = 0;
  /** Touches and undone edits of a recorded manifest, of which only two are forgiven. */
  #rewrites = 0;
  #told = new Set();
  #stepped = false;

  constructor(core, { lingerMs, earlyFallback }) {
    super(lingerMs);
    Object.assign(this, { core, policy: { ...POLICY, earlyFallback, nudge: "pinned", resident: false } });
    this.#setLive({ revision: 1, operand: "good", uid: "1-good" });
    for (let turn = 0; turn < 10; turn++) this.pass(TURN_MS);
  }

  async play(event) {
    const { live, trial } = this;
    switch (event.kind) {
      case "install":
        this.#install(event.operand);
        break;
      case "reinstall":
        // The kubelet sees the fallback first. During a rescue, `install` refuses.
        if (live.fallbackFor) this.pass(1);
        if (live.fallbackFor && !live.rescueStage) this.#install(this.revisions.get(this.revision), this.revision);
        break;
      case "edit":
        if (!live.fallbackFor) this.#edit(event.operand);
        break;
      case "undo-edit":
        if (!live.fallbackFor && trial.replaced) this.#edit(trial.replaced);
        break;
      case "touch":
        if (live.fallbackFor) break;
        this.#setLive(live);
        // To the monitor it looks like an edit and its undoing, which grants a new deadline.
        this.#noteWrite();
        trial.firstSeen = undefined;
        break;
      case "step-clock":
        // What came before a manifest is told by the wall clock, once. A step before that is a stated limit, and so
        // is a step on each side of a start that the monitor has not recorded.
        if (!this.#isRecorded() || (this.#stepped && !this.#isPodRecorded())) break;
        this.clock.wall += event.ms;
        this.#stepped = true;
        break;
      default:
        await super.play(event);
    }
  }

  async settle() {
    const mayRetire = () => this.outcome.settled && ["accepted", "returned"].includes(this.outcome.trial.state.kind);
    await this.calmUntil(mayRetire);
    const { phase } = this.heard ?? {};
    this.require(["Healthy", "FellBack", "Failed"].includes(phase), `the run ends in a verdict, not ${phase}`);
    this.require(phase === "Failed" || mayRetire(), "the monitor gets to remove its own pod");
    // A rescue needs the stuck pod's UID, which is known only if that pod has left a trace in this trial.
    const { stuck, pod } = this.kubelet;
    const traceless = stuck && (pod?.trial !== this.trial || (pod.folderReused && pod.operand === "imageless"));
    this.require(phase !== "Failed" || traceless, "a fallback is seen through");
    this.check();
  }

  wanted() {
    return this.live.operand === "unparsable" ? undefined : this.live;
  }

  disturb({ rebooted } = {}) {
    this.trial.disturbed = true;
    if (rebooted) this.trial.firstSeen = undefined;
  }

  start() {
    const { revision, policy, senses } = this;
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
    const narrator = new this.core.Narrator(SILENT, ({ status }) => this.#hear(status));
    this.loop = new this.core.Loop({ node: "node1", policy, target, senses, narrator });
  }

  async act() {
    this.outcome = await this.loop.turn();
    const { trial, clock, outcome } = this;
    if (this.journal.current?.digest === this.live.uid) trial.firstSeen ??= clock.ms;
    const due = Math.max(trial.firstSeen + POLICY.timeoutMs, this.downUntil);
    const overdue = clock.ms > due + POLICY.minReadyMs + 4 * TURN_MS;
    const undecided = outcome.trial?.state.kind === "trying" && outcome.trial.digest === this.live.uid;
    this.require(!(overdue && undecided && !trial.lostRecord), "the deadline holds");
  }

  #install(operand, revision = this.revisions.size + 1) {
    this.revisions.set(revision, operand);
    Object.assign(this, { revision, installation: `${this.#writes++}`, installedAt: this.clock.wall });
    this.#edit(operand);
    this.start();
  }

  #isRecorded() {
    const { before, rewritten, since } = this.journal.current?.origin ?? {};
    return before !== undefined && (rewritten ?? since) === this.live.changedAt;
  }

  #isPodRecorded() {
    const { origin, state } = this.journal.current;
    return state.kind !== "trying" || !this.kubelet.pod || origin.pod === this.kubelet.pod.uid;
  }

  #edit(operand) {
    const uid = `${this.revision}-${operand}`;
    if (this.live.uid === uid) return;
    const replaced = this.live.revision === this.revision ? this.live.operand : undefined;
    this.trial = { operand, replaced, swaps: 0, disturbed: this.kubelet.stuck };
    this.#setLive({ revision: this.revision, operand, uid, trial: this.trial });
    this.#noteWrite();
  }

  #noteWrite() {
    const { uid } = this.live;
    if (this.journal.current?.digest === uid) this.#rewrites++;
    // With no record of a pod that runs already, only the wall clock can tell whose it is.
    else if (this.#stepped && this.kubelet.pod?.uid === uid) this.disturb();
  }

  #setLive(live) {
    this.clock.wall += 1;
    this.live = { container: "main", ...live, changedAt: this.clock.wall, stamp: this.#writes++ };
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
    const { lastKnownGood, installation, installedAt } = this;
    return {
      journal: this.unsaved ?? this.journal,
      live,
      installation,
      installedAt,
      lastKnownGood,
      wayBack,
      judged: podOf(),
      stamp: `${stamp} ${installation}`,
    };
  }

  #save(journal) {
    if (this.takesWrite()) Object.assign(this, { journal, unsaved: undefined });
    else if (this.isKilled) this.trial.lostRecord = true;
    else this.unsaved = journal;
  }

  #apply(step, revision) {
    if (!this.takesWrite()) throw new Error("no space left on device");
    const { live, trial } = this;
    this.require((live.fallbackFor ?? live.revision) === revision, "another revision is never touched");
    if (step.kind === "mark-good") {
      this.lastKnownGood = step.revision;
      if (step.revision === revision) this.revisions.set(revision, live.operand);
    } else if (step.kind === "nudge") {
      this.live = { ...live, nudges: step.count, stamp: this.#writes++ };
    } else if (step.kind !== "keep-logs") {
      if (!live.fallbackFor) this.require(++trial.swaps === 1, "it never flips back and forth");
      this.require(
        live.fallbackFor || !OPERANDS[trial.operand]?.works || trial.disturbed || this.#rewrites > 2,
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
    if (this.isKilled) return;
    // A verdict that is on record is told again after a restart, and stands for as long as the pod is the same.
    const verdict = `${this.live.uid} ${status.phase} ${status.time}`;
    const news = this.trial.verdict !== status.phase && !this.#told.has(verdict);
    this.#told.add(verdict);
    this.heard = status;
    this.trial.verdict = status.phase;
    if (status.phase === "Healthy") {
      this.require(OPERANDS[this.live.operand]?.works, "a broken revision is never called good");
    }
    if (news && AT_REST.includes(status.phase)) {
      this.require(
        this.probed?.answeredBy?.uid === this.live.uid && !this.live.rescueStage,
        `${status.phase} rests on the live pod's own answer`,
      );
    }
  }
}
