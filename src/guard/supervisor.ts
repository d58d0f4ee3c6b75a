import { existsSync } from "node:fs";
import { dependsOn } from "../components/dependencies.ts";
import { ensureFolder } from "../fs/atomic.ts";
import { withLock } from "../fs/lock.ts";
import { Presence } from "../fs/presence.ts";
import { watchForStaleMount } from "../fs/stale-mounts.ts";
import type { Watcher } from "../fs/watcher.ts";
import type { Log } from "../monitor/interfaces.ts";
import { StatusLog } from "../monitor/status-log.ts";
import { removeLeftoverCopies } from "../rehearsal/copy-files.ts";
import { type Folders, guardLayout, type Layout, layoutOf } from "../store/layout.ts";
import { messageOf } from "../text.ts";
import { archiveRevisions, clusterOf, isOfEarlierCluster } from "./cluster.ts";
import { discover, type GuardedFile } from "./discovery.ts";
import { forgetUnlessBack, isAskedToForget } from "./forget.ts";
import type { GuardedPod } from "./guarded-pod.ts";
import { problemWithPause, whyNodeIsPaused } from "./pause.ts";
import { type GuardRecord, guardedTargets, readGuardRecord, removeGuardRecord } from "./records.ts";

const SCAN_MS = 1000;
const QUIET_SCAN_MS = 2500;
const REMOVAL_MS = 3000;

export interface SupervisorParts {
  folders: Folders;
  /** Target or file names. Empty means all. */
  only: string[];
  settings: Pick<GuardRecord, "annotate" | "files" | "reportsOnly">;
  watcher: Watcher;
  log: Log;
  /** Guard's own, which it holds already. */
  presence: Presence;
  guardedPodFor(layout: Layout, record: GuardRecord): GuardedPod;
  onForgotten(name: string): void;
}

/** Guards each manifest in the folder. They turn apart, so that a pod that hangs delays no other. */
export class Supervisor {
  readonly #pods = new Map<string, GuardedPod>();
  readonly #statusLog: StatusLog;
  #files: Map<string, GuardedFile>;
  #warnings = new Map<string, string>();
  /** For each folder that exists, how many saves there had been when it was last seen. */
  readonly #seenAtChange = new Map<string, number>();
  #removal?: Promise<void>;

  constructor(private readonly parts: SupervisorParts) {
    this.#statusLog = new StatusLog(parts.log);
    this.#files = new Map(guardedTargets(parts.folders).map(({ layout, record }) => [layout.name, record]));
  }

  /** Throws only where a new start is the cure, which systemd and the kubelet both see to. */
  async run(): Promise<never> {
    const { folders, presence, watcher, log } = this.parts;
    const staleMount = watchForStaleMount(folders.manifests);
    const { own } = guardLayout(folders);
    for (let changes = -1; ; ) {
      await this.#waitOutRemoval([folders.manifests, own]);
      const seen = watcher.changes;
      const replaced = staleMount();
      if (replaced)
        throw new Error(`${replaced} was replaced on the node, and guard must start again to use the new one`);
      try {
        this.#scan();
        for (const file of await removeLeftoverCopies(folders.manifests))
          log.info({ file }, `removed ${file}, which a process that was killed left behind`);
        ensureFolder(own);
        await presence.show();
        this.#statusLog.note("error", "scan", undefined);
      } catch (error) {
        this.#statusLog.note("error", "scan", `${messageOf(error)}; trying again`);
      }
      // A file that has only just been saved is passed over, and needs another look.
      await watcher.sleep(watcher.changes === changes ? QUIET_SCAN_MS : SCAN_MS);
      changes = seen;
    }
  }

  /** `rm -r /etc/kubernetes` fails if guard makes its folders again meanwhile. A save shows that it is over. */
  async #waitOutRemoval(needed: string[]): Promise<void> {
    const { watcher } = this.parts;
    let hasGone = false;
    for (const folder of needed) {
      if (existsSync(folder)) this.#seenAtChange.set(folder, watcher.changes);
      else {
        hasGone ||= this.#seenAtChange.get(folder) === watcher.changes;
        this.#seenAtChange.delete(folder);
      }
    }
    if (hasGone) this.#removal = watcher.sleep(REMOVAL_MS);
    await this.#removal;
  }

  #scan(): void {
    const { folders, only, log } = this.parts;
    const paused = whyNodeIsPaused(folders);
    this.#statusLog.note("info", "paused", paused ? `standing aside: ${paused}` : `guarding ${folders.manifests}`);
    this.#statusLog.note("warn", "pause", problemWithPause(folders, [...this.#files.keys()]));
    const { files, warnings } = discover(folders, this.#files);
    for (const [file, warning] of warnings) if (this.#warnings.get(file) !== warning) log.warn({ file }, warning);
    this.#warnings = warnings;

    for (const name of this.#files.keys()) {
      if (files.has(name)) continue;
      this.#pods.delete(name);
      removeGuardRecord(layoutOf(folders, name));
    }
    this.#files = files;
    const matches = (wanted: string, [name, { file }]: [string, GuardedFile]): boolean => [name, file].includes(wanted);
    const unmatched = only.filter((wanted) => ![...files].some((entry) => matches(wanted, entry)));
    this.#statusLog.note("warn", "only", unmatched.length > 0 ? `--only: no manifest yet for ${unmatched}` : undefined);
    for (const entry of files) {
      const [name, { file, pod }] = entry;
      const isWanted = only.length === 0 || only.some((wanted) => matches(wanted, entry));
      if (!isWanted || this.#pods.get(name)?.target.guarded.file === file) continue;
      const layout = layoutOf(folders, name);
      this.#start(layout, { ...readGuardRecord(layout), file, pod, ...this.parts.settings });
    }
  }

  #start(layout: Layout, record: GuardRecord): void {
    const guarded = this.parts.guardedPodFor(layout, record);
    this.#pods.set(layout.name, guarded);
    guarded.target.saveGuardRecord();
    void this.#keepTurning(layout, guarded);
  }

  async #keepTurning(layout: Layout, guarded: GuardedPod): Promise<void> {
    const { watcher } = this.parts;
    // `status` and `wait` see by this lock that the target is guarded, which `--only` may have ended.
    const presences = [layout.own, layout.spare].map((folder) => new Presence(folder));
    const needed = [layout.folders.manifests, guardLayout(layout.folders).own, layout.own];
    while (this.#pods.get(layout.name) === guarded) {
      for (const presence of presences) await presence.show().catch(() => false);
      if (isAskedToForget(layout) && (await this.#forget(guarded))) break;
      const { changes } = watcher;
      const nextTurnInMs = (await this.#isSameCluster(guarded))
        ? await guarded.turn(this.#downDependency(guarded))
        : SCAN_MS;
      await watcher.sleep(watcher.changes === changes ? nextTurnInMs : 0);
      await this.#waitOutRemoval(needed);
    }
    for (const presence of presences) presence.end();
  }

  async #forget({ target }: GuardedPod): Promise<boolean> {
    const { name, lock } = target.layout;
    try {
      if (!(await withLock(lock, () => forgetUnlessBack(target)))) return false;
      this.#pods.delete(name);
      this.#files.delete(name);
      this.parts.onForgotten(name);
      this.parts.log.info({ target: name }, `forgot ${name}, whose manifest has gone`);
      return true;
    } catch (error) {
      this.#statusLog.note("error", "forget", `cannot forget ${name}: ${messageOf(error)}; trying again`);
      return false;
    }
  }

  /** Under a new cluster the target starts anew, with no revisions. Until that has worked, it is not judged. */
  async #isSameCluster({ target }: GuardedPod): Promise<boolean> {
    const { layout, guarded: record } = target;
    try {
      const cluster = clusterOf(layout.folders, record);
      if (cluster === record.cluster) return true;
      if (!isOfEarlierCluster(layout.folders, record, cluster)) {
        target.saveGuardRecord({ cluster });
        return true;
      }
      const archive = await withLock(layout.lock, () => archiveRevisions(layout));
      this.parts.log.warn(
        { archive },
        `${record.file} belongs to another cluster now; its earlier revisions are in ${archive}`,
      );
      target.saveGuardRecord({ cluster });
      this.#pods.delete(layout.name);
    } catch (error) {
      this.#statusLog.note(
        "error",
        "cluster",
        `cannot tell the cluster of ${record.file}: ${messageOf(error)}; trying again`,
      );
    }
    return false;
  }

  #downDependency({ pod }: GuardedPod): string | undefined {
    const isDown = (other: GuardedPod): boolean => !other.isUp && !!pod && !!other.pod && dependsOn(pod, other.pod);
    return [...this.#pods].find(([, other]) => isDown(other))?.[0];
  }
}
