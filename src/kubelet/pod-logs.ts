import { readdirSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import type { KnownComponent } from "../components/component.ts";
import { knownComponentOf } from "../components/component-of.ts";
import { cachedByStamp, namesIn, ownStats, unlessAbsent } from "../fs/files.ts";
import { namespaceOf, type Pod } from "../manifest/pod.ts";
import type { PodInstance, Run } from "../policy/evidence.ts";
import type { LogExcerpts } from "../store/kept-logs.ts";
import { messageOf } from "../text.ts";
import { firstLineTime, readEnds } from "./log-lines.ts";
import { RunLog } from "./run-log.ts";

const RUNS_REMEMBERED = 20;

interface KnownRun {
  /** Of its file. */
  identity: string;
  run: Run;
  /** Dropped with the file. */
  log?: RunLog;
}

export interface RunFile {
  path: string;
  restart: number;
  /** Differs for the file that the kubelet begins when it rotates the log. */
  identity: string;
}

/** `name` is `<namespace>_<name>`. */
export function podsWithLogs(root: string): { name: string; uid: string }[] {
  return readdirSync(root).flatMap((folder) => {
    const [, name, uid] = folder.match(/^([^_]+_[^_]+)_(.+)$/) ?? [];
    return name && uid ? { name, uid } : [];
  });
}

/** The UIDs under each `<namespace>_<name>`. Every pod's reader shares this, until the folder changes. */
const podsIn = cachedByStamp((root) => {
  const pods = new Map<string, string[]>();
  for (const { name, uid } of podsWithLogs(root)) pods.set(name, [...(pods.get(name) ?? []), uid]);
  return pods;
});

/** Reads one pod's folders in `/var/log/pods/<namespace>_<name>-<node>_<uid>/<container>/<restart>.log`. */
export class PodLogs {
  /** By container folder. The kubelet deletes all but the last log or two, so earlier runs are remembered. */
  #known = new Map<string, KnownRun[]>();

  constructor(
    private readonly root: string,
    private readonly node: string,
    private readonly warn: (problem: string | undefined) => void,
  ) {}

  /** Undefined where the logs cannot tell what runs. */
  read(pod: Pod): PodInstance[] | undefined {
    const known = new Map<string, KnownRun[]>();
    try {
      const instances = this.#uidsOf(pod).flatMap((uid) => this.#readPod(pod, uid, known));
      this.#known = known;
      const [dangling] = [...known].find(([, runs]) => runs.at(-1)?.log?.wasRead === false) ?? [];
      this.warn(
        dangling &&
          `the log in ${dangling} links to a file that is out of reach, so starts are counted and no error is quoted: with cri-dockerd, mount Docker's containers folder (/var/lib/docker/containers) at the same path`,
      );
      return instances;
    } catch (error) {
      this.warn(`cannot read pod logs (${messageOf(error)}); judging by probes and the timeout alone`);
      return undefined;
    }
  }

  /** The log of each start of a container that the kubelet still has, oldest first, whichever pod it was in. */
  runFiles(pod: Pod, container: string): RunFile[] {
    const folders = this.#uidsOf(pod).map((uid) => join(this.root, `${this.#nameOf(pod)}_${uid}`));
    const files = folders.flatMap((folder) =>
      namesIn(folder).includes(container) ? logFiles(join(folder, container)) : [],
    );
    return files
      .flatMap((file) => unlessAbsent(() => ({ ...file, startedAt: startOf(file) })) ?? [])
      .toSorted((a, b) => a.startedAt - b.startedAt)
      .map(({ path, restart, own, stats = own }) => ({
        path,
        restart,
        identity: `${path} ${stats.ino} ${stats.birthtimeMs}`,
      }));
  }

  excerpts(pod: Pod, uid: string): LogExcerpts {
    const excerpts: LogExcerpts = new Map();
    // Found by listing, since a name or UID from a manifest must not become a path.
    for (const name of namesIn(this.root).filter((candidate) => candidate === `${this.#nameOf(pod)}_${uid}`)) {
      for (const container of namesIn(join(this.root, name))) {
        for (const { restart, path, stats } of logFiles(join(this.root, name, container)).slice(-3)) {
          const text = stats && unlessAbsent(() => readEnds(path, 0, stats.size).text);
          excerpts.set(`${container}.${restart}.log`, text ?? "");
        }
      }
    }
    return excerpts;
  }

  #nameOf(pod: Pod): string {
    return `${namespaceOf(pod)}_${pod.metadata.name}-${this.node}`;
  }

  /** With the wrong folder or node name no start would ever be found, and a healthy revision would be rolled back. */
  #uidsOf(pod: Pod): string[] {
    const pods = podsIn(this.root, statSync(this.root));
    const uids = pods.get(this.#nameOf(pod));
    if (uids) return uids;
    if (pods.size === 0) throw new Error(`${this.root} holds no pod's logs: check --pod-logs-dir`);
    if ([...pods.keys()].some((name) => name.endsWith(`-${this.node}`))) return [];
    throw new Error(`${this.root} holds no static pod of a node called ${this.node}: check --node-name`);
  }

  #readPod(pod: Pod, uid: string, known: Map<string, KnownRun[]>): PodInstance[] {
    const folder = join(this.root, `${this.#nameOf(pod)}_${uid}`);
    const stats = statSync(folder, { throwIfNoEntry: false });
    if (!stats) return [];
    const createdAt = bornAt(stats);
    const component = knownComponentOf(pod);
    const containers = namesIn(folder).map((container) => {
      const path = join(folder, container);
      const facts = { createdAt, component: component?.container.name === container ? component : undefined };
      const runs = readRuns(path, this.#known.get(path) ?? [], facts);
      known.set(path, runs);
      return [container, runs.map(({ run }) => run)] as const;
    });
    return [{ uid, createdAt, containers: Object.fromEntries(containers) }];
  }
}

interface LogFile {
  restart: number;
  path: string;
  /** With cri-dockerd, those of a link into Docker's own folder. */
  own: Stats;
  /** Absent where that link dangles. */
  stats: Stats | undefined;
  /** The kubelet has moved the run's earlier lines to `<restart>.log.<time>`, so this file is younger than the run. */
  rotated: boolean;
}

interface ContainerFacts {
  createdAt: number;
  component: KnownComponent | undefined;
}

function logFiles(folder: string): LogFile[] {
  const names = namesIn(folder);
  return names
    .filter((name) => /^\d+\.log$/.test(name))
    .toSorted((a, b) => Number.parseInt(a, 10) - Number.parseInt(b, 10))
    .slice(-RUNS_REMEMBERED)
    .flatMap((name) => {
      const path = join(folder, name);
      const own = ownStats(path);
      const stats = own?.isSymbolicLink() ? unlessAbsent(() => statSync(path)) : own;
      if (!own || stats?.isFile() === false) return [];
      const rotated = names.some((other) => other.startsWith(`${name}.`));
      return [{ restart: Number.parseInt(name, 10), path, own, stats, rotated }];
    });
}

function readRuns(folder: string, known: KnownRun[], facts: ContainerFacts): KnownRun[] {
  const files = logFiles(folder);
  const present = files.flatMap(
    (file, index) => unlessAbsent(() => readRun(file, known, index < files.length - 1, facts)) ?? [],
  );
  const deleted = known
    .filter(({ run }) => run.restart < (present[0]?.run.restart ?? Number.POSITIVE_INFINITY))
    .map(({ identity, run }) => ({ identity, run }));
  return [...deleted, ...present].slice(-RUNS_REMEMBERED);
}

function readRun(file: LogFile, known: KnownRun[], ended: boolean, { createdAt, component }: ContainerFacts): KnownRun {
  const { restart, path, own, stats, rotated } = file;
  // A pod that comes back counts from zero again, and its new log may well get the inode of its old one.
  const identity = `${restart} ${own.ino} ${own.birthtimeMs}`;
  const earlier = known.find((each) => each.identity === identity || (rotated && each.run.restart === restart));
  const log = earlier?.log ?? new RunLog(restart, rotated ? createdAt : startOf(file), component?.startUp?.());
  if (rotated) log.noteGap();
  if (stats) log.catchUp(path, stats);
  return { identity, log, run: stats || !earlier ? log.toRun(ended) : earlier.run };
}

/** A quiet program may say its first word only as it is stopped, and some file systems keep no time of birth. */
function startOf({ path, own, stats }: LogFile): number {
  return Math.min((stats && firstLineTime(path)) ?? bornAt(own), own.birthtimeMs || Number.POSITIVE_INFINITY);
}

function bornAt({ birthtimeMs, mtimeMs }: Stats): number {
  return Math.min(birthtimeMs || mtimeMs, mtimeMs);
}
