import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { describe } from "vitest";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { COMMAND } from "../support/sandbox.js";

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

test.runIf(process.getuid() === 0)("a fallback keeps the manifest's owner and mode", async ({ box, expect }) => {
  installBrokenRevision(box);
  fs.chownSync(box.path(LIVE), 990, 991);
  fs.chmodSync(box.path(LIVE), 0o640);
  box.monitor(8);
  await fellBack(box);
  expect(fs.statSync(box.path(LIVE))).toMatchObject({ uid: 990, gid: 991, mode: 0o100640 });
});
