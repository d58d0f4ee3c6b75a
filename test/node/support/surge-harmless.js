/** That a surge pod does no harm. The old server stops at once here, so that each change is short. */
import { spawn } from "node:child_process";
import { renameSync } from "node:fs";
import { dirname } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { HostFiles } from "../../../src/fs/host-files.ts";
import { memoryBeforeEviction } from "../../../src/kubelet/capacity.ts";
import { hasReusePort } from "../../../src/surge/forwarder.ts";
import { AUDIT_FOLDER, AUDIT_LOGGING, makeChange } from "./changes.js";
import { ADDRESS } from "./clients.js";
import { DRAFT } from "./guarded-node.js";
import { COMMAND, RESOURCES } from "./real-node.js";
import { badEdit, goodEdit } from "./surge-changes.js";
import { LIVE, NAME, SurgeNode } from "./surge-node.js";
import { UNNOTICED } from "./surge-suites.js";

const GUARD_FLAGS = ["--min-ready-duration=3s"];
const REAL_READYZ = "https://127.0.0.2:6443/readyz";
const MIB = 2 ** 20;

export function testHarmless(home) {
  const surge = new SurgeNode(home);
  let node;
  const verdict = () => surge.json("wait", NAME);
  const restart = (...flags) => node.command("restart", NAME, "--check=false", ...flags);
  const untilReady = () => node.until("the real server", () => node.answers(REAL_READYZ));
  const kill = (pids) => node.exec(["sh", "-c", `kill -KILL ${pids.join(" ")}`]);
  const surgeLogs = () => node.list("/var/log/pods").filter((name) => name.includes("surge"));

  /** Gives the result, once it is seen that the kubelet made no surge pod meanwhile. */
  async function withNoSurgePod(change) {
    const earlier = surgeLogs();
    const seen = new Set();
    const timer = setInterval(() => surgeLogs().map((name) => earlier.includes(name) || seen.add(name)), 200);
    const result = await change().finally(() => clearInterval(timer));
    expect([...seen]).toEqual([]);
    return result;
  }

  /** Gives the way to kill it. */
  function startApply(text) {
    node.write(DRAFT, text);
    const [program, ...args] = node.inside([COMMAND, "apply", DRAFT, "--check=false"]);
    spawn(program, args, { stdio: "ignore" });
    return async () => kill(await surge.processes("main.js apply"));
  }

  beforeAll(async () => {
    node = await surge.boot((pod) => {
      pod.spec.terminationGracePeriodSeconds = 3;
      makeChange(pod, { ...AUDIT_LOGGING, flags: [...AUDIT_LOGGING.flags, "--shutdown-delay-duration=0s"] });
    });
    await surge.startGuard(...GUARD_FLAGS);
  });
  beforeEach(() => surge.settle());
  afterAll(() => surge.stop());

  test("it is audited and shown, is not adopted, and has gone before --verify runs", async () => {
    const service = await node.get("service", "kubernetes");
    const listings = async () => (await node.get("endpoints,endpointslice", "kubernetes")).items;
    const [, before] = await listings();
    const onlyTheRealServer = `--verify=! ss -ltn | grep -F ${ADDRESS.node}:6443`;
    const { outcome, ...seen } = await surge.measure(async () => {
      const applying = surge.withDraft("apply", goodEdit(node), "--check=false", onlyTheRealServer);
      await surge.untilServing();
      expect((await node.command("status")).stdout).toMatch(/a surge pod of revision \d+ is serving the clients/);
      await node.until("the Service to be filled again, with no real server", async () => {
        const [{ subsets }, slice] = await listings();
        const isRefilled =
          subsets && slice.endpoints && slice.metadata.resourceVersion !== before.metadata.resourceVersion;
        return isRefilled && !(await node.answers(REAL_READYZ));
      });
      await node.kubectl("get", "configmap", "asked-of-the-surge-pod", "--ignore-not-found");
      return applying;
    });
    expect(outcome).toMatchObject({ code: 0, surge: { phase: "Served" } });
    expect(seen).toMatchObject(UNNOTICED);
    expect([surge.surgeManifests(), await surge.surgeProcesses()]).toEqual([[], []]);
    expect(node.read(`${AUDIT_FOLDER}/audit.surge.log`)).toContain("asked-of-the-surge-pod");
    expect(node.read(`${AUDIT_FOLDER}/audit.log`)).not.toContain("asked-of-the-surge-pod");
    expect(node.list(RESOURCES).filter((name) => name.includes("surge"))).toEqual([]);
    expect(await node.get("service", "kubernetes")).toEqual(service);
  });

  test("one serves for an editor that restarts the pod by renaming its file", async () => {
    const text = node.read(LIVE);
    renameSync(node.path(LIVE), node.path("/etc/kubernetes/backup.yaml"));
    node.write(LIVE, `# a comment\n${text}`);
    await node.until("a surge pod to start", () => surge.surgeManifests().length > 0);
    await surge.untilNoSurgePod();
    expect(await verdict()).toMatchObject({ phase: "Healthy" });
  });

  test("whoever moves the manifest away finds no server running, and none starts when it is back", async () => {
    const [live, away] = [LIVE, "/etc/kubernetes/away.yaml"].map((path) => node.path(path));
    const good = node.read(LIVE);
    node.write(LIVE, badEdit(node, "image"));
    await surge.untilServing();
    renameSync(live, away);
    await node.until(
      "every server to stop",
      async () => (await surge.processes("^kube-apiserver ")).length === 0,
      15_000,
    );
    const result = await withNoSurgePod(() => surge.save(NAME, good));
    expect(result).toMatchObject({ phase: "Healthy", surge: { message: "kube-apiserver.yaml was moved away" } });
  });

  test("a pause ends it, and there is none during one", async () => {
    const good = node.read(LIVE);
    node.write(LIVE, badEdit(node, "image"));
    await surge.untilServing();
    await node.command("pause");
    await surge.untilNoSurgePod();
    node.write(DRAFT, good);
    const { stdout } = await withNoSurgePod(() =>
      node.command("apply", DRAFT, "--check=false", "--yes").finally(untilReady),
    );
    expect(stdout).toContain("no surge pod: guard is paused");
    await node.command("resume");
  });

  test("there is none with --surge=false", async () => {
    const result = await withNoSurgePod(() => restart("--surge=false"));
    expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining("turned off by --surge=false") });
  });

  test("there is none where the node lacks room for a second server", async () => {
    const free = memoryBeforeEviction({ evictionHard: { "memory.available": 0 } }, new HostFiles("/"));
    await node.configureKubelet({ evictionHard: { "memory.available": String(Math.round(free - 200 * MIB)) } });
    const result = await withNoSurgePod(restart).finally(() => node.configureKubelet({}));
    expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/no surge pod: the node has too little/) });
  });

  test("one that is killed changes no verdict, and is not started again", async () => {
    node.write(LIVE, goodEdit(node));
    await surge.untilServing();
    await kill(await surge.surgeProcesses());
    const result = await withNoSurgePod(verdict);
    expect(result).toMatchObject({ phase: "Healthy" });
    expect(await node.answers(`https://${ADDRESS.node}:6443/readyz`)).toBe(true);
  });

  test("a guard that is killed starts another, and gives the same verdict", async () => {
    node.write(LIVE, badEdit(node, "image"));
    await surge.untilServing();
    const [first] = await surge.surgeProcesses();
    await surge.killGuard();
    await node.until("the first to stop", async () => !(await surge.surgeProcesses()).includes(first));
    await surge.untilServing();
    expect(await verdict()).toMatchObject({ phase: "FellBack", reason: "NeverStartedUp", surge: { phase: "Served" } });
  });

  test("no client notices that apply is killed", async () => {
    const { outcome, ...seen } = await surge.measure(async () => {
      const killApply = startApply(badEdit(node, "flag"));
      await node.until("the change", () => node.read(LIVE).includes("oidc-isuer-url"));
      await killApply();
      return verdict();
    });
    expect(outcome).toMatchObject({ phase: "FellBack", reason: "CrashLooping", surge: { phase: "Served" } });
    expect(seen).toMatchObject(UNNOTICED);
  });

  test("with no guard it dies with apply, and a guard that starts takes over", async () => {
    await surge.stopGuard();
    const killApply = startApply(badEdit(node, "image"));
    await node.until("the change", () => node.read(LIVE).includes("tolbox"));
    expect(await surge.surge()).toMatchObject({ phase: "Serving" });
    await killApply();
    await node.until("the surge pod to stop", async () => (await surge.surgeProcesses()).length === 0, 15_000);
    expect(await surge.surge()).toBeUndefined();
    await surge.startGuard(...GUARD_FLAGS);
    await surge.untilServing();
    expect(await verdict()).toMatchObject({ phase: "FellBack", surge: { phase: "Served" } });
  });

  test("it does not outlive its deadline, and a command on an older Node.js says why it has none", async () => {
    await surge.stopGuard();
    const slowly = ["--fallback-timeout-duration=20s", "--min-ready-duration=50s", "--output=json"];
    const [late] = JSON.parse((await restart(...slowly)).stdout).targets;
    expect(late).toMatchObject({
      phase: "Healthy",
      surge: { message: "the change took over 40 s" },
    });

    if (!hasReusePort()) {
      const { nodejs } = node;
      node.nodejs = dirname(process.execPath);
      const result = await withNoSurgePod(() => restart(...GUARD_FLAGS));
      node.nodejs = nodejs;
      expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining("it needs Node.js 22.12 or later") });
    }
    await surge.startGuard(...GUARD_FLAGS);
  });

  test("there is none for a change to a data setting", async () => {
    const encrypting = surge.withFlags("--encryption-provider-config=/etc/kubernetes/config/encryption.yaml");
    node.write(LIVE, encrypting);
    const { code, stdout } = await withNoSurgePod(() => node.command("wait", NAME));
    expect(stdout).toContain("no surge pod: the change touches a data setting (encryption)");
    expect(code).toBe(0);
  });
}
