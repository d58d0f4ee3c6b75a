/**
 * Plays a transcript through `decide`. Each line that starts with a time is one turn, and lists the facts that have
 * changed since the last. The lines under it, which start with `->`, are the phase and the steps that came of it.
 *
 * Unless a `given` line says otherwise, guard watches a pod called web, whose revision 1 is healthy, and a trial has
 * 300 s. The steps are carried out between turns. `FACTS` below is the whole vocabulary.
 */
import { parse } from "yaml";
import { cause } from "../../src/manifest/cause.ts";
import { digestOf } from "../../src/manifest/parse.ts";
import { decide } from "../../src/policy/decide.ts";
import { NO_MEMORY } from "../../src/policy/facts.ts";
import { EMPTY_JOURNAL, triedManifests } from "../../src/policy/journal.ts";
import { liveRevision } from "../../src/policy/states.ts";
import { statusOf } from "../../src/policy/status.ts";

const EPOCH = 1.8e12;
const OLD = { id: 1, revision: 1, arrival: "edited", began: 0, changed: 1, renewals: 0, progress: "Ready" };

const NO_FILES = { changed: [], writtenAt: 0, unchangedNames: [], certificateProblems: [] };

/** Each gets the node, the clause's words, and its quoted text. */
const FACTS = {
  // For `given` lines.
  monitor: (node) => node.useMonitor(),
  program: (node, [name]) => node.set({ program: name }),
  unprobed: (node) => node.set({ isProbed: false }),
  empty: (node) => node.set({ isEmpty: true }),
  setting: (node, [name, value]) => Object.assign(node.settings, { [name]: parse(value) }),

  // The manifest: a revision's number, and then how it differs from revision 1.
  edit: (node, words) => node.save("edited", words),
  retry: (node, words) => node.save("retried", words),
  find: (node, words) => node.save("found", words),
  install: (node, words) => node.save("installed", words),
  garble: (node, [revision]) => node.garble(Number(revision)),
  refusal: (node, _, text) => Object.assign(node.live, { refusal: text }),
  saved: (node, [ago]) => Object.assign(node.live, { changedAt: node.now.wall - Number.parseFloat(ago) * 1000 }),
  touch: (node) => Object.assign(node.live, { changedAt: node.now.wall }),
  shadow: (node, [name]) => node.set({ shadow: unless(name) }),
  installer: (node, [state]) => node.set({ installerBusy: state === "busy" }),
  lost: (node, [revision]) => node.stored.delete(Number(revision)),
  writes: (node, [result]) => node.set({ writesFail: result === "fail" }),

  // The pod: `running previous|new|unknown|unlisted`, `start [container]`, and what became of that start.
  running: (node, [kind]) => node.run(kind),
  start: (node, [container]) => node.start(container),
  stopped: (node) => Object.assign(node.made, { stopped: true }),
  log: (node, [kind], line) => Object.assign(node.lastRun, { lastError: { kind, line } }),
  exit: (node, [reason, code], message) =>
    Object.assign(node.lastRun, { status: { kind: "exited", reason, code: Number(code), message } }),
  alive: (node) => Object.assign(node.lastRun, { status: { kind: "running" } }),
  data: (node, [state]) => Object.assign(node.lastRun, { reachedData: state === "opened" }),
  version: (node, [version]) => Object.assign(node.lastRun, { version }),
  answer: (node, [word], body) => node.set({ answer: answerOf(word, body) }),

  // A tracked file that differs from last-known-good's, with why it cannot be restored, and a start with it.
  file: (node, [path], obstacle) => node.changeFile(path, obstacle),
  restart: (node, [revision]) => node.restartAs(Number(revision)),
  expired: (node, _, problem) => node.set({ files: { ...NO_FILES, ...node.files, certificateProblems: [problem] } }),

  // The node.
  kubelet: (node, [state]) => node.set({ kubelet: state }),
  down: (node, [name]) => node.set({ dependencyDown: unless(name) }),
  obstacle: (node, [kind, pull], message) => node.set({ obstacles: unless(kind) ? [{ kind, pull, message }] : [] }),
  reboot: (node) => node.set({ boot: `${node.boot}+`, memory: NO_MEMORY }),
  "watcher-restarts": (node) => node.set({ memory: NO_MEMORY }),
  "record-lost": (node) => node.set({ memory: NO_MEMORY, journal: EMPTY_JOURNAL }),

  // For one turn.
  resumed: (node) => Object.assign(node.once, { interrupted: true }),
  rollback: (node, [to, force]) =>
    Object.assign(node.once, { rollback: { to: node.stored.get(Number(to)), force: force === "--force" } }),
  explain: (node) => Object.assign(node.once, { explain: true }),
};

/** The same text, with each turn's `->` lines as `decide` gives them now. */
export function play(transcript) {
  let node;
  const lines = transcript.split("\n").filter((line) => !/^\s*->/.test(line));
  return lines
    .flatMap((line) => {
      const [, head, clauses] = line.match(/^(given|[\d.]+s)(?:\s+(.*))?$/) ?? [];
      if (line.startsWith("== ")) node = new Node();
      if (!head && !/^(== |#|$)/.test(line)) throw new Error(`not a turn: ${line}`);
      if (!head) return line;
      if (head !== "given") node.advanceTo(Number.parseFloat(head) * 1000);
      for (const clause of clauses?.match(/(?:[^,"]|"[^"]*")+/g) ?? []) {
        const [words, text] = clause.split('"');
        const [name, ...rest] = words.trim().split(/\s+/);
        if (!FACTS[name]) throw new Error(`no such fact: ${clause}`);
        FACTS[name](node, rest, text);
      }
      return head === "given" ? line : [line, ...node.turn().map((result) => `      -> ${result}`)];
    })
    .join("\n");
}

class Node {
  settings = {
    timeoutMs: 300_000,
    earlyFallback: true,
    onFailure: "fallback",
    nudge: true,
    whenKubeletIgnores: "wait",
  };
  program = "web";
  isProbed = true;
  boot = "first";
  kubelet = "up";
  obstacles = [];
  installerBusy = false;
  memory = NO_MEMORY;
  journal = EMPTY_JOURNAL;
  stored = new Map();
  /** The pod that the kubelet made last. */
  made = { uid: "pod-1", containers: {} };
  #podsMade = 1;
  #running = "new";

  set(fields) {
    Object.assign(this, fields);
  }

  useMonitor() {
    this.isMonitor = true;
    this.settings.whenKubeletIgnores = "fail";
  }

  advanceTo(ms) {
    const isFirstTurn = !this.now;
    this.set({ now: { ms, wall: EPOCH + ms }, once: {} });
    if (isFirstTurn && !this.isEmpty) this.#beginHealthy();
  }

  save(arrival, [number, ...changes]) {
    const { pod, digest } = this.#store(Number(number), changes);
    this.#replaceLive({ kind: "revision", revision: Number(number), arrival, pod, digest, identity: digest });
    if (arrival === "installed") this.#install();
  }

  changeFile(path, obstacle) {
    const changed = [{ path, names: [path, "--config-file"], phrases: [], inUse: true, obstacle }];
    this.files = { ...NO_FILES, changed, writtenAt: this.now.wall };
  }

  restartAs(revision) {
    this.#store(revision, [`as=${this.live.revision}`]);
    Object.assign(this.live, { revision });
    this.start();
  }

  garble(revision) {
    this.#replaceLive({ kind: "invalid", revision, problem: "line 7: bad indentation", missing: false });
    if (this.isMonitor) this.#install();
  }

  run(kind) {
    if (kind === "new" && this.#running !== "new") this.made = { uid: `pod-${++this.#podsMade}`, containers: {} };
    this.#running = kind;
  }

  start(container = this.program) {
    this.run("new");
    this.made.containers[container] ??= [];
    const runs = this.made.containers[container];
    this.lastRun = { restart: runs.length, startedAt: this.now.wall };
    runs.push(this.lastRun);
  }

  turn() {
    const { journal, steps, memory, passed, refusal } = decide(this.#facts(), this.settings, this.memory);
    this.set({ journal, memory });
    if (!this.writesFail) for (const step of steps) this.#apply(step);
    // A file that was put back byte for byte is its own revision again once that revision's trial goes on.
    const { revision, arrival } = journal.current;
    if (this.live.to === revision) Object.assign(this.live, { kind: "revision", revision, arrival, to: undefined });
    const ended = passed.filter(({ state }) => state.phase !== "Trial");
    return [
      ...[...ended, journal.current].map((trial) => this.#describe(trial)),
      ...steps.map((step) => `step: ${describeStep(step)}`),
      ...(refusal ? [`refused: ${refusal}`] : []),
    ];
  }

  #facts() {
    const { live, journal, lastKnownGood, shadow, kubelet, dependencyDown, obstacles, installerBusy } = this;
    const before = triedManifests(journal).find(({ revision }) => revision !== live.revision);
    const isEdit = !this.isMonitor && live.kind !== "fallback" && before;
    const target = live.to ?? (lastKnownGood === live.revision ? undefined : lastKnownGood);
    return {
      ...{ live: { ...live }, journal, lastKnownGood, shadow, kubelet, dependencyDown, obstacles, installerBusy },
      installation: this.installation,
      files: this.files,
      fallbackTarget: this.stored.get(target),
      beforeEdit: isEdit ? this.stored.get(liveRevision(before)) : undefined,
      revisions: [...this.stored.values()],
      now: { ...this.now, boot: this.boot },
      pods: this.#running === "unlisted" ? undefined : [this.made],
      baseline: { writtenAt: live.changedAt },
      running: this.#whichPodRuns(),
      answer: live.kind === "invalid" ? undefined : this.answer,
      interrupted: false,
      ...this.once,
    };
  }

  #whichPodRuns() {
    const { uid, containers } = this.made;
    if (this.#running === "unlisted" || this.live.kind === "invalid")
      return { kind: "unknown", why: "no list shows it" };
    if (this.#running === "unknown") return { kind: "unknown", why: "nothing was watching", uid };
    if (this.#running === "previous") return { kind: "previous", uid };
    const started = Object.entries(containers).map(([name, runs]) => ({ name, starts: runs.length, runs }));
    return { kind: "new", uid, containers: started.map((container) => ({ ...container, completed: false })) };
  }

  #beginHealthy() {
    this.save("edited", [1]);
    this.live.changedAt = 0;
    this.#running = "new";
    this.start();
    this.lastRun.startedAt = 0;
    const current = { ...OLD, digest: this.live.digest, state: { phase: "Healthy" } };
    this.set({ lastKnownGood: 1, journal: { ...EMPTY_JOURNAL, current } });
    this.answer = answerOf(this.isProbed ? "healthy" : "none");
  }

  #install() {
    this.set({ installation: { stamp: String(this.now.ms), writtenAt: this.now.wall }, memory: NO_MEMORY });
  }

  #replaceLive(live) {
    if (live.kind !== "invalid" && this.#running === "new") this.#running = "previous";
    this.live = { ...live, changedAt: this.now.wall };
  }

  /** A change is a flag, `image=…`, `sidecar`, `no-host-network`, or `as=N` for the contents of revision N. */
  #store(number, changes) {
    const option = (name) => changes.find((change) => change.startsWith(`${name}=`))?.slice(name.length + 1);
    const container = {
      name: this.program,
      image: option("image") ?? `${this.program}:1`,
      command: [this.program, ...changes.filter((change) => change.startsWith("--"))],
      livenessProbe: this.isProbed ? { httpGet: { port: 8080 } } : undefined,
    };
    const pod = this.stored.get(Number(option("as") ?? number))?.pod ?? {
      metadata: { name: this.program, labels: { edit: number } },
      spec: {
        hostNetwork: !changes.includes("no-host-network"),
        containers: [container, ...(changes.includes("sidecar") ? [{ name: "sidecar", image: "sidecar:1" }] : [])],
      },
    };
    return this.stored.set(number, { number, pod, digest: digestOf(pod) }).get(number);
  }

  #apply(step) {
    if (step.kind === "mark-good") this.lastKnownGood = step.revision;
    if (step.kind === "nudge") Object.assign(this.live, { nudges: step.count, changedAt: this.now.wall });
    if (step.kind !== "swap" && step.kind !== "rescue") return;
    const { revision, to, rescue } = step;
    const { pod, digest } = this.stored.get(to);
    const pinned = this.isMonitor ? { ...pod, metadata: { ...pod.metadata, uid: "pinned" } } : pod;
    const marks = { revision, to, cause: step.cause, nudges: 0, rescueStage: rescue?.stage };
    const running = this.#running;
    this.#replaceLive({ kind: "fallback", ...marks, pod: pinned, digest, identity: `${digest} ${revision}` });
    if (step.exact) this.#running = running;
  }

  #describe(trial) {
    const { state } = trial;
    const { phase, revision, fallbackTo, reason, message, secondsLeft } = statusOf(trial, {}, this.#facts().now);
    return [
      `${revision} ${phase}`,
      state.kind && ` (${state.kind})`,
      fallbackTo !== undefined && ` to ${fallbackTo}`,
      secondsLeft !== undefined && `, ${secondsLeft}s left${state.deadline.kind === "paused" ? ", paused" : ""}`,
      reason && `, ${reason}`,
      this.once.explain && `: ${message}`,
    ]
      .filter(Boolean)
      .join("");
  }
}

function describeStep({ kind, revision, to, exact, count, rescue, uid, failedPod }) {
  const details = {
    swap: `${revision} for ${to}${exact ? ", byte for byte" : ""}`,
    "restore-files": `of ${to}`,
    "keep-logs": `of ${uid}`,
    "mark-good": revision,
    nudge: count,
    rescue: `${rescue?.stage} ${failedPod}`,
  };
  return `${kind} ${details[kind]}`;
}

function answerOf(word, body) {
  if (word === "healthy" || word === "identified") return { kind: "healthy", identified: word === "identified" };
  if (word === "none") return { kind: "unprobeable" };
  const status = Number(word) || undefined;
  const why = cause(status ? "Unhealthy" : "NetworkError", body ?? (status ? `status ${status}` : word));
  return { kind: "unhealthy", cause: why, contact: status ? "answered" : word, status };
}

function unless(word) {
  return word === "none" ? undefined : word;
}
