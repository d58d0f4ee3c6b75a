import { type ChildProcess, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { EventEmitter, once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { transform } from "esbuild";
import { parse } from "yaml";
import { type Container, lastingContainers, namespaceOf, type Pod } from "../src/manifest/pod.ts";

type Command = [program: string, ...args: string[]];

// Compiled once, because a loader would slow every start of the operand.
const operand = await transform(fs.readFileSync(new URL("operand.ts", import.meta.url)), {
  loader: "ts",
  minify: true,
});
export const OPERAND: Command = [process.execPath, "--input-type=module", "--eval", operand.code, "--"];
export const MONITOR = fileURLToPath(new URL("../dist/main.js", import.meta.url));

/** The images that are on the node. */
const IMAGES: Record<string, Command> = { operand: OPERAND, "startup-monitor": [MONITOR] };
/** A real kubelet waits 0.6, 15 and 29 s. */
const BACK_OFF_MS = [300, 900, 1500];
/** A real kubelet's back-off leaves 15 s to read an ended run's log. Ours would leave hardly more than one poll. */
const OLD_LOG_KEPT_MS = 4000;
const SCAN_MS = 50;
/** A real kubelet lets the pod of a manifest that has stopped parsing run on until its rescan, for up to 20 s. */
const RESCAN_MS = 2500;

export interface StaticPod extends Pod {
  uid: string;
}

interface PodWorker {
  pod: StaticPod;
  logFolder: string;
  /** The latest run of each container. */
  runs: Map<Container, { child: ChildProcess; closed: Promise<void> }>;
  backOffs: Map<Container, NodeJS.Timeout>;
  removal?: Promise<void>;
}

interface Settings {
  manifests: string;
  logs: string;
  node: string;
}

interface Events {
  start: [pod: StaticPod, restart: number, container: Container];
  exit: [pod: StaticPod, code: number | null, container: Container];
  line: [pod: StaticPod, line: string, container: Container];
}

/**
 * A stand-in kubelet, which runs each container and sidecar as a process. Like the real one it reads every name
 * without a leading dot, lets the last of two win, stops an old pod before its replacement starts, and keeps two logs.
 */
export class Kubelet extends EventEmitter<Events> {
  readonly #settings: Settings;
  readonly #workers = new Map<string, PodWorker>();
  readonly #lastParsed = new Map<string, { text: string; pod: StaticPod; at: number }>();
  readonly #timer = setInterval(() => this.#scan(), SCAN_MS);
  #isPaused = false;

  constructor(settings: Settings) {
    super();
    this.#settings = settings;
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    await Promise.all([...this.#workers.values()].map((worker) => this.#remove(worker)));
  }

  /** It stops acting on manifests, as a kubelet that is stuck does. Its pods run on. */
  pause(): void {
    this.#isPaused = true;
  }

  resume(): void {
    this.#isPaused = false;
  }

  /** Kills a pod's containers, which are then started again. */
  async kill(name: string): Promise<void> {
    const runs = [...(this.#workers.get(name)?.runs.values() ?? [])];
    for (const { child } of runs) child.kill("SIGKILL");
    await Promise.all(runs.map(({ closed }) => closed));
  }

  #scan(): void {
    if (this.#isPaused) return;
    const files = fs.readdirSync(this.#settings.manifests).filter((file) => !file.startsWith("."));
    const pods = files.toSorted().flatMap((file) => this.#read(file) ?? []);
    const wanted = new Map(pods.map((pod) => [pod.metadata.name, pod]));
    for (const [name, worker] of this.#workers) if (wanted.get(name)?.uid !== worker.pod.uid) void this.#remove(worker);
    for (const [name, pod] of wanted) if (!this.#workers.has(name)) this.#add(pod);
  }

  #read(file: string): StaticPod | undefined {
    const last = this.#lastParsed.get(file);
    try {
      const text = fs.readFileSync(join(this.#settings.manifests, file), "utf8");
      const pod = text === last?.text ? last.pod : podIn(file, text);
      this.#lastParsed.set(file, { text, pod, at: performance.now() });
      return pod;
    } catch {
      return last && performance.now() - last.at < RESCAN_MS ? last.pod : undefined;
    }
  }

  #add(pod: StaticPod): void {
    const { logs, node } = this.#settings;
    const logFolder = join(logs, `${namespaceOf(pod)}_${pod.metadata.name}-${node}_${pod.uid}`);
    const worker: PodWorker = { pod, logFolder, runs: new Map(), backOffs: new Map() };
    this.#workers.set(pod.metadata.name, worker);
    fs.mkdirSync(logFolder, { recursive: true });
    for (const container of lastingContainers(pod)) this.#start(worker, container, 0);
  }

  #start(worker: PodWorker, container: Container, restart: number): void {
    const image = IMAGES[container.image ?? ""];
    if (!image) return;
    const { pod } = worker;
    const folder = join(worker.logFolder, container.name);
    fs.mkdirSync(folder, { recursive: true });
    const removeOldLog = (): void => {
      if (!worker.removal) fs.rmSync(join(folder, `${restart - 2}.log`), { force: true });
    };
    setTimeout(removeOldLog, OLD_LOG_KEPT_MS).unref();
    const log = fs.openSync(join(folder, `${restart}.log`), "a");
    const [program, ...args] = image;
    const child = spawn(program, [...args, ...(container.args ?? []).map(String)], {
      stdio: ["ignore", "pipe", "pipe"],
    });
    for (const stream of ["stdout", "stderr"] as const) {
      createInterface(child[stream]).on("line", (line) => {
        fs.writeSync(log, `${new Date().toISOString()} ${stream} F ${line}\n`);
        this.emit("line", pod, line, container);
      });
    }
    this.emit("start", pod, restart, container);
    const closed = once(child, "close").then(([code]) => {
      fs.closeSync(log);
      this.emit("exit", pod, code, container);
      if (worker.removal) return;
      const startAgain = (): void => this.#start(worker, container, restart + 1);
      worker.backOffs.set(container, setTimeout(startAgain, BACK_OFF_MS[restart] ?? BACK_OFF_MS.at(-1)));
    });
    worker.runs.set(container, { child, closed });
  }

  #remove(worker: PodWorker): Promise<void> {
    worker.removal ??= (async () => {
      for (const backOff of worker.backOffs.values()) clearTimeout(backOff);
      for (const { child } of worker.runs.values()) child.kill("SIGTERM");
      await Promise.all([...worker.runs.values()].map(({ closed }) => closed));
      fs.rmSync(worker.logFolder, { recursive: true, force: true });
      this.#workers.delete(worker.pod.metadata.name);
    })();
    return worker.removal;
  }
}

function podIn(file: string, text: string): StaticPod {
  const parsed: Pod = parse(text, { version: "1.1" });
  if (lastingContainers(parsed).some(({ name }) => !name)) throw new Error("a container has no name");
  const hash = createHash("md5").update(file + JSON.stringify(parsed));
  return { ...parsed, uid: parsed.metadata.uid ?? hash.digest("hex") };
}
