import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { EventEmitter, once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { parse } from "yaml";

const program = (path) => fileURLToPath(new URL(path, import.meta.url));
/** The images that are on the node. */
const IMAGES = { operand: [process.execPath, program("operand.js")], "startup-monitor": [program("../dist/main.js")] };
/** A real kubelet waits 0.6, 15 and 29 s. */
const BACK_OFF_MS = [300, 900, 1500];
const SCAN_MS = 50;
/** A real kubelet lets the pod of a manifest that has stopped parsing run on until its rescan, for up to 20 s. */
const RESCAN_MS = 2500;

/**
 * A stand-in kubelet, which runs each pod's first container as a process. Like the real one it reads every name
 * without a leading dot, lets the last of two win, stops an old pod before its replacement starts, and keeps two logs.
 * It emits "start", "exit" and "line" with the pod.
 */
export class Kubelet extends EventEmitter {
  #running = new Map();
  #lastSound = new Map();
  #timer;

  constructor({ manifests, logs, node }) {
    super();
    Object.assign(this, { manifests, logs, node });
    this.#timer = setInterval(() => this.#scan(), SCAN_MS);
  }

  async stop() {
    clearInterval(this.#timer);
    await Promise.all([...this.#running.keys()].map((name) => this.#remove(name)));
  }

  #scan() {
    const files = fs.readdirSync(this.manifests).filter((file) => !file.startsWith("."));
    const pods = files.toSorted().flatMap((file) => this.#read(file) ?? []);
    const wanted = new Map(pods.map((pod) => [pod.metadata.name, pod]));
    for (const [name, { pod }] of this.#running) if (wanted.get(name)?.uid !== pod.uid) void this.#remove(name);
    for (const [name, pod] of wanted) if (!this.#running.has(name)) this.#add(pod);
  }

  #read(file) {
    try {
      const pod = parse(fs.readFileSync(join(this.manifests, file), "utf8"), { version: "1.1" });
      pod.uid =
        pod.metadata.uid ??
        createHash("md5")
          .update(file + JSON.stringify(pod))
          .digest("hex");
      [pod.container] = pod.spec.containers;
      this.#lastSound.set(file, { pod, at: performance.now() });
      return pod;
    } catch {
      const last = this.#lastSound.get(file);
      return last && performance.now() - last.at < RESCAN_MS ? last.pod : undefined;
    }
  }

  #add(pod) {
    const { name, namespace = "default" } = pod.metadata;
    const entry = { pod, folder: join(this.logs, `${namespace}_${name}-${this.node}_${pod.uid}`) };
    this.#running.set(name, entry);
    fs.mkdirSync(entry.folder, { recursive: true });
    if (IMAGES[pod.container.image]) this.#start(entry, 0);
  }

  #start(entry, restart) {
    const { pod } = entry;
    const folder = join(entry.folder, pod.container.name);
    fs.mkdirSync(folder, { recursive: true });
    fs.rmSync(join(folder, `${restart - 2}.log`), { force: true });
    const log = fs.openSync(join(folder, `${restart}.log`), "a");
    const [command, ...args] = IMAGES[pod.container.image];
    const child = spawn(command, [...args, ...(pod.container.args ?? [])], { stdio: ["ignore", "pipe", "pipe"] });
    for (const stream of ["stdout", "stderr"]) {
      createInterface(child[stream]).on("line", (line) => {
        fs.writeSync(log, `${new Date().toISOString()} ${stream} F ${line}\n`);
        this.emit("line", pod, line);
      });
    }
    this.emit("start", pod, restart);
    entry.child = child;
    entry.closed = once(child, "close").then(([code]) => {
      fs.closeSync(log);
      this.emit("exit", pod, code);
      const delay = BACK_OFF_MS[restart] ?? BACK_OFF_MS.at(-1);
      if (!entry.removal) entry.backOff = setTimeout(() => this.#start(entry, restart + 1), delay);
    });
  }

  #remove(name) {
    const entry = this.#running.get(name);
    entry.removal ??= (async () => {
      clearTimeout(entry.backOff);
      entry.child?.kill("SIGTERM");
      await entry.closed;
      fs.rmSync(entry.folder, { recursive: true, force: true });
      this.#running.delete(name);
    })();
    return entry.removal;
  }
}
