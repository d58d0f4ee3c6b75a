import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { basename } from "node:path";
import { describe } from "vitest";
import { parse } from "yaml";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { AS_BUSYBOX } from "../support/flock.js";
import { edit, FILE, guarded } from "../support/guarded.js";
import { COMMAND } from "../support/sandbox.js";
import { fakeApi, kubeconfig } from "../support/servers.js";

const LIVE = "manifests/web-pod.yaml";

/** Runs a line of bash, in which "$@" is the command. */
const inShell = (box, line, command) => box.spawn(["bash", "-c", line, "bash", ...command], { cwd: box.root });

function installBrokenRevision(box) {
  box.startKubelet();
  box.store(7, box.pod({ revision: 7 }));
  box.markGood(7);
  box.installAsOpenShift(8, box.pod({ revision: 8, flags: ["--audit-polcy"] }));
}

const fellBack = (box) =>
  until("the fallback", () => !box.has("manifests/web-startup-monitor-pod.yaml") && box.note().reason);

/** A named pipe that is open and full. Gives its descriptor. */
function fullPipe(box) {
  execFileSync("mkfifo", [box.path("pipe")]);
  const fd = fs.openSync(box.path("pipe"), fs.constants.O_RDWR | fs.constants.O_NONBLOCK);
  box.onEnd(() => fs.closeSync(fd));
  fs.writeSync(fd, Buffer.alloc(2 ** 22, "\n"));
  return fd;
}

describe.concurrent("a fallback is not held up by", () => {
  test.for([
    ["a full pipe on stdout", 'exec "$@" >pipe 2>&1'],
    ["a full pipe as the log file", 'exec "$@" --log-file-path=pipe'],
    ["a full disk under stdout", 'exec "$@" >/dev/full 2>&1'],
  ])("%s", async ([, line], { box, expect }) => {
    fullPipe(box);
    installBrokenRevision(box);
    const monitor = inShell(box, line, box.monitorCommand(8, "-v=4"));
    expect(await fellBack(box)).toBe("CrashLooping");
    expect((await monitor.stop("SIGTERM")).code).toBe(0);
  });

  test("a hook or a metrics file that cannot work, each of which is a warning", async ({ box, expect }) => {
    installBrokenRevision(box);
    const flags = [`--on-event=${box.path("absent")}`, `--metrics-file=${box.path("metrics.txt")}`];
    const monitor = box.monitor(8, ...flags);
    expect(JSON.parse(await monitor.logged("absent does not exist")).level).toBe(40);
    await monitor.logged("does not end in .prom");
    expect(await fellBack(box)).toBe("CrashLooping");
  });
});

describe.concurrent("output", () => {
  test.for([["status"], ["status", "--output=json"], ["status", "--help"]])(
    "of %s %s into a full disk is an error",
    async (words, { box, expect }) => {
      const { code, stderr } = await inShell(box, '"$@" >/dev/full', [COMMAND, ...words, ...box.place]).ended;
      expect([code, stderr]).toEqual([
        1,
        expect.stringMatching(/^startup-monitor: cannot write the output: ENOSPC.*\n$/),
      ]);
    },
  );

  test("to a reader that has gone is none", async ({ box, expect }) => {
    const line = 'exec 3> >(true); wait $!; "$@" >&3';
    expect(await inShell(box, line, [COMMAND, "status", ...box.place]).ended).toMatchObject({ code: 0, stderr: "" });
  });
});

describe.concurrent("--pod-file", () => {
  const install = (box, line) => inShell(box, line, [COMMAND, "install", ...box.place]).ended;

  test.for([
    '"$@" --pod-file=<(head -c 20 pod.yaml; sleep 0.5; tail -c +21 pod.yaml)',
    'cat pod.yaml | "$@" --pod-file=-',
    '"$@" --pod-file=/dev/stdin <pod.yaml',
  ])("is read in %s", async (line, { box, expect }) => {
    box.write("pod.yaml", box.pod());
    expect(await install(box, line)).toMatchObject({ code: 0 });
    expect(box.live().spec.containers[0].args).toEqual([`--port=${box.port}`]);
  });

  test.for([
    ['"$@" --pod-file=/dev/zero', "cannot read /dev/zero: it is larger than"],
    ['yes | "$@" --pod-file=-', "cannot read stdin: it is larger than"],
    ['"$@" --pod-file=logs', "logs: EISDIR"],
  ])("is refused in %s", async ([line, words], { box, expect }) => {
    expect(await install(box, line)).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
    expect(box.has(LIVE)).toBe(false);
  });
});

test("KUBECONFIG's files are merged, as is honoured, and proxy-url is refused by name", async ({ box, expect }) => {
  const api = await fakeApi(box, { "GET /api/v1/pods": () => [200, { items: [] }] });
  const statusWith = (first) => {
    const env = { ...process.env, KUBECONFIG: `${box.write("first", first)}:${api.kubeconfig}` };
    return box.spawn([COMMAND, "status", "--all-nodes"], { env }).ended;
  };
  expect(await statusWith("users: [{ name: local, user: { token: mine, as: zoe } }]")).toMatchObject({ code: 0 });
  expect(api.requests.at(-1).headers).toMatchObject({ authorization: "Bearer mine", "impersonate-user": "zoe" });
  expect(await statusWith(kubeconfig(api.port, `proxy-url: http://127.0.0.1:${api.port}`))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("proxy-url is not supported"),
  });
});

test("completion is for the shell that is named, or is refused", async ({ box, expect }) => {
  const completion = (shell) =>
    box.spawn([COMMAND, "completion", shell], { env: { ...process.env, SHELL: "/bin/zsh" } }).ended;
  expect(await completion("bash")).toMatchObject({ code: 0, stderr: "", stdout: expect.stringContaining("COMPREPLY") });
  expect(await completion("zsh")).toMatchObject({ code: 0, stderr: "", stdout: expect.stringContaining("compdef") });
  expect(await completion("fish")).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining("not for fish"),
  });
});

describe.concurrent.runIf(process.getuid() === 0)("where the files belong to another user, as on Kubespray", () => {
  const KUBE = { uid: 990, gid: 991 };
  const handOver = (box) => execFileSync("chown", ["-hR", `${KUBE.uid}:${KUBE.gid}`, box.root]);

  /** Root with no more than the capabilities of a shipped pod. */
  function asIn(pod) {
    const { spec } = parse(fs.readFileSync(new URL(`../../manifests/${pod}`, import.meta.url), "utf8"));
    const added = spec.containers[0].securityContext.capabilities.add.map((name) => `+${name.toLowerCase()}`);
    return ["setpriv", `--bounding-set=-all,${added}`, "--no-new-privs"];
  }

  test("the monitor's pod falls back, and keeps the manifest's owner and mode", async ({ box, expect }) => {
    installBrokenRevision(box);
    box.write("lock", "");
    handOver(box);
    fs.chmodSync(box.path(LIVE), 0o640);
    box.spawn([...asIn("monitor-pod.yaml"), ...box.monitorCommand(8)]);
    await fellBack(box);
    expect(fs.statSync(box.path(LIVE))).toMatchObject({ ...KUBE, mode: 0o100640 });
  });

  test("the installer's pod installs, and prunes", async ({ box, expect }) => {
    for (const note of [1, 2]) await box.install(box.pod({ flags: [`--note=${note}`] }), "--copy");
    box.write("pod.yaml", box.pod());
    fs.chmodSync(box.path(LIVE), 0o640);
    handOver(box);
    const run = (...words) => box.spawn([...asIn("installer-pod.yaml"), COMMAND, ...words, ...box.place]).ended;
    expect(await run("install", `--pod-file=${box.path("pod.yaml")}`, "--copy")).toMatchObject({ code: 0, stderr: "" });
    expect(fs.statSync(box.path(LIVE))).toMatchObject({ ...KUBE, mode: 0o100640 });
    expect(await run("prune", "--keep=1")).toMatchObject({ code: 0, stderr: "" });
  });

  test("guard's pod undoes both kinds of edit, and keeps the owner and mode", async ({ box, expect }) => {
    box.write(FILE, box.pod(), 0o640);
    handOver(box);
    await guarded(box, () => box.spawn([...asIn("guard-pod.yaml"), COMMAND, "guard", ...box.place, ...box.watching]));
    for (const bad of ["kind: [", box.pod({ flags: ["--wrong"] })]) {
      expect((await edit(box, bad)).code).toBe(3);
      expect(fs.statSync(box.path(FILE))).toMatchObject({ ...KUBE, mode: 0o100640 });
    }
  });

  test.for(["manifests", FILE, "resources", "resources/web-startup-monitor", "resources/startup-monitor-guard"])(
    "status and wait without the right to read %s are errors",
    async (path, { box, expect }) => {
      fs.cpSync(new URL("../fixtures/format-1", import.meta.url), box.root, {
        recursive: true,
        verbatimSymlinks: true,
      });
      fs.renameSync(box.path("manifests/db.yaml"), box.path(FILE));
      const record = "resources/db-startup-monitor/guarded.json";
      box.write(record, box.read(record).replace("db.yaml", "web.yaml"));
      fs.chownSync(box.path(path), KUBE.uid, KUBE.gid);
      fs.chmodSync(box.path(path), 0o700);
      for (const command of ["status", "wait"]) {
        const line = ["setpriv", "--bounding-set=-all", COMMAND, command, ...box.place, ...box.observing];
        expect(await box.spawn(line).ended).toMatchObject({
          code: 1,
          stdout: "",
          stderr: expect.stringMatching(/^startup-monitor: .*EACCES.*\n$/),
        });
      }
    },
  );
});

describe.concurrent("guard", () => {
  test("is not paused by a pause.json that is corrupt, and says so", async ({ box, expect }) => {
    const PAUSE = "resources/startup-monitor-guard/pause.json";
    box.write(PAUSE, '{"formatVersion":1,"unt');
    const guard = await guarded(box);
    expect(JSON.parse(await guard.logged("pause.json is corrupt")).level).toBe(40);
    expect((await edit(box, box.pod({ flags: ["--wrong"] }))).code).toBe(3);
    const { stdout, stderr } = await box.run("status");
    expect([stdout, stderr]).toEqual([expect.stringContaining("guard running"), expect.stringContaining("corrupt")]);
    await box.run("resume");
    expect(box.has(PAUSE)).toBe(false);
  });

  test("is known to status from its first line on, also after a restart", async ({ box, expect }) => {
    box.write(FILE, box.pod());
    for (const _ of ["first start", "restart"]) {
      const guard = box.guard();
      await guard.logged("");
      expect(await box.status()).toMatchObject({ name: "web", phase: "Trial", revision: 1, watcher: "running" });
      await guard.stop();
    }
  });

  test("leaves a manifest past the limit alone, says so, and goes on afterwards", async ({ box, expect }) => {
    const guard = await guarded(box);
    const huge = `${box.pod()}list:\n${"- item\n".repeat(1_300_000)}`;
    expect((await box.install(huge)).stderr).toContain("over 512 KiB");
    const large = `${box.pod()}${"# comment\n".repeat(60_000)}`;
    expect(await edit(box, large)).toMatchObject({ code: 5, stdout: expect.stringContaining("over 512 KiB") });
    await guard.logged("web.yaml is left alone");
    expect(box.read(FILE) === large).toBe(true);
    expect((await edit(box, box.pod({ flags: ["--wrong"] }))).code).toBe(3);
  });

  test("works with a flock that has only BusyBox's flags", async ({ box, expect }) => {
    box.write("bin/flock", `#!/bin/sh\n${AS_BUSYBOX}\n`, 0o755);
    const env = { ...process.env, PATH: `${box.path("bin")}:${process.env.PATH}` };
    const run = (...words) => box.spawn([COMMAND, ...words, ...box.place, ...box.observing], { env });
    const guard = await guarded(box, () => run("guard", "--min-ready-duration=500ms"));
    const installer = box.spawn(["flock", box.path("lock"), "sh", "-c", "echo held; cat"]);
    await installer.logged("held");
    box.write(FILE, box.pod({ flags: ["--wrong"] }));
    expect((await run("wait", "--timeout=2s").ended).code).toBe(6);
    installer.child.stdin.end();
    expect((await run("wait").ended).code).toBe(3);
    expect(guard.lines.filter((line) => line.includes('"level":50'))).toEqual([]);
  });
});

test.concurrent("colour codes in a log, and a newline in a file's name, come out as clean text", async ({
  box,
  expect,
}) => {
  const file = "manifests/web\n\x1b[31mFORGED.yaml";
  box.write(file, box.pod());
  box.startKubelet();
  await box.guard().reached("Healthy");
  const outputs = async () => {
    const runs = [await box.run("wait"), await box.run("status")];
    return runs.map(({ stdout, stderr }) => stdout + stderr).join("\n");
  };
  const seen = [];
  box.write(file, box.pod({ flags: ["--print=\x1b[1;31mError:\x1b[0m no such \x1b[4mthing\x1b[m", "--exit=1"] }));
  expect((await box.run("wait")).stdout).toContain("Error: no such thing");
  expect(box.note(basename(file)).message).toContain("Error: no such thing");
  box.write(file, "kind: [");
  seen.push(await outputs());
  box.write(`${file}.bak`, box.pod());
  seen.push(await outputs());
  for (const text of seen) {
    expect(text).toContain("web FORGED.yaml");
    expect(text).not.toMatch(/\[31m|^FORGED/m);
  }
});
