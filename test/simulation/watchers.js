/** Guard and the per-revision monitor, wired as their commands wire them. A node drives both in the same way. */

export const FOLDERS = { manifests: "/etc/manifests", resources: "/etc/resources" };
export const TIMEOUT_MS = 60_000;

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

  get recordPaths() {
    return [this.layout.state, this.layout.spareState];
  }

  async rollBack() {
    const { openTarget, rollBack, withLock } = this.product;
    await withLock(this.layout.lock, () =>
      rollBack(openTarget(FOLDERS, this.layout.name, this.targetOptions), () => this.node.observer, { force: false }),
    );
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
    target.saveRecord();
  }

  /** Gives the time until its next turn. */
  turn() {
    const { kubelet, outside } = this.node;
    return this.pod.turn(kubelet.isApiServer && !outside.isEtcdUp ? "etcd" : undefined);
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

  retry() {
    const values = { "manifests-dir": FOLDERS.manifests, "resource-dir": FOLDERS.resources };
    const get = ({ name }) => values[name];
    return this.product.retry.run({ get, need: get, typed: () => [] });
  }
}

export class Monitor extends Watcher {
  livePath = this.layout.installedManifest;
  /** The revision of the process that runs. */
  revision;
  #asleep;
  #wake;

  /** The revision that the monitor's own manifest asks for, if there is one. */
  get wanted() {
    return this.product.monitoredRevision(this.layout);
  }

  start() {
    const { InstalledTarget, Loop, ifUnchanged, untilDone } = this.product;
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
    this.#wake = async () => {
      await untilDone({
        ...parts,
        loop: new Loop({ ...parts, target, watchesAfterVerdict: false }),
        now: parts.observer.now,
        sleep,
        acknowledge: async () => {},
        hasUndeliveredReports: () => false,
        removeOwnPod: async (seen) => (await ifUnchanged(target, seen, () => target.removeMonitorPod())) === "written",
      });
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
    return plan.revision;
  }
}
