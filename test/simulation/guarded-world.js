import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { simulatedFs } from "./disk.js";
import { OPERANDS } from "./kubelet.js";
import { AT_REST, POLICY, SILENT, TURN_MS, World } from "./world.js";

const FILE = `${POLICY.name}.json`;
const UNPARSABLE = "{ half a save";
const BLINDING = ["stay-down", "fail-writes", "kill-at-write"];
/** The product caches files by inode and time, so no two worlds share a time. */
let epoch = 2e12;

function manifestOf(operand) {
  if (operand === "unparsable") return UNPARSABLE;
  const spec = { terminationGracePeriodSeconds: 20, containers: [{ name: "main", image: operand }] };
  return JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: POLICY.name }, spec });
}

/** All of guard's work on one manifest, from an edit's intake to its verdict, on a real folder. */
export class GuardedWorld extends World {
  #root = fs.mkdtempSync(join(tmpdir(), "guarded-world-"));
  #folders = { manifests: join(this.#root, "manifests"), resources: join(this.#root, "resources") };
  #path = join(this.#folders.manifests, FILE);
  #told = new Set();

  constructor(product, { lingerMs, earlyFallback, annotate }) {
    epoch += 1e8;
    super(lingerMs, epoch);
    const policy = { ...POLICY, earlyFallback, nudge: annotate ? "unpinned" : "never", resident: true };
    Object.assign(this, { product, policy, annotate, fs: simulatedFs(this.clock, (path) => this.takesWrite(path)) });
    product.enter({ fs: this.fs, now: this.senses.now });
    fs.mkdirSync(this.#folders.manifests);
    this.#edit("good");
    for (let turn = 0; turn < 3; turn++) this.pass(TURN_MS);
    this.start();
  }

  adopt() {
    return this.calmUntil(() => this.heard?.phase === "Healthy");
  }

  close() {
    fs.rmSync(this.#root, { recursive: true });
  }

  async play(event) {
    this.wasBlind ||= BLINDING.includes(event.kind);
    if (event.kind === "edit") this.#edit(event.operand);
    else if (event.kind === "undo-edit") this.#edit(this.saved.replaced ?? "good");
    else if (event.kind === "touch") this.fs.touch(this.#path);
    else await super.play(event);
  }

  async settle() {
    const serves = () => this.kubelet.answer().ready && this.kubelet.pod.uid === this.wanted()?.uid;
    const works = () => serves() && OPERANDS[this.kubelet.pod.operand].works;
    let turnsInOrder = 0;
    await this.calmUntil(() => {
      turnsInOrder = works() && AT_REST.includes(this.heard.phase) ? turnsInOrder + 1 : 0;
      return turnsInOrder === 3;
    });
    const { phase, message } = this.heard;
    // A pod that started before guard first saw its file, which was then written again, is a stated limit.
    const undatable = this.wasBlind || this.saved.cutTrialShort;
    const unproven = phase === "Trial" && undatable && serves() && this.#startedBeforeLastWrite();
    if (turnsInOrder === 0 && !unproven) {
      this.require(phase === "Failed", `the run ends in a verdict, not ${phase}`);
      this.require(this.disturbed || /left in place/.test(message), "a fallback is seen through");
    }
    this.check();
  }

  wanted() {
    const text = fs.readFileSync(this.#path, "utf8");
    if (text === UNPARSABLE) return undefined;
    const { metadata, spec } = JSON.parse(text);
    const [{ name, image }] = spec.containers;
    const annotations = Object.entries(metadata.annotations ?? {}).toSorted();
    const has = (mark) => annotations.some(([key]) => key.endsWith(`/${mark}`));
    return {
      uid: metadata.uid ?? `${image} ${annotations}`,
      operand: image in OPERANDS ? image : "imageless",
      container: name,
      nudges: Number(has("nudge")),
      rescued: has("rescue"),
    };
  }

  disturb() {
    this.disturbed = true;
  }

  start() {
    const { GuardedTarget, Narrator, Sentry, layoutOf } = this.product;
    const record = { file: FILE, pod: `default/${POLICY.name}`, annotate: this.annotate };
    this.sentry = new Sentry({
      node: "node1",
      policy: this.policy,
      target: new GuardedTarget(layoutOf(this.#folders, POLICY.name), record, { warn() {} }),
      senses: this.senses,
      narrator: new Narrator(SILENT, ({ status }) => this.#hear(status)),
      log: SILENT,
      canProbe: () => true,
      lacksDependency: () => false,
    });
  }

  async act() {
    await this.sentry.turn();
    const { saved, disturbed } = this;
    if (saved.undone || fs.readFileSync(this.#path, "utf8") === saved.text) return;
    saved.undone = true;
    this.require(!OPERANDS[saved.operand]?.works || disturbed, "a healthy edit is never undone");
    this.require(this.#isKept(saved.text), "no edit is lost");
    // Half a save is undone to the edit before it, which may be on trial still.
    const restored = OPERANDS[this.wanted()?.operand];
    const interrupted = saved.operand === "unparsable" && restored;
    this.require(restored?.works || interrupted || disturbed, "it goes back to what worked");
  }

  #edit(operand) {
    // To save over a rescue is a stated limit.
    if (this.saved && this.wanted()?.rescued) return;
    const cutTrialShort = !AT_REST.includes(this.heard?.phase);
    this.saved = { operand, text: manifestOf(operand), replaced: this.saved?.operand, cutTrialShort };
    fs.writeFileSync(this.#path, this.saved.text);
    this.fs.touch(this.#path);
  }

  #startedBeforeLastWrite() {
    const log = this.kubelet.logs().find(({ uid }) => uid === this.kubelet.pod.uid);
    return log.containers.main?.at(-1).startedAt < this.fs.statSync(this.#path).ctimeMs;
  }

  #isKept(text) {
    const { resources } = this.#folders;
    const files = fs.readdirSync(resources, { recursive: true }).filter((file) => file.endsWith(".yaml"));
    return files.some((file) => fs.readFileSync(join(resources, file), "utf8") === text);
  }

  #hear(status) {
    if (!this.isKilled) this.heard = status;
    // A verdict is checked when it is reached, heard or not, and not when a restart tells it from the record.
    const verdict = `${status.revision} ${status.time}`;
    if (status.phase !== "Healthy" || this.#told.has(verdict)) return;
    this.#told.add(verdict);
    const { wanted, answeredBy } = this.probed;
    this.require(OPERANDS[wanted?.operand]?.works, "a broken revision is never called good");
    this.require(answeredBy?.operand === wanted?.operand, "Healthy rests on the live pod's own answer");
  }
}
