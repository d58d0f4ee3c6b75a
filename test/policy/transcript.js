/**
 * Plays a transcript through `decide`. Each line that starts with a time is one turn, and lists the facts that have
 * changed since the last. The lines under it, which start with `->`, are the phase and the steps that came of it.
 *
 * Unless a `given` line says otherwise, guard watches a pod called web, whose revision 1 is healthy, and a trial has
 * 300 s. The steps are carried out between turns. `FACTS` below is the whole vocabulary.
 */
import { parse } from "yaml";
import { dataSettingsOf } from "../../src/components/data.ts";
import { cause } from "../../src/manifest/cause.ts";
import { digestOf } from "../../src/manifest/parse.ts";
import { unlessEmpty } from "../../src/policy/approval.ts";
import { decide } from "../../src/policy/decide.ts";
import { NO_MEMORY } from "../../src/policy/facts.ts";
import { EMPTY_RECORD, LOST_RECORD, latestTrial } from "../../src/policy/record.ts";
import { statusOf } from "../../src/policy/status.ts";
import { amend, forgive } from "../../src/policy/transitions.ts";

const EPOCH = 1.8e12;
const OLD = { id: 1, revision: 1, arrival: "edited", began: 0, changed: 1, renewals: 0, wasReady: true };

const NO_FILES = { changed: [], writtenAt: -EPOCH, savedAt: {}, unchangedNames: [], certificateProblems: [] };

/** Each gets the node, the clause's words, and its quoted text. */
const FACTS = {
  // For `given` lines.
  monitor: (node) => node.useMonitor(),
  program: (node, [name]) => node.set({ program: name }),
  first: (node, changes) => node.set({ firstChanges: changes }),
  unprobed: (node) => node.set({ isProbed: false }),
  empty: (node) => node.set({ isEmpty: true }),
  setting: (node, [name, value]) => Object.assign(node.settings, { [name]: parse(value) }),

  // The manifest: a revision's number, and then how it differs from revision 1.
  edit: (node, words) => node.save("edited", words),
  retry: (node, words) => node.retry(words),
  find: (node, words) => node.save("found", words),
  add: (node, words) => node.add(words),
  install: (node, words) => node.save("installed", words),
  garble: (node, [revision]) => node.garble(Number(revision)),
  refusal: (node, _, text) => Object.assign(node.live, { refusal: text }),
  saved: (node, [ago]) => Object.assign(node.live, { changedAt: node.now.wall - Number.parseFloat(ago) * 1000 }),
  nudged: (node) => Object.assign(node.live, { nudges: 1 }),
  touch: (node) => Object.assign(node.live, { changedAt: node.now.wall }),
  shadow: (node, [name]) => node.set({ shadow: unless(name) }),
  installer: (node, [state]) => node.set({ installerBusy: state === "busy" }),
  lost: (node, [revision]) => node.stored.delete(Number(revision)),
  restores: (node, [result]) => node.set({ restoresFail: result === "fail" }),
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
  wrote: (node, [what]) => node.set({ hasWritten: { data: true, nothing: false }[what] }),
  answer: (node, [word], body) => node.set({ answer: answerOf(word, body) }),

  // A tracked file that differs from last-known-good's, with why it cannot be restored, and a start with it.
  file: (node, [path], obstacle) => node.changeFile(path, obstacle),
  restart: (node, [revision]) => node.restartAs(Number(revision)),
  expired: (node, _, problem) => node.set({ files: { ...NO_FILES, ...node.files, certificateProblems: [problem] } }),

  // A cluster check's result, as `check kubelet passed|undecided|failed|none [credentials]`.
  check: (node, words) => node.setCheck(...words),

  // What `apply` asks for before its edit, as `request confirm 60` or `request verify`, and what comes of that.
  request: (node, [kind, seconds]) =>
    node.set({ asked: { ...node.asked, [kind]: { withinMs: seconds && seconds * 1000 } } }),
  approved: (node, [kind]) => node.amendApproval({ [kind]: undefined }),
  unverified: (node, _, failure) => node.amendApproval({ verify: { failure } }),
  // What `restart` asks for, with the number of its revision, and the files that `apply --to` has written for it.
  "request-restart": (node, [revision, ...written]) => node.requestRestart(Number(revision), written),
  // When etcd's data directory got its data, in seconds, or `never`.
  made: (node, [at]) => node.set({ dataMadeAt: at === "never" ? at : EPOCH + Number.parseFloat(at) * 1000 }),

  // The node.
  kubelet: (node, [state]) => node.set({ kubelet: state }),
  down: (node, [name]) => node.set({ dependencyDown: unless(name) }),
  obstacle: (node, [kind, pull], message) => node.set({ obstacles: unless(kind) ? [{ kind, pull, message }] : [] }),
  reboot: (node) => node.restartWatcher({ boot: `${node.boot}+` }),
  "watcher-restarts": (node) => node.restartWatcher(),
  "record-lost": (node) => node.restartWatcher({ record: LOST_RECORD }),

  // For one turn.
  resumed: (node) => Object.assign(node.once, { interrupted: true }),
  rollback: (node, [to, flag]) => {
    const withFiles = flag === "--files" || undefined;
    Object.assign(node.once, { rollback: { to: Number(to), force: flag === "--force", withFiles } });
  },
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
  cluster = [];
  installerBusy = false;
  memory = NO_MEMORY;
  record = EMPTY_RECORD;
  stored = new Map();
  /** The pod that the kubelet made last. */
  made = { uid: "pod-1", containers: {} };
  #podsMade = 1;
  #running = "new";
  #runningBeforeSave;

  set(fields) {
    Object.assign(this, fields);
  }

  useMonitor() {
    this.isMonitor = true;
    this.settings.whenKubeletIgnores = "fail";
  }

  restartWatcher(changes) {
    this.set({ memory: NO_MEMORY, ...changes });
    this.once.sawEverySave = false;
  }

  retry(words) {
    this.save("edited", words);
    this.record = forgive(this.record, this.live.digest);
  }

  add(words) {
    this.save("found", words);
    this.record = { ...this.record, added: this.live.digest };
  }

  advanceTo(ms) {
    const isFirstTurn = !this.now;
    this.set({ now: { ms, wall: EPOCH + ms }, once: {} });
    if (isFirstTurn && !this.isEmpty) this.#beginHealthy();
  }

  save(arrival, [number, ...changes]) {
    const { pod, digest } = this.#store(Number(number), changes);
    this.#replaceLive({
      kind: "revision",
      revision: Number(number),
      arrival,
      pod,
      digest,
      identity: digest,
      nudges: 0,
    });
    if (arrival === "installed") this.#install();
    if (this.asked)
      this.set({ record: { ...this.record, requested: { digest, approval: this.asked } }, asked: undefined });
  }

  amendApproval(changes) {
    this.record = amend(this.record, { approval: unlessEmpty({ ...this.record.current.approval, ...changes }) });
  }

  changeFile(path, obstacle) {
    const names = [path, "--config-file"];
    this.#writeFile(path, { path, names, phrases: [], inUse: true, obstacle, contents: `saved at ${this.now.ms}` });
  }

  /** Without `file`, it has the good contents again. */
  #writeFile(path, file) {
    const { changed, savedAt } = this.files ?? NO_FILES;
    this.files = {
      ...NO_FILES,
      changed: [...changed.filter((other) => other.path !== path), ...(file ? [file] : [])],
      savedAt: { ...savedAt, [path]: this.now.ms },
      writtenAt: this.now.ms,
    };
  }

  restartAs(revision) {
    this.#renumber(revision);
    this.start();
  }

  requestRestart(revision, written) {
    for (const path of written) this.changeFile(path);
    const files = this.files?.changed.filter(({ path }) => written.includes(path)) ?? [];
    const writtenFiles = Object.fromEntries(files.map(({ path, contents }) => [path, contents]));
    this.#renumber(revision);
    this.run("previous");
    this.record = { ...this.record, requested: { digest: this.live.digest, restart: "owed", writtenFiles } };
  }

  #renumber(revision) {
    this.#store(revision, [`as=${this.live.revision}`]);
    Object.assign(this.live, { revision });
  }

  setCheck(check, outcome, credentials) {
    const failure = { reason: "LockedOut", message: `${check} is locked out`, flags: /^(authorization-|config-file)/ };
    const result = {
      ...{ check, credentials, shows: `${check} works`, outcome: outcome === "failed" ? failure : outcome },
      mayBeMeant: check === "administrator" || undefined,
    };
    this.cluster = [...this.cluster.filter((other) => other.check !== check), ...(unless(outcome) ? [result] : [])];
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
    const { record, steps, memory, passed, refusal } = decide(this.#facts(), this.settings, this.memory);
    this.#requireTimeOfPhase(record.current);
    if (!refusal) this.set({ record, memory });
    if (!this.writesFail) for (const step of steps) this.#apply(step);
    const ended = passed.filter((trial) => trial.state.phase !== "Trial" && trial !== latestTrial(record));
    return [
      ...[...ended, latestTrial(record)].map((trial) => this.#describe(trial)),
      ...steps.map((step) => `step: ${describeStep(step)}`),
      ...(refusal ? [`refused: ${refusal}`] : []),
    ];
  }

  /** The public `time` is when the phase began, however it was entered. */
  #requireTimeOfPhase({ id, state, changed }) {
    const before = this.record.current;
    const hasMoved = id === before?.id && state.phase !== before.state.phase;
    if (hasMoved && changed !== this.now.wall) throw new Error(`${state.phase} has the time of ${before.state.phase}`);
  }

  #facts() {
    const { live, linked, shadow, kubelet, dependencyDown, obstacles, installerBusy, hasWritten } = this;
    const record = { ...this.record, good: this.record.good ?? linked };
    const target = live.to ?? (record.good === live.revision ? undefined : record.good);
    return {
      ...{ live: { ...live }, record, linked, shadow, kubelet, dependencyDown, obstacles, installerBusy, hasWritten },
      owner: this.isMonitor ? "installer" : "guard",
      installation: this.installation,
      files: this.files,
      dataMadeAt: this.dataMadeAt,
      fallbackTarget: this.stored.get(target),
      revisions: [...this.stored.values()],
      now: { ...this.now, boot: this.boot },
      pods: this.#running === "unlisted" ? undefined : [this.made],
      baseline: { writtenAt: live.changedAt },
      running: this.#whichPodRuns(),
      answer: live.kind === "invalid" ? undefined : this.answer,
      cluster: this.answer?.kind === "unhealthy" ? undefined : this.cluster,
      interrupted: false,
      sawEverySave: true,
      passedOver: [],
      monotonic: (wall) => wall - EPOCH,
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
    this.save("edited", [1, ...(this.firstChanges ?? [])]);
    this.live.changedAt = 0;
    this.#running = "new";
    this.start();
    this.lastRun.startedAt = 0;
    const current = { ...OLD, digest: this.live.digest, state: { phase: "Healthy" } };
    const known = { good: 1, lastTrial: 1, lastRevision: 1, baseline: { writtenAt: 0 } };
    this.set({ linked: 1, record: { ...EMPTY_RECORD, current, ...known } });
    this.answer = answerOf(this.isProbed ? "healthy" : "none");
  }

  #install() {
    this.set({ installation: { stamp: String(this.now.ms), writtenAt: this.now.wall }, memory: NO_MEMORY });
  }

  #replaceLive(live) {
    this.#runningBeforeSave = this.#running;
    if (live.kind !== "invalid" && this.#running === "new") this.#running = "previous";
    this.live = { ...live, changedAt: this.now.wall };
  }

  /** A change is a flag, `image=…`, `sidecar`, `no-host-network`, `host-folder`, or `as=N` for the contents of revision N. */
  #store(number, changes) {
    const option = (name) => changes.find((change) => change.startsWith(`${name}=`))?.slice(name.length + 1);
    const container = {
      name: this.program,
      image: option("image") ?? `${this.program}:1`,
      command: [this.program, ...changes.filter((change) => change.startsWith("--"))],
      volumeMounts: changes.includes("host-folder") ? [{ name: "data", mountPath: "/data" }] : undefined,
      livenessProbe: this.isProbed ? { httpGet: { port: 8080 } } : undefined,
    };
    const pod = this.stored.get(Number(option("as") ?? number))?.pod ?? {
      metadata: { name: this.program, labels: { edit: number } },
      spec: {
        hostNetwork: !changes.includes("no-host-network"),
        volumes: [{ name: "data", hostPath: { path: "/var/lib/data" } }],
        containers: [container, ...(changes.includes("sidecar") ? [{ name: "sidecar", image: "sidecar:1" }] : [])],
      },
    };
    return this.stored.set(number, { number, pod, digest: digestOf(pod), settings: dataSettingsOf(pod) }).get(number);
  }

  #apply(step) {
    if (step.kind === "mark-good") this.linked = step.revision;
    if (step.kind === "nudge") Object.assign(this.live, { nudges: step.count, changedAt: this.now.wall });
    if (step.kind === "begin-restart") Object.assign(this.live, { nudges: 1, changedAt: this.now.wall });
    if (step.kind === "restore-files" && !this.restoresFail) {
      for (const path of Object.keys(step.rejectedFiles)) this.#writeFile(path);
    }
    const wanted = step.wanted ?? step;
    if (wanted.kind !== "swap" && wanted.kind !== "write") return;
    const { revision, to, nudges = 0 } = wanted;
    const { pod, digest } = this.stored.get(to ?? revision);
    const pinned = this.isMonitor && to ? { ...pod, metadata: { ...pod.metadata, uid: "pinned" } } : pod;
    const kind = to ? { kind: "fallback", to, cause: wanted.cause } : { kind: "revision", arrival: "edited" };
    const running = this.#runningBeforeSave;
    const marks = { revision, nudges, rescueStage: step.rescue?.stage };
    this.#replaceLive({ ...kind, ...marks, pod: pinned, digest, identity: `${digest} ${revision}` });
    // The pod of an unusable save's predecessor runs on.
    if (step.kind === "put-back") this.#running = running;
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

function describeStep({ kind, revision, to, nudges, wanted, count, rescue, uid, rejectedFiles = {} }) {
  const details = {
    swap: `${revision} for ${to}`,
    write: `${revision}${nudges ? ", with a nudge" : ""}`,
    "put-back": wanted?.to ?? wanted?.revision,
    "restore-files": `of ${to}: ${Object.keys(rejectedFiles).join(" ")}`,
    "keep-logs": `of ${uid}`,
    "mark-good": revision,
    nudge: count,
    "begin-restart": "of the pod",
    remove: "the manifest",
    rescue: `${rescue?.stage} ${rescue?.pod}`,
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
