import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { until } from "../../../demo/until.ts";
import { PATH, run } from "./tools.js";

const BOOTSTRAP = ["--variant=minbase", "--include=systemd,systemd-sysv,dbus,python3,python3-apt,rpm", "bookworm"];
const STAND_IN_KUBELET = fileURLToPath(new URL("stand-in-kubelet.js", import.meta.url));

/** A small Debian with no Node.js. It is downloaded once, and kept in the user's cache. */
export async function debianRoot() {
  const key = createHash("sha256").update(BOOTSTRAP.join()).digest("hex").slice(0, 8);
  const root = join(homedir(), ".cache/startup-monitor", `debian-${key}`);
  if (fs.existsSync(root)) return root;
  fs.mkdirSync(dirname(root), { recursive: true });
  const partial = `${root}.partial`;
  await run(["rm", "-rf", "--one-file-system", partial]);
  // In a namespace, so that its mounts end with it.
  await run(["unshare", "--mount", "debootstrap", ...BOOTSTRAP, partial]);
  fs.renameSync(partial, root);
  return root;
}

/** This process's cgroup in each hierarchy that systemd uses, under cgroup v1 or v2. */
function ownCgroups() {
  const memberships = fs.readFileSync("/proc/self/cgroup", "utf8");
  const [named, unified] = [/:name=systemd:(.*)/, /^0::(.*)/m].map((pattern) => memberships.match(pattern)?.[1]);
  const folders = named ? [`systemd${named}`, `unified${unified}`] : [unified];
  return folders.map((folder) => join("/sys/fs/cgroup", folder)).filter(fs.existsSync);
}

/** Debian under a real systemd, in a container whose only network is a loopback of its own. */
export class SystemdHost {
  folder = fs.mkdtempSync(join(tmpdir(), "startup-monitor-host-"));
  #cgroups = ownCgroups().map((parent) => join(parent, basename(this.folder)));
  #nspawn;
  #kubelet;

  static async start() {
    const host = new SystemdHost();
    await host.#boot(await debianRoot(), [], ["--private-network"]);
    return host;
  }

  /** With a real node's network, and these folders of it, so that a unit here works on that node. */
  static async startOn(node, folders) {
    const host = new SystemdHost();
    const binds = folders.map((folder) => `--bind=${folder}`);
    await host.#boot(await debianRoot(), node.inside([], ["--mount", "--net"]), binds);
    return host;
  }

  /** Where a path of the container is on this machine. */
  path(inside) {
    return join(`/proc/${this.pid}/root`, inside);
  }

  read(inside) {
    return fs.readFileSync(this.path(inside), "utf8");
  }

  write(inside, contents) {
    fs.mkdirSync(dirname(this.path(inside)), { recursive: true });
    fs.writeFileSync(this.path(inside), contents, { mode: 0o600 });
  }

  has(inside) {
    return fs.lstatSync(this.path(inside), { throwIfNoEntry: false }) !== undefined;
  }

  /** Gives the copy's path. */
  copyIn(file) {
    const inside = `/root/${basename(file)}`;
    fs.copyFileSync(file, this.path(inside));
    return inside;
  }

  inside(command) {
    return ["nsenter", `--target=${this.pid}`, "--all", "env", "-i", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", ...command];
  }

  exec(...command) {
    return run(this.inside(command));
  }

  /** The installed command. */
  command(...args) {
    return this.exec("startup-monitor", ...args).then(
      (stdout) => ({ code: 0, stdout }),
      ({ code, stdout, stderr }) => ({ code, stdout, stderr }),
    );
  }

  async status(...flags) {
    return JSON.parse((await this.command("status", "--output=json", ...flags)).stdout).targets[0];
  }

  /** Ansible reaches the container through a script that it takes for ssh, whose last word is the command. */
  ansibleVariables() {
    const script = join(this.folder, "ssh");
    fs.writeFileSync(script, `#!/bin/bash\nexec ${this.inside(["sh", "-c"]).join(" ")} "\${@: -1}"\n`, { mode: 0o755 });
    return {
      ansible_user: "root",
      ansible_ssh_executable: script,
      ansible_ssh_transfer_method: "piped",
      ansible_pipelining: true,
      ansible_python_interpreter: "/usr/bin/python3",
      ansible_remote_tmp: "/root/.ansible",
    };
  }

  async unit(property) {
    return (await this.exec("systemctl", "show", "--value", `--property=${property}`, "startup-monitor-guard")).trim();
  }

  until(what, condition) {
    return until(what, condition, { timeoutMs: 90_000, everyMs: 400 }).catch(async (error) => {
      const journal = await this.exec("journalctl", "--unit=startup-monitor-guard", "--lines=40");
      throw new Error(`${error.message}\n${journal}`, { cause: error.cause });
    });
  }

  /** The stand-in kubelet runs on this machine's Node.js, with the container's folders and network. */
  startKubelet(manifests, node) {
    for (const folder of [manifests, "/var/log/pods"]) fs.mkdirSync(this.path(folder), { recursive: true });
    const kubelet = [process.execPath, "--import", "tsx", STAND_IN_KUBELET];
    const args = [this.path(manifests), this.path("/var/log/pods"), node];
    this.#kubelet = spawn("nsenter", [`--target=${this.pid}`, "--net", ...kubelet, ...args], {
      stdio: ["pipe", "inherit", "inherit"],
    });
  }

  async stopKubelet() {
    if (this.#kubelet?.exitCode !== null) return;
    this.#kubelet.stdin.end();
    await once(this.#kubelet, "exit");
  }

  async stop() {
    await this.stopKubelet();
    this.#nspawn.kill("SIGTERM");
    await once(this.#nspawn, "exit");
    for (const cgroup of this.#cgroups) await run(["find", cgroup, "-depth", "-type", "d", "-delete"]);
    fs.rmSync(this.folder, { recursive: true, force: true });
  }

  async #boot(lower, enter, options) {
    const [root, upper, work] = ["root", "upper", "work"].map((name) => join(this.folder, name));
    for (const folder of [root, upper, work]) fs.mkdirSync(folder);
    const overlay = `mount -t overlay overlay -o lowerdir=${lower},upperdir=${upper},workdir=${work} ${root}`;
    // Each systemd needs a cgroup to itself, or two containers would share their services.
    for (const cgroup of this.#cgroups) fs.mkdirSync(cgroup);
    const setUp = [...this.#cgroups.map((cgroup) => `echo $$ >'${cgroup}/cgroup.procs'`), overlay].join(" && ");
    const nspawn = [
      ...["systemd-nspawn", "--boot", ...options, "--register=no", "--keep-unit", "--console=passive"],
      ...[`--directory=${root}`, `--machine=${basename(this.folder)}`, "--link-journal=no"],
    ];
    const log = join(this.folder, "boot.log");
    const command = [
      ...enter,
      "unshare",
      "--mount-proc",
      "sh",
      "-c",
      `${setUp} && exec "$@" 2>${log}`,
      "sh",
      ...nspawn,
    ];
    // The container shuts down with the process that started it, however that ends.
    this.#nspawn = spawn("setpriv", ["--pdeathsig", "TERM", ...command], { env: { PATH }, stdio: "ignore" });
    await until(`systemd to boot (see ${log})`, async () => {
      this.pid = Number(await run(["pgrep", "-x", "-P", `${this.#nspawn.pid}`, "systemd"]));
      return this.exec("systemctl", "is-active", "multi-user.target");
    });
  }
}
