/** Guard and the per-revision monitor, wired as their commands wire them. A node drives both in the same way. */

export const FOLDERS = { manifests: "/etc/manifests", resources: "/etc/resources" };
export const TIMEOUT_MS = 60_000;
const CORRUPT = '{"format": ';

class Watcher {
  isRunning = false;

  constructor(product, node) {
    Object.assign(this, { product, node, layout: product.layoutOf(FOLDERS, node.program.name) });
  }

  parts(settings) {
    const { observer, log, program, setup, promises } = this.node;
    const statusLog = new this.product.StatusLog(log, ({ status }) => promises.hear(status));
    return {
      name: program.name,
      node: "node1",
      observer,
      statusLog,
      log,
      settings: { timeoutMs: TIMEOUT_MS, earlyFallback: setup.earlyFallback, onFailure: "fallback", ...settings },
    };
  }

  get targetOptions() {
    return {
      warn: (_, problem) => this.node.log.warn({}, problem),
      logExcerpts: () => {
        if (this.node.troubles.has("keeping-logs-fails")) throw new Error("EIO");
        return new Map([["0.log", "the failed pod's log"]]);
      },
    };
  }

  corruptRecord() {
    const { disk } = this.node;
    for (const path of [this.layout.state, this.layout.spareState]) if (disk.find(path)) disk.save(path, CORRUPT);
  }

  get hasCorruptRecord() {
    return this.node.disk.find(this.layout.state)?.bytes.length === CORRUPT.length;
  }

  rollBack() {
    const { openTarget, rollBack, withLock } = this.product;
    return withLock(this.layout.lock, () => {
      const target = openTarget(FOLDERS, this.layout.name, this.targetOptions);
      return target.withLockHeld(() => rollBack(target, () => this.node.observer, { force: false }));
    });
  }
}

export class Guard extends Watcher {
  livePath = `${FOLDERS.manifests}/${this.layout.name}.json`;

  start() {
    const { GuardedPod, GuardedTarget, readGuardRecord } = this.product;
    const { name } = this.layout;
    const { annotate } = this.node.setup;
    const record = { ...readGuardRecord(this.layout), file: `${name}.json`, pod: `default/${name}`, annotate };
    const target = new GuardedTarget(this.layout, record, this.targetOptions);
    const parts = this.parts({ nudge: annotate, whenKubeletIgnores: "wait" });
    // A rehearsal only reports, so none ever ends here.
    this.pod = new GuardedPod({ ...parts, target, rehearse: () => new Promise(() => {}), announceFiles() {} });
    this.isRunning = true;
    target.saveGuardRecord();
  }

  /** Gives the time until its next turn. */
  turn() {
    const { kubelet, outside } = this.node;
    return this.pod.turn(kubelet.isApiServer && !outside.isEtcdUp ? "etcd" : undefined);
  }

  get isBehind() {
    return this.isRunning && this.product.isUnjudged(this.pod.target.read());
  }

  deliver(text) {
    this.node.disk.save(this.livePath, text);
  }

  pause() {
    this.product.beginPause(FOLDERS, undefined);
  }

  resume() {
    this.node.disk.rmSync(this.product.guardLayout(FOLDERS).pause);
  }

  async retry() {
    const { lastRejection, openTarget, retryEdit, withLock } = this.product;
    const last = lastRejection([openTarget(FOLDERS, this.layout.name, this.targetOptions)]);
    if (!last || !this.isRunning || this.node.troubles.has("paused")) throw new Error("there is nothing to retry now");
    await withLock(this.layout.lock, () => retryEdit(last.target, last.trial, false));
  }
}

export class Monitor extends Watcher {
  livePath = this.layout.installedManifest;
  /** The revision of the process that runs. */
  revision;
  /** The revision whose fallback `rollback` is seeing through itself. */
  #rolledBack;
  #asleep;
  #wake;

  /** The revision that the monitor's own manifest asks for, if there is one. */
  get wanted() {
    return this.product.monitoredRevision(this.layout) ?? this.#rolledBack;
  }

  /** Whether it has any business with this revision's manifest. */
  judges(revision) {
    return this.revision === revision || this.#rolledBack !== undefined;
  }

  async rollBack() {
    const { from, mayBeStuck } = await super.rollBack();
    this.#rolledBack = mayBeStuck && this.product.monitoredRevision(this.layout) === undefined ? from : undefined;
  }

  start() {
    const { InstalledTarget, Loop, ifUnchanged, seeThrough, untilDone } = this.product;
    this.revision = this.wanted;
    this.isRunning = this.revision !== undefined;
    if (!this.isRunning) return;
    const target = new InstalledTarget(this.layout, this.revision, this.targetOptions);
    const parts = this.parts({ nudge: true, whenKubeletIgnores: "fail" });
    const sleep = async (ms) => {
      await target.catchUp();
      await new Promise((resolve) => {
        this.#wake = resolve;
        this.#asleep(ms);
      });
    };
    const loop = new Loop({ ...parts, target, watchesAfterVerdict: false });
    const monitor = () =>
      untilDone({
        ...parts,
        loop,
        now: parts.observer.now,
        sleep,
        acknowledge: async () => {},
        hasUndeliveredReports: () => false,
        removeOwnPod: async (seen) => (await ifUnchanged(target, seen, () => target.removeMonitorPod())) === "written",
      });
    this.#wake = async () => {
      await (this.#rolledBack === undefined ? monitor() : seeThrough(loop, sleep));
      this.#rolledBack = undefined;
      this.isRunning = false;
      this.#asleep(0);
    };
  }

  async turn() {
    const ms = await new Promise((resolve) => {
      this.#asleep = resolve;
      this.#wake();
    });
    // The kubelet replaces the monitor's pod a moment after an installer has replaced its manifest.
    this.isRunning &&= this.wanted === this.revision;
    return ms;
  }

  /** Runs `install`. With a revision, it is an operator's second attempt at that. */
  async deliver(text, revision) {
    const { planInstall, refuseConflicts, writeInstall } = this.product;
    const source = { path: "pod.json", bytes: Buffer.from(text), node: "node1" };
    const request = { layout: this.layout, source, revision, force: false };
    const plan = planInstall(request);
    refuseConflicts(request, plan);
    const metadata = { name: "monitor", labels: { revision: String(plan.revision) } };
    const pod = { apiVersion: "v1", kind: "Pod", metadata, spec: { containers: [{ name: "monitor" }] } };
    const monitorPod = Buffer.from(JSON.stringify(pod));
    await writeInstall(plan, { monitorPod, copy: this.node.setup.annotate, print() {} });
    this.#rolledBack = undefined;
    return plan.revision;
  }
}
