import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { describe } from "vitest";
import { parse, stringify } from "yaml";
import { freePort } from "../../demo/free-port.ts";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { MockRuntime } from "../support/mock-runtime.js";
import { COMMAND } from "../support/sandbox.js";

const FILE = "manifests/web.yaml";
const NO_TIMER = "--fallback-timeout-duration=1h";
const never = () => new Promise(() => {});

async function guarded(box, pod, ...flags) {
  box.write(FILE, pod);
  const guard = box.guard(NO_TIMER, ...flags);
  await guard.reached("Healthy");
  return guard;
}

async function followingRuntime(box, exitOf) {
  const runtime = await MockRuntime.start(box);
  runtime.follow(box.startKubelet(), exitOf);
  return runtime;
}

/** Gives the verdict from guard's log. */
function edit(box, { lines }, contents) {
  const before = lines.length;
  box.write(FILE, contents);
  const verdict = () => lines.slice(before).find((line) => /"phase":"(Healthy|FellBack|Failed)"/.test(line));
  return until("a verdict", verdict).then(JSON.parse, (error) => {
    throw new Error(`${error.message} in:\n${lines.join("\n")}`);
  });
}

describe.concurrent("with a runtime", () => {
  test("an exit that no log explains is quoted, at the second start", async ({ box, expect }) => {
    const runtime = await followingRuntime(box, (exitCode) => ({ exitCode, reason: "OOMKilled" }));
    const guard = await guarded(box, box.pod(), runtime.flag);
    expect(await edit(box, guard, box.pod({ flags: ["--exit=137"] }))).toMatchObject({
      phase: "FellBack",
      reason: "CrashLooping",
      message: expect.stringContaining("OOMKilled, exit code 137"),
    });
  });

  test("an image that is never pulled is undone at once", async ({ box, expect }) => {
    const runtime = await followingRuntime(box);
    const guard = await guarded(box, box.pod(), runtime.flag);
    expect(await edit(box, guard, box.pod({ image: "absent:1", imagePullPolicy: "Never" }))).toMatchObject({
      phase: "FellBack",
      reason: "NeverStartedUp",
      message: expect.stringMatching(/absent:1.*Never/),
    });
  });

  test("a pull that fails for want of credentials is named, and waited for", async ({ box, expect }) => {
    const runtime = await followingRuntime(box);
    runtime.handlers.ListStatuses = () => Promise.reject({ code: 12 });
    runtime.handlers.PullImage = () => Promise.reject({ code: 2, details: "401 Unauthorized" });
    const guard = await guarded(box, box.pod(), runtime.flag, "--image-pull-timeout=4s");
    expect(await edit(box, guard, box.pod({ image: "private:1" }))).toMatchObject({
      phase: "FellBack",
      reason: "NeverStartedUp",
      message: expect.stringMatching(/private:1.*401 Unauthorized/),
    });
    expect(JSON.parse(await guard.logged("private:1")).phase).toBe("Trial");
  });

  test("a pod with only an exec probe is judged both ways", async ({ box, expect }) => {
    const runtime = await followingRuntime(box);
    runtime.handlers.ExecSync = ({ cmd }) => (cmd[0] === "true" ? {} : { exitCode: 1, stdout: Buffer.from("no") });
    const probedBy = (...command) => box.pod({ readinessProbe: { exec: { command } } });
    const guard = await guarded(box, probedBy("true"), runtime.flag, "--fallback-timeout-duration=12s");
    expect(await edit(box, guard, probedBy("true", "again"))).toMatchObject({ phase: "Healthy", revision: 2 });
    expect(await edit(box, guard, probedBy("false"))).toMatchObject({
      phase: "FellBack",
      reason: "NotReady",
      message: expect.stringContaining("exited with code 1: no"),
    });
  });

  test("a good edit has no failure's reason while its pod is to come", async ({ box, expect }) => {
    const runtime = await MockRuntime.start(box);
    const kubelet = box.startKubelet();
    runtime.follow(kubelet);
    const guard = await guarded(box, box.pod(), runtime.flag);
    await kubelet.stop();
    box.write(FILE, box.pod({ flags: ["--note=good"] }));
    await guard.logged("revision 2 is on trial");
    const status = await box.status();
    expect([status.phase, status.reason]).toEqual(["Trial", undefined]);

    runtime.follow(box.startKubelet());
    await guard.logged("revision 2 is healthy");
    expect(guard.lines.filter((line) => JSON.parse(line).reason)).toEqual([]);
  });
});

describe.concurrent("verdicts come from the logs when the socket", () => {
  const SOCKETS = {
    "is absent": [() => {}, "there is no socket"],
    refuses: [(box, runtime) => killedListener(box, runtime.socket), "does not answer"],
    "accepts, and says nothing": [
      (box, runtime) => {
        const server = createServer((socket) => socket.on("error", () => {}).unref()).listen(runtime.socket);
        box.onEnd(() => void server.close());
      },
      "does not answer",
    ],
    "never ends a call": [
      (_, runtime) => {
        for (const method of Object.keys(runtime.handlers)) runtime.handlers[method] = never;
        return runtime.listen();
      },
      "does not answer",
    ],
  };

  /** A process that is killed leaves its socket behind. */
  async function killedListener(box, socket) {
    const script = 'net.createServer().listen(process.argv[1], () => console.log("listening"))';
    const listener = box.spawn([process.execPath, "--eval", script, socket]);
    await listener.logged("listening");
    await listener.stop();
  }

  test.for(Object.entries(SOCKETS))("%s", async ([, [prepare, warning]], { box, expect }) => {
    const runtime = new MockRuntime(box);
    await prepare(box, runtime);
    box.startKubelet();
    const guard = await guarded(box, box.pod(), runtime.flag);
    expect(await edit(box, guard, box.pod({ flags: ["--wrong"] }))).toMatchObject({
      phase: "FellBack",
      message: expect.stringContaining("unknown flag: --wrong"),
    });
    expect(await edit(box, guard, box.pod({ flags: ["--note=good"] }))).toMatchObject({ phase: "Healthy" });
    await guard.logged(warning);
    expect(guard.lines.filter((line) => line.includes(warning))).toHaveLength(1);
  });
});

describe.concurrent("of a node's sockets", () => {
  const KUBELET = "kind: KubeletConfiguration\ncontainerRuntimeEndpoint: unix:///run/own.sock\n";

  test.for([
    ["a usual one is asked", {}, "/run/containerd/containerd.sock"],
    ["the kubelet's is asked", { config: KUBELET }, "/run/own.sock"],
    ["the named one is asked", { config: KUBELET, flag: "unix:///run/named.sock" }, "/run/named.sock"],
    ["none is asked, on request", { config: KUBELET, flag: "none" }, undefined],
  ])("%s", async ([, { config, flag }, expected], { box, expect }) => {
    const paths = ["/run/containerd/containerd.sock", "/run/own.sock", "/run/named.sock"];
    const runtimes = await Promise.all(paths.map((path) => MockRuntime.start(box, `host${path}`)));
    if (config) box.write("host/var/lib/kubelet/config.yaml", config);
    box.write(FILE, box.pod());
    box.startKubelet();
    // With --host-root, every socket that is looked for is inside the sandbox.
    const flags = [...box.watching.filter((each) => !/runtime-endpoint/.test(each)), `--host-root=${box.path("host")}`];
    if (flag) flags.push(`--runtime-endpoint=${flag}`);
    await box.spawn([COMMAND, "guard", ...box.place, ...flags]).reached("Healthy");
    const asked = () => paths.filter((_, index) => runtimes[index].calls.length > 0);
    if (expected) await until("a call", () => asked().length > 0);
    expect(asked()).toEqual(expected ? [expected] : []);
  });
});

describe.concurrent("a server that has closed its port and runs on", () => {
  /** A running pod of `program`, whose manifest the test writes. No kubelet ever replaces it. */
  async function lingering(box, runtime, program) {
    const port = await freePort();
    const server = createHttpServer((_, response) => response.end());
    await once(server.listen(port, "127.0.0.1"), "listening");
    const close = () => server.close().closeAllConnections();
    box.onEnd(close);
    const at = Date.now() - 60_000;
    const { id } = runtime.addContainer(runtime.addSandbox({ name: program, uid: program, at }), { at });
    box.logRun({ name: program, uid: program, at: new Date(at), lines: ["serving"] });
    const manifest = (revision) => {
      const args = [`--secure-port=${port}`, `--v=${revision}`];
      const pod = parse(box.pod({ name: program, port, revision, command: [program], args }));
      return stringify({ ...pod, spec: { ...pod.spec, hostNetwork: true } });
    };
    return { id, name: program, close, manifest };
  }

  const stopped = (runtime) => runtime.requests("StopContainer").map(({ containerId }) => containerId);

  /** Many more turns than it takes to stop one. */
  function outlast({ lines }) {
    const refusals = () => lines.filter((line) => line.includes('"contact":"refused"')).map((line) => JSON.parse(line));
    return until("6 s of refusals", () => Date.parse(refusals().at(-1).time) - Date.parse(refusals()[0].time) > 6000);
  }

  async function guardOf(box, runtime, servers, ...flags) {
    for (const { name, manifest } of servers) box.write(`manifests/${name}.yaml`, manifest(1));
    const guard = box.guard(NO_TIMER, runtime.flag, "-v=4", ...flags);
    const healthy = () => guard.lines.filter((line) => line.includes("revision 1 is healthy"));
    await until("their adoption", () => healthy().length === servers.length);
    return guard;
  }

  function replace(box, { name, manifest, close }) {
    box.write(`manifests/${name}.yaml`, manifest(2));
    close();
  }

  test("is stopped by guard if it is kube-apiserver, and never if it is etcd", async ({ box, expect }) => {
    const runtime = await MockRuntime.start(box);
    const servers = [await lingering(box, runtime, "etcd"), await lingering(box, runtime, "kube-apiserver")];
    const guard = await guardOf(box, runtime, servers);
    for (const server of servers) replace(box, server);
    await guard.logged("stopped the previous kube-apiserver");
    await outlast(guard);
    expect(stopped(runtime)).toEqual([servers[1].id]);
  });

  test.for([
    ["while its manifest has not changed", [], (_, { close }) => close()],
    ["with --stop-lingering=false", ["--stop-lingering=false"], replace],
  ])("is left alone by guard %s", async ([, flags, act], { box, expect }) => {
    const runtime = await MockRuntime.start(box);
    const server = await lingering(box, runtime, "kube-apiserver");
    const guard = await guardOf(box, runtime, [server], ...flags);
    act(box, server);
    await outlast(guard);
    expect(stopped(runtime)).toEqual([]);
  });

  test.for([[[]], [["--stop-lingering"]]])(
    "is stopped by the monitor only on request: %j",
    async ([flags], { box, expect }) => {
      const runtime = await MockRuntime.start(box);
      const { id, name, manifest, close } = await lingering(box, runtime, "kube-apiserver");
      box.store(1, manifest(1), name);
      box.markGood(1, name);
      box.installAsOpenShift(2, manifest(2), name);
      close();
      const monitor = box.monitor(2, `--target-name=${name}`, NO_TIMER, runtime.flag, "-v=4", ...flags);
      await (flags.length > 0 ? monitor.logged("stopped the previous") : outlast(monitor));
      expect(stopped(runtime)).toEqual(flags.length > 0 ? [id] : []);
    },
  );
});

describe.concurrent("the monitor's pod", () => {
  async function installed(box, ...flags) {
    const { stderr } = await box.install(box.pod(), "--startup-monitor", "--image=startup-monitor", ...flags);
    const { containers, volumes } = box.live("web-startup-monitor-pod.yaml").spec;
    return { stderr, args: containers[0].args.join(" "), paths: volumes.map(({ hostPath }) => hostPath.path) };
  }

  test("gets the socket, and may stop a server, only when install is told so", async ({ box, expect }) => {
    const plain = await installed(box);
    expect(plain.args).not.toMatch(/runtime-endpoint|stop-lingering/);
    expect(plain.paths.filter((path) => !path.startsWith(box.root))).toEqual(["/var/log/pods"]);

    const { args, paths } = await installed(
      box,
      "--force",
      "--runtime-endpoint=unix:///run/own/own.sock",
      "--stop-lingering",
    );
    expect(args).toMatch(/--stop-lingering.* --runtime-endpoint=unix:\/\/\/run\/own\/own\.sock/);
    expect(paths).toEqual([...plain.paths, "/run/own"]);
  });

  test("cannot stop a server without the socket, and install says so", async ({ box, expect }) => {
    const { stderr, paths } = await installed(box, "--stop-lingering", "--runtime-endpoint=none");
    expect(stderr).toContain("no effect without --runtime-endpoint");
    expect(paths.filter((path) => !path.startsWith(box.root))).toEqual(["/var/log/pods"]);
  });
});
