import { readdirSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import { namesIn, unlessAbsent } from "../fs/files.ts";
import type { LogExcerpts } from "../fs/kept-logs.ts";
import { ETCD, namespaceOf, type Pod } from "../manifest/pod.ts";
import type { PodInstance, Run } from "../policy/evidence.ts";
import { messageOf } from "../text.ts";
import { etcdVersionIn, lastErrorOf, lastLineOf } from "./last-error.ts";
import { END_BYTES, firstLineTime, programLines, readEnds } from "./log-ends.ts";

const RUNS_REMEMBERED = 3;

interface KnownRun extends Run {
  identity: string;
  size: number;
  /** The size at which the ending was looked for. */
  readAt?: number;
}

/** Reads one pod's folders in `/var/log/pods/<namespace>_<name>-<node>_<uid>/<container>/<restart>.log`. */
export class PodLogs {
  /** By container folder. The kubelet deletes all but the last log or two, so their endings are remembered. */
  #known = new Map<string, KnownRun[]>();

  constructor(
    private readonly root: string,
    private readonly node: string,
    private readonly warn: (problem: string | undefined) => void,
  ) {}

  read(pod: Pod): PodInstance[] | undefined {
    const prefix = this.#prefix(pod);
    const known = new Map<string, KnownRun[]>();
    try {
      const names = readdirSync(this.root);
      // With the wrong name no start would ever be found, and a healthy revision would be rolled back.
      const underOtherName = names.some((name) => name.startsWith(`${namespaceOf(pod)}_${pod.metadata.name}-`));
      if (underOtherName && !names.some((name) => name.includes(`-${this.node}_`))) {
        throw new Error(`the kubelet does not call this node ${this.node}: check --node-name`);
      }
      const folders = names.filter((name) => name.startsWith(prefix));
      const logs = folders.flatMap((name) =>
        this.#readPod(join(this.root, name), name.slice(prefix.length), pod, known),
      );
      this.#known = known;
      this.warn(undefined);
      return logs;
    } catch (error) {
      this.warn(`cannot read pod logs (${messageOf(error)}); judging by probes and the timeout alone`);
      return undefined;
    }
  }

  excerpts(pod: Pod, uid: string): LogExcerpts {
    const excerpts: LogExcerpts = new Map();
    // Found by listing, since a name or UID from a manifest must not become a path.
    for (const name of namesIn(this.root).filter((candidate) => candidate === this.#prefix(pod) + uid)) {
      for (const container of namesIn(join(this.root, name))) {
        for (const { restart, path, stats } of logFiles(join(this.root, name, container))) {
          excerpts.set(`${container}.${restart}.log`, unlessAbsent(() => readEnds(path, stats.size)) ?? "");
        }
      }
    }
    return excerpts;
  }

  #prefix(pod: Pod): string {
    return `${namespaceOf(pod)}_${pod.metadata.name}-${this.node}_`;
  }

  #readPod(folder: string, uid: string, pod: Pod, known: Map<string, KnownRun[]>): PodInstance[] {
    const stats = statSync(folder, { throwIfNoEntry: false });
    if (!stats) return [];
    const createdAt = bornAt(stats);
    const containers = namesIn(folder).map((container) => {
      const path = join(folder, container);
      const runs = readRuns(path, this.#known.get(path) ?? [], { createdAt, wantsVersion: pod.metadata.name === ETCD });
      known.set(path, runs);
      return [container, runs] as const;
    });
    return [{ uid, createdAt, containers: Object.fromEntries(containers) }];
  }
}

interface LogFile {
  restart: number;
  path: string;
  stats: Stats;
  identity: string;
  /** The kubelet has moved the run's earlier lines to `<restart>.log.<time>`, so this file is younger than the run. */
  rotated: boolean;
}

interface PodFacts {
  createdAt: number;
  wantsVersion: boolean;
}

function logFiles(folder: string): LogFile[] {
  const names = namesIn(folder);
  return names
    .filter((name) => /^\d+\.log$/.test(name))
    .map((name) => ({
      restart: Number.parseInt(name, 10),
      path: join(folder, name),
      rotated: names.some((other) => other.startsWith(`${name}.`)),
    }))
    .toSorted((a, b) => a.restart - b.restart)
    .slice(-RUNS_REMEMBERED)
    .flatMap((file) => {
      const stats = unlessAbsent(() => statSync(file.path));
      return stats?.isFile() ? [{ ...file, stats, identity: identityOf(file.restart, stats) }] : [];
    });
}

function readRuns(folder: string, known: KnownRun[], pod: PodFacts): KnownRun[] {
  const files = logFiles(folder);
  const present = files.flatMap((file, index) => {
    const earlier = known.find(({ identity }) => identity === file.identity);
    return unlessAbsent(() => readRun(file, earlier, index < files.length - 1, pod)) ?? [];
  });
  const deleted = known.filter(({ restart }) => restart < (present[0]?.restart ?? Number.POSITIVE_INFINITY));
  return [...deleted, ...present].slice(-RUNS_REMEMBERED);
}

function readRun(
  file: LogFile,
  earlier: KnownRun | undefined,
  ended: boolean,
  { createdAt, wantsVersion }: PodFacts,
): KnownRun {
  const { restart, path, stats, identity } = file;
  const { size } = stats;
  if (earlier?.readAt === size) return earlier;
  const startedAt = earlier?.startedAt ?? (file.rotated ? createdAt : startOf(file));
  const run = { restart, startedAt, identity, size, version: earlier?.version };
  // A log that still grows belongs to a program that still runs, and reading it each second would be the main cost.
  const growing = earlier !== undefined && earlier.size !== size && !ended;
  const versionMayFollow = wantsVersion && !run.version && (earlier?.size ?? 0) < END_BYTES;
  if (growing && !versionMayFollow) return run;
  const lines = programLines(readEnds(path, size));
  return {
    ...run,
    readAt: size,
    lastError: lastErrorOf(lines),
    lastLine: lastLineOf(lines),
    version: wantsVersion ? etcdVersionIn(lines) : undefined,
  };
}

/** A pod that comes back counts from zero again, and its new log may well get the inode of its old one. */
function identityOf(restart: number, stats: Stats): string {
  return `${restart} ${stats.ino} ${stats.birthtimeMs}`;
}

/** A quiet program may say its first word only as it is stopped, and some file systems keep no time of birth. */
function startOf({ path, stats }: LogFile): number {
  return Math.min(firstLineTime(path) ?? bornAt(stats), stats.birthtimeMs || Number.POSITIVE_INFINITY);
}

function bornAt({ birthtimeMs, mtimeMs }: Stats): number {
  return Math.min(birthtimeMs || mtimeMs, mtimeMs);
}
