import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { parse, stringify } from "yaml";
import { Kubelet } from "../../demo/kubelet.ts";
import { until } from "../../demo/until.ts";

export const COMMAND = fileURLToPath(new URL("../../dist/main.js", import.meta.url));
export const PREFIX = "startup-monitor.static-pods.openshift.io/";

/** A node in a temporary folder. Whatever a test starts in it ends with the test. */
export class Sandbox {
  #cleanUps = [];

  constructor(root = fs.mkdtempSync(join(tmpdir(), "startup-monitor-test-"))) {
    this.root = root;
    for (const folder of ["manifests", "resources", "logs"]) fs.mkdirSync(this.path(folder), { recursive: true });
    const [manifests, resources, lock] = ["manifests", "resources", "lock"].map((name) => this.path(name));
    this.place = [
      `--manifests-dir=${manifests}`,
      `--resource-dir=${resources}`,
      `--installer-lock-file=${lock}`,
      "--node-name=node1",
    ];
    // The machine that runs the tests may have a runtime and a kubelet of its own. A later flag wins over these.
    const alone = ["--runtime-endpoint=none", "--host-root=none", "--kubelet-health-url=none", "--node-ip=127.0.0.1"];
    this.observing = [`--pod-logs-dir=${this.path("logs")}`, ...alone];
    this.watching = [...this.observing, "--min-ready-duration=500ms"];
  }

  path(...parts) {
    return join(this.root, ...parts);
  }

  write(path, contents, mode = 0o600) {
    fs.mkdirSync(dirname(this.path(path)), { recursive: true });
    fs.writeFileSync(this.path(path), contents, { mode });
    return this.path(path);
  }

  read(path) {
    return fs.readFileSync(this.path(path), "utf8");
  }

  has(path) {
    return fs.existsSync(this.path(path));
  }

  list(path) {
    return fs.readdirSync(this.path(path)).toSorted();
  }

  /** Every name under the two folders, with its contents or where it points. */
  snapshot() {
    const paths = ["manifests", "resources"].flatMap((top) =>
      fs.readdirSync(this.path(top), { recursive: true }).map((name) => join(top, name)),
    );
    const contentsOf = (path) => {
      const stats = fs.lstatSync(this.path(path));
      return stats.isSymbolicLink() ? fs.readlinkSync(this.path(path)) : stats.isFile() && this.read(path);
    };
    return Object.fromEntries(paths.map((path) => [path, contentsOf(path)]));
  }

  /**
   * A pod of the stand-in operand, as YAML.
   * @param {Record<string, any>} settings
   */
  pod({ name = "web", revision, flags = [], port = this.port, metadata, ...container } = {}) {
    const labels = revision === undefined ? { app: name } : { apiserver: "true", revision: String(revision) };
    const readinessProbe = { httpGet: { port, path: "/readyz" } };
    const containers = [{ name, image: "operand", args: [`--port=${port}`, ...flags], readinessProbe, ...container }];
    const spec = { terminationGracePeriodSeconds: 1, containers };
    return stringify({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name, namespace: "demo", labels, ...metadata },
      spec,
    });
  }

  store(revision, manifest, name = "web") {
    return this.write(`resources/${name}-pod-${revision}/${name}-pod.yaml`, manifest);
  }

  /** As OpenShift's installer does it: regular files, the monitor's first. */
  installAsOpenShift(revision, manifest, name = "web") {
    this.store(revision, manifest, name);
    const monitor = this.pod({ name: `${name}-startup-monitor`, revision, image: "absent" });
    for (const [file, contents] of [
      [`${name}-startup-monitor-pod.yaml`, monitor],
      [`${name}-pod.yaml`, manifest],
    ]) {
      fs.renameSync(this.write("next", contents), this.path("manifests", file));
    }
  }

  markGood(revision, name = "web") {
    fs.symlinkSync(
      this.path(`resources/${name}-pod-${revision}/${name}-pod.yaml`),
      this.path(`resources/${name}-last-known-good`),
    );
  }

  lastKnownGood(name = "web") {
    return Number(fs.readlinkSync(this.path(`resources/${name}-last-known-good`)).match(/-(\d+)\/[^/]*$/)[1]);
  }

  live(file = "web-pod.yaml") {
    return parse(this.read(`manifests/${file}`));
  }

  /** The fallback's annotations, without their prefix. */
  note(file) {
    const entries = Object.entries(this.live(file).metadata.annotations ?? {});
    return Object.fromEntries(entries.map(([key, value]) => [key.replace(`${PREFIX}fallback-`, ""), value]));
  }

  /** One run of a container, as the kubelet logs it. */
  logRun({
    name = "web",
    namespace = "demo",
    container = name,
    uid = "uid",
    restart = 0,
    at = new Date(Date.now() + 20),
    lines,
  }) {
    const text = lines.map((line) => `${at.toISOString()} stderr F ${line}\n`).join("");
    return this.write(`logs/${namespace}_${name}-node1_${uid}/${container}/${restart}.log`, text);
  }

  startKubelet() {
    const kubelet = new Kubelet({ manifests: this.path("manifests"), logs: this.path("logs"), node: "node1" });
    this.onEnd(() => kubelet.stop());
    return kubelet;
  }

  /** Starts a program, and collects its output. */
  spawn([program, ...args], options) {
    const child = spawn(program, args, { stdio: ["pipe", "pipe", "pipe"], ...options });
    const lines = [];
    const errors = [];
    createInterface(child.stdout).on("line", (line) => lines.push(line));
    child.stderr.on("data", (chunk) => errors.push(chunk));
    const ended = once(child, "close").then(([code, signal]) => ({
      code,
      signal,
      stdout: lines.join("\n"),
      stderr: errors.join(""),
    }));
    const stop = (signal = "SIGKILL") => {
      child.kill(signal);
      return ended;
    };
    this.onEnd(stop);
    const logged = (words) =>
      until(`"${words}"`, () => lines.find((line) => line.includes(words))).catch((error) => {
        throw new Error(`${error.message} in:\n${lines.join("\n")}\n${errors.join("")}`);
      });
    const reached = async (phase) => JSON.parse(await logged(`"phase":"${phase}"`));
    return { child, lines, ended, stop, logged, reached };
  }

  run(command, ...flags) {
    const observing = ["status", "wait", "rollback"].includes(command) ? this.observing : [];
    return this.spawn([COMMAND, command, ...this.place, ...observing, ...flags]).ended;
  }

  /** A command that may have to judge a change itself. */
  change(command, ...words) {
    return this.spawn([
      COMMAND,
      command,
      ...this.place,
      ...(command === "logs" ? this.observing : this.watching),
      ...words,
    ]);
  }

  monitorCommand(revision, ...flags) {
    return [COMMAND, "--target-name=web", `--revision=${revision}`, ...this.place, ...this.watching, ...flags];
  }

  monitor(revision, ...flags) {
    return this.spawn(this.monitorCommand(revision, ...flags));
  }

  guard(...flags) {
    return this.spawn([COMMAND, "guard", ...this.place, ...this.watching, ...flags]);
  }

  install(manifest, ...flags) {
    return this.run("install", `--pod-file=${this.write("pod.yaml", manifest)}`, ...flags);
  }

  async status(...flags) {
    return JSON.parse((await this.run("status", "--output=json", ...flags)).stdout).targets[0];
  }

  onEnd(cleanUp) {
    this.#cleanUps.push(cleanUp);
  }

  async end() {
    for (const cleanUp of this.#cleanUps.toReversed()) await cleanUp();
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 3 });
  }
}
