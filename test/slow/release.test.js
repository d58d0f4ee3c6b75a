import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join, relative, resolve } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import manifest from "../../package.json" with { type: "json" };
import { COMMAND, MANIFESTS, RESOURCES } from "../node/support/real-node.js";
import { debianRoot, SystemdHost } from "../node/support/systemd-host.js";
import { run } from "../node/support/tools.js";

const scratch = fs.mkdtempSync(join(tmpdir(), "startup-monitor-release-"));
const out = join(scratch, "release");
const DEFAULTS = "/etc/default/startup-monitor";
const UNIT = "startup-monitor-guard";
const hosts = [];

const DIST = [process.execPath, "--import", "tsx", "packaging/dist.ts", "--fast"];
const dist = (...flags) => run([...DIST, ...flags]);
const built = (suffix) =>
  join(
    out,
    fs.readdirSync(out).find((name) => name.endsWith(suffix)),
  );

beforeAll(() => Promise.all([dist(`--out=${out}`), debianRoot()]), 900_000);
afterAll(async () => {
  await Promise.all(hosts.map((host) => host.stop()));
  fs.rmSync(scratch, { recursive: true });
});

async function startHost() {
  const host = await SystemdHost.start();
  hosts.push(host);
  return host;
}

/** A pod of the stand-in operand. */
function pod({ name = "web", port = 8080, flags = [], file } = {}) {
  const readinessProbe = { httpGet: { host: "127.0.0.1", port, path: "/readyz" } };
  const volumeMounts = file && [{ name: "file", mountPath: file }];
  const containers = [{ name, image: "operand", args: [`--port=${port}`, ...flags], readinessProbe, volumeMounts }];
  const volumes = file && [{ name: "file", hostPath: { path: file } }];
  const spec = { hostNetwork: true, terminationGracePeriodSeconds: 1, containers, volumes };
  return stringify({ apiVersion: "v1", kind: "Pod", metadata: { name, namespace: "demo" }, spec });
}

async function commandNames() {
  return [...(await run([COMMAND, "--help"])).matchAll(/^ {2}([a-z]+) /gm)].map(([, name]) => name);
}

const answers = (host, port) =>
  host.exec("python3", "-c", `import urllib.request; urllib.request.urlopen("http://127.0.0.1:${port}/readyz")`);

describe.concurrent("the release", () => {
  test("has a checksum for each file", async () => {
    const checked = await run(["sha256sum", "--check", "SHA256SUMS"], { cwd: out });
    expect(checked.match(/: OK$/gm)).toHaveLength(4);
    expect(fs.readdirSync(out)).toHaveLength(5);
  });

  test("lists Node.js and each library in its bill of materials, and no development tool", () => {
    const { components } = JSON.parse(fs.readFileSync(built(".cdx.json"), "utf8"));
    const names = components.map(({ name }) => name);
    expect(names).toEqual(expect.arrayContaining(Object.keys(manifest.dependencies)));
    expect(names).not.toContain("vitest");
    expect(components.find(({ name }) => name === "node").version).toBe(process.versions.node);
  });

  test("refuses a Node.js that needs another library, and a program that is not Node.js", async () => {
    const [node, refused] = [join(scratch, "node"), join(scratch, "refused")];
    await run(["patchelf", "--add-needed", "libz.so.1", "--output", node, process.execPath]);
    fs.chmodSync(node, 0o755);
    await expect(dist(`--node=${node}`, `--out=${refused}`)).rejects.toThrow(`dist: ${node} needs libz.so.1`);
    await expect(dist("--node=/bin/true", `--out=${refused}`)).rejects.toThrow("dist: /bin/true is not Node.js");
    expect(fs.existsSync(refused)).toBe(false);
  });

  test("warns of a Node.js past its end of life, by the version that is packed", async () => {
    async function complaints(version) {
      const node = join(scratch, `node-${version}`);
      const answer = JSON.stringify({ path: process.execPath, version, arch: process.arch });
      fs.writeFileSync(node, `#!/bin/sh\necho '${answer}'\n`, { mode: 0o755 });
      const flags = [`--node=${node}`, "--formats=tar", `--out=${node}-release`];
      return run(["sh", "-c", '"$@" 2>&1 >/dev/null', "sh", ...DIST, ...flags]);
    }
    expect(await complaints("25.0.0")).toContain("dist: warning: Node.js 25.0.0 reached its end of life on 2026-06-01");
    expect(await complaints("99.0.0")).not.toContain("warning");
  });

  test("passes lintian", async () => {
    expect(await run(["lintian", "--fail-on=error,warning", built(".deb")])).toBe("");
  });

  test("has a manual page with every command and flag, and the licences", async () => {
    const root = join(scratch, "unpacked");
    await run(["dpkg-deb", "--extract", built(".deb"), root]);
    const page = await run([
      "man",
      "--local-file",
      "--encoding=ascii",
      `${root}/usr/share/man/man8/startup-monitor.8.gz`,
    ]);
    const commands = await commandNames();
    expect(commands).toEqual(expect.arrayContaining(["guard", "check", "apply", "edit", "doctor", "history"]));
    const sections = page.split(/^ {3}(?=startup-monitor)/m);
    for (const name of commands) {
      const section = sections.find((each) => each.startsWith(`startup-monitor ${name}`));
      const flags = (await run([COMMAND, name, "--help"])).match(/(?<=^ {6})--(?!version)[a-z-]+/gm) ?? [];
      for (const word of [name, ...flags]) expect(section).toContain(word);
    }
    const licence = (name) => fs.readFileSync(`${root}/usr/share/doc/startup-monitor/${name}`, "utf8");
    expect(licence("NODE-LICENSE.txt")).toContain("Node.js");
    expect(licence("THIRD-PARTY-LICENSES.txt")).toContain("yargs");
  });
});

describe("the .deb, under systemd", () => {
  // No command is told these: guard's flags name them.
  const [manifests, resources] = ["/srv/k8s/manifests", "/srv/k8s/revisions"];
  const settings = `GUARD_ARGS="--manifests-dir=${manifests} --resource-dir=${resources} --node-name=cp1 --min-ready-duration=1s"\n`;
  let host;
  beforeAll(async () => {
    host = await startHost();
  });
  afterAll(() => host?.stopKubelet());
  const journalOf = (pid) => host.exec("journalctl", "--output=cat", `_PID=${pid}`);

  test("starts guard on a host that has no Kubernetes yet", async () => {
    await host.exec("dpkg", "--install", host.copyIn(built(".deb")));
    expect(host.has("/var/lib/startup-monitor/guard.json")).toBe(true);
    expect([await host.unit("ActiveState"), await host.unit("UnitFileState")]).toEqual(["active", "enabled"]);
    expect(await host.exec("dpkg", "--verify", "startup-monitor")).toBe("");
  });

  test("fails to restart with a wrong flag, and says which", async () => {
    host.write(DEFAULTS, 'GUARD_ARGS="--node-nmae=cp1"\n');
    await expect(host.exec("systemctl", "restart", UNIT)).rejects.toThrow("failed");
    await host.until("the reason", async () => (await host.exec("journalctl", `--unit=${UNIT}`)).includes("node-nmae"));
    await host.exec("systemctl", "stop", UNIT);
  });

  test("completes every command, and their flags, in bash", async () => {
    const complete = async (...words) => {
      const script = `. /usr/share/bash-completion/completions/startup-monitor
        COMP_WORDS=(startup-monitor "$@") COMP_CWORD=$#
        $(complete -p startup-monitor | sed 's/.*-F \\([^ ]*\\).*/\\1/'); echo "\${COMPREPLY[@]}"`;
      return (await host.exec("bash", "-c", script, "bash", ...words)).trim().split(" ");
    };
    const offered = (await complete("")).filter((word) => !word.startsWith("--"));
    expect(offered.toSorted()).toEqual([...(await commandNames()), "completion"].toSorted());
    expect(await complete("roll")).toEqual(["rollback"]);
    expect(await complete("history", "--rev")).toEqual(["--revision"]);
  });

  test("undoes a bad edit from inside the unit's sandbox, where the files belong to another user", async () => {
    const [file, config] = [`${MANIFESTS}/web.yaml`, "/etc/kubernetes/web.conf"];
    host.write(config, "good\n");
    // The stand-in's pods run outside the container.
    const readsConfig = `--config-file=${host.path(config)}`;
    host.write(file, pod({ file: config, flags: [readsConfig] }));
    host.startKubelet(MANIFESTS, "cp1");
    host.write(DEFAULTS, 'GUARD_ARGS="--node-name=cp1 --min-ready-duration=1s"\n');
    await host.exec("sh", "-c", `chown -R 990:990 /etc/kubernetes && chmod 700 /etc/kubernetes ${MANIFESTS}`);
    await host.exec("systemctl", "restart", UNIT);
    await host.until("web to be good", async () => (await host.status()).lastKnownGood === 1);

    const guard = await host.unit("MainPID");
    expect(host.read(`/proc/${guard}/status`)).toMatch(/^CapEff:\t0+b$/m);
    await expect(host.exec("nsenter", `--target=${guard}`, "--mount", "touch", "/etc/x")).rejects.toThrow("Read-only");

    host.write(config, "broken\n");
    host.write(file, pod({ file: config, flags: [readsConfig, "--note=edited"] }));
    expect(await host.command("wait")).toMatchObject({ code: 3, stdout: expect.stringContaining("cannot load") });
    expect(host.read(config)).toBe("good\n");
    expect(await host.exec("stat", "--format=%u:%g %a", file, config)).toBe("990:990 600\n".repeat(2));
    await answers(host, 8080);
    const doctor = await host.command("doctor", "--runtime-endpoint=none");
    expect(doctor).toMatchObject({ code: 0, stdout: expect.stringContaining("This node is protected.") });
  });

  test.for([
    ["/etc/kubernetes", "rm -r", true],
    ["/etc/kubernetes", "mv -t /root", true],
    [MANIFESTS, "rm -r", false],
    [RESOURCES, "rm -r", false],
  ])("undoes a bad edit after %s was replaced (%s)", async ([folder, removal, restarts]) => {
    const file = `${MANIFESTS}/web.yaml`;
    const guard = await host.unit("MainPID");
    await host.stopKubelet();
    await host.exec(...removal.split(" "), folder);
    if (restarts) {
      await host.until("guard to miss it", async () => (await journalOf(guard)).includes("cannot"));
      expect([host.has(folder), await host.unit("MainPID")]).toEqual([false, guard]);
    }
    const good = pod({ flags: [`--note=${folder}-${guard}`] });
    host.write(file, good);
    host.startKubelet(MANIFESTS, "cp1");
    await host.until(
      "web to be good",
      async () => (await host.exec("cat", `${RESOURCES}/web-last-known-good`)) === good,
    );
    expect((await host.unit("MainPID")) !== guard).toBe(restarts);
    expect((await journalOf(guard)).includes(`${folder} was replaced`)).toBe(restarts);

    host.write(file, pod({ flags: ["--prot=1"] }));
    expect(await host.command("wait")).toMatchObject({ code: 3, stdout: expect.stringContaining("flag: --prot") });
    expect(host.read(file)).toContain(`--note=${folder}-${guard}`);
  });

  test("has a doctor that finds a disk that is nearly full, or read-only", async () => {
    const doctor = async () => (await host.command("doctor", "--resource-dir=/mnt/revisions")).stdout;
    await host.exec("mount", "-t", "tmpfs", "-o", "size=5m", "tmpfs", "/mnt");
    expect(await doctor()).toContain("/mnt/revisions has only 5 MiB free");
    await host.exec("mount", "-o", "remount,ro", "/mnt");
    expect(await doctor()).toContain("/mnt/revisions cannot be written (EROFS)");
  });

  test("guards the folders that its flags name, and the commands follow", async () => {
    await host.stopKubelet();
    host.startKubelet(manifests, "cp1");
    host.write(`${manifests}/shop.yaml`, pod({ name: "shop" }));
    host.write(DEFAULTS, settings);
    await host.exec("systemctl", "restart", UNIT);
    await host.until("shop to be good", async () => (await host.status("--target-name=shop")).lastKnownGood === 1);
    expect((await host.status()).manifest).toBe(`${manifests}/shop.yaml`);
    expect((await host.status(`--manifests-dir=${MANIFESTS}`, `--resource-dir=${RESOURCES}`)).name).toBe("web");
  });

  test("is upgraded in mid-trial, and the new guard finishes the trial", async () => {
    const next = await host.exec(
      ...["sh", "-ec"],
      `cd /root; dpkg-deb --raw-extract *.deb next; sed -i 's/^Version: .*/&.1/' next/DEBIAN/control
       dpkg-deb -Znone --build next /root/next.deb >&2; printf /root/next.deb`,
    );
    // It is unready for as long as the port that it needs is closed, which keeps its trial open.
    const edit = pod({ name: "shop", flags: ["--needs-port=8081"] });
    host.write(`${manifests}/shop.yaml`, edit);
    await host.until("the trial", async () => {
      const status = await host.status();
      return status.phase === "Trial" && status.revision === 2;
    });
    const oldGuard = await host.unit("MainPID");

    await host.exec("dpkg", "--install", next);
    const after = await host.until("the new guard", async () => {
      const status = await host.status();
      return status.watcher === "running" && status;
    });
    expect(await host.unit("MainPID")).not.toBe(oldGuard);
    expect(host.read(DEFAULTS)).toBe(settings);
    expect(after).toMatchObject({ phase: "Trial", revision: 2, lastKnownGood: 1 });

    host.write("/root/db.yaml", pod({ name: "db", port: 8081 }));
    await host.command("install", "--pod-file=/root/db.yaml", "--copy");
    expect(await host.command("wait", "--target-name=shop")).toMatchObject({ code: 0 });
    expect(await host.status("--target-name=shop")).toMatchObject({ phase: "Healthy", lastKnownGood: 2 });
    expect(host.read(`${resources}/shop-pod-2/shop-pod.yaml`)).toBe(edit);
  });

  test("is removed and purged, and every pod runs on", async () => {
    host.write("/root/cache.yaml", pod({ name: "cache", port: 8082 }));
    await host.command("install", "--pod-file=/root/cache.yaml");
    const linked = fs.readlinkSync(host.path(`${manifests}/cache-pod.yaml`));
    const files = () => [`${manifests}/shop.yaml`, linked].map((file) => host.read(file));
    const before = files();

    await host.exec("dpkg", "--remove", "startup-monitor");
    expect([await host.unit("ActiveState"), host.read(DEFAULTS)]).toEqual(["inactive", settings]);
    await host.exec("dpkg", "--purge", "startup-monitor");
    const leftovers = "find /etc /usr /var/lib -name startup-monitor* -not -path /etc/kubernetes/*";
    expect(await host.exec(...leftovers.split(" "))).toBe("");
    expect(files()).toEqual(before);
    await answers(host, 8080);
    await answers(host, 8081);
  });
});

test("the .rpm starts guard, keeps its flags through a new installation, and stops it when erased", async () => {
  const host = await startHost();
  const file = host.copyIn(built(".rpm"));
  const needs = await host.exec("rpm", "--query", "--package", "--requires", file);
  expect(needs).toContain("libstdc++.so.6");
  expect(needs).not.toMatch(/node|env/);
  // This host's libraries are not in rpm's database.
  const rpm = (...args) => host.exec("rpm", "--nodeps", ...args);

  await rpm("--install", file);
  await host.until("guard to start", () => host.has("/var/lib/startup-monitor/guard.json"));
  expect(await rpm("--verify", "startup-monitor")).toBe("");
  host.write(DEFAULTS, 'GUARD_ARGS="--node-name=cp1"\n');
  await rpm("--reinstall", file);
  await host.until("guard to restart", () => host.read("/var/lib/startup-monitor/guard.json").includes("cp1"));
  expect(await host.unit("UnitFileState")).toBe("enabled");

  await rpm("--erase", "startup-monitor");
  expect([await host.unit("ActiveState"), host.has("/usr/lib/startup-monitor")]).toEqual(["inactive", false]);
});

describe("the playbook", () => {
  const NAMES = ["cp1", "cp2"];
  const live = `${MANIFESTS}/web.yaml`;
  let fleet;

  beforeAll(async () => {
    fleet = await Promise.all(NAMES.map(startHost));
    const hosts = Object.fromEntries(NAMES.map((name, index) => [name, fleet[index].ansibleVariables()]));
    fs.writeFileSync(join(scratch, "inventory.yaml"), stringify({ control_plane: { hosts } }));
    for (const [index, host] of fleet.entries()) {
      host.write(live, pod());
      host.startKubelet(MANIFESTS, NAMES[index]);
    }
  });

  /** Gives the exit code, the output, and how many tasks changed something on each node. */
  async function play(variables, text) {
    if (text) fs.writeFileSync(join(scratch, "web.yaml"), text);
    const command = ["ansible-playbook", "-i", "inventory.yaml", resolve("manifests/playbook.yaml")];
    const env = { ...process.env, PWD: scratch, ANSIBLE_HOME: scratch, ANSIBLE_NOCOLOR: "1", LC_ALL: "C.UTF-8" };
    const { code, stdout } = await run([...command, "-e", JSON.stringify(variables)], { cwd: scratch, env }).then(
      (stdout) => ({ code: 0, stdout }),
      (error) => ({ code: error.code, stdout: error.stdout + error.stderr }),
    );
    return { code, stdout, changed: [...stdout.matchAll(/ changed=(\d+)/g)].map(([, count]) => Number(count)) };
  }

  const good = pod({ flags: ["--note=new"] });
  const everything = () => ({
    package: relative(scratch, built(".deb")),
    guard_args: "--node-name={{ inventory_hostname }} --min-ready-duration=1s",
    manifest: "web.yaml",
  });

  test("installs guard, and rolls a manifest through the nodes", async () => {
    const { code, stdout } = await play(everything(), good);
    expect(code, stdout).toBe(0);
    for (const [index, host] of fleet.entries()) {
      expect(host.read(live)).toBe(good);
      expect(await host.status()).toMatchObject({ node: NAMES[index], phase: "Healthy", watcher: "running" });
    }
  });

  test("changes nothing when it is run again", async () => {
    const { code, stdout, changed } = await play(everything(), good);
    expect([code, changed], stdout).toEqual([0, [0, 0]]);
  });

  test("rolls a new file with its manifest, then new contents, and then a restart", async () => {
    const to = "/etc/kubernetes/web/config";
    for (const [index, host] of fleet.entries()) {
      const reading = pod({ file: to, flags: [`--config-file=${host.path(to)}`] });
      fs.writeFileSync(join(scratch, `${NAMES[index]}.yaml`), reading);
    }
    const roll = (contents, more) => {
      fs.writeFileSync(join(scratch, "config"), contents);
      return play({ file: "config", to, ...more });
    };
    const contents = () => fleet.map((host) => host.read(to));
    const { code, stdout } = await roll("one", { manifest: "{{ inventory_hostname }}.yaml" });
    expect(code, stdout).toBe(0);
    expect([await roll("two"), contents()]).toMatchObject([{ code: 0, changed: [1, 1] }, ["two", "two"]]);
    expect(await play({ restart: "--stale" })).toMatchObject({ code: 0, changed: [0, 0] });
    expect(await play({ restart: "web" })).toMatchObject({ code: 0, changed: [1, 1] });
    expect([await roll("broken"), contents()]).toMatchObject([{ code: 2 }, ["two", "two"]]);
    expect((await fleet[1].status()).phase).toBe("Healthy");
  });

  test("stops at the first node that a manifest fails on", async () => {
    const before = fleet[1].read(live);
    const { code, stdout } = await play({ manifest: "web.yaml" }, pod({ flags: ["--prot=1"] }));
    expect([code, stdout]).toEqual([2, expect.stringContaining("unknown flag: --prot")]);
    expect(stdout.slice(stdout.indexOf("PLAY [Roll out"), stdout.indexOf("PLAY RECAP"))).not.toContain("cp2");
    expect(fleet[1].read(live)).toBe(before);
    await answers(fleet[0], 8080);
  });
});
