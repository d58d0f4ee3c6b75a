/** What `check` knows without a copy, what only a person knows, and what `doctor` makes of a broken node. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { changed } from "../node/support/changes.js";
import { untilChecksPass } from "../node/support/cluster-checks.js";
import { DRAFT, fileOf, GuardedNode } from "../node/support/guarded-node.js";
import { COMMAND } from "../node/support/real-node.js";
import { which } from "../node/support/tools.js";

const API_SERVER = "kube-apiserver";
const guarded = new GuardedNode();
const { json, withDraft, withFlags } = guarded;

let node;
beforeAll(async () => {
  node = await guarded.start();
});
afterAll(() => guarded.real?.stop());

const liveFlags = () => parse(node.read(fileOf(API_SERVER))).spec.containers[0].command;
const problems = async () => {
  const failed = (await json("doctor")).checks.filter(({ status }) => status === "problem");
  return failed.map(({ check, message }) => `${check}: ${message}`).join("\n");
};

/** As kOps has it, but with nothing on standard output. */
const behindRunner = (...flags) =>
  changed(node, {
    name: API_SERVER,
    flags,
    mounts: [{ path: "/var/log/kube-apiserver.log", type: "FileOrCreate" }],
    change(container, pod) {
      const [program, ...args] = container.command;
      container.command = ["/go-runner"];
      container.args = ["--log-file=/var/log/kube-apiserver.log", `/bin/${program}`, ...args];
      container.volumeMounts.push({ name: "runner", mountPath: "/go-runner" });
      pod.spec.volumes.push({ name: "runner", hostPath: { path: which("kube-log-runner") } });
    },
  });

describe("an edit that check refuses", () => {
  test.for([
    ["a misspelt hostNetwork", () => withFlags().replace("hostNetwork:", "hostNetwrok:"), /did you mean hostNetwork\?/],
    ["no hostNetwork", () => withFlags().replace(/ +hostNetwork: true\n/, ""), /spec\.hostNetwork is not true/],
    ["a port that moved without its probes", () => withFlags("--secure-port=8443"), /asks port 6443, but .* 8443/],
    ["an unknown flag behind /go-runner", () => behindRunner("--nope"), /unknown flag: --nope/],
  ])("with %s is undone long before the timeout, for the same cause", async ([, edit, cause]) => {
    await untilChecksPass(node, [API_SERVER]);
    const message = expect.stringMatching(cause);
    expect(await withDraft("check", edit())).toMatchObject({ code: 7, message });
    node.write(fileOf(API_SERVER), edit());
    expect(await json("wait", `--target-name=${API_SERVER}`, "--timeout=150s")).toMatchObject({ code: 3, message });
  });

  test("is not one that only adds /go-runner", async () => {
    expect(await withDraft("check", behindRunner())).toMatchObject({ result: "Passed" });
    const absent = behindRunner().replace("- /go-runner", "- /bin/go-runner");
    expect(await withDraft("check", absent)).toMatchObject({ code: 7, reason: "StartError" });
  });
});

describe("a wrong OIDC client id", () => {
  const OIDC = ["--oidc-issuer-url=https://127.0.0.1:5556", "--oidc-client-id=wrong"];

  test("goes back when --verify fails", async () => {
    await untilChecksPass(node, [API_SERVER]);
    const verify =
      "--verify=kubectl --kubeconfig=/dev/null -s https://127.0.0.1:6443 --insecure-skip-tls-verify --token=id-token get nodes";
    expect(await withDraft("apply", withFlags(...OIDC), "--check=false", verify)).toMatchObject({
      code: 3,
      reason: "VerifyFailed",
      message: expect.stringMatching(/exit code 1: error: You must be logged in/),
    });
    expect(liveFlags()).not.toContain(OIDC[1]);
  });

  test("goes back unconfirmed, although the node has rebooted", async () => {
    await untilChecksPass(node, [API_SERVER]);
    node.write(DRAFT, withFlags(...OIDC));
    await node.exec(["sh", "-c", `${COMMAND} apply ${DRAFT} --check=false --confirm-within=45s >/dev/null 2>&1 &`]);
    await node.until("the question", async () => (await node.status(API_SERVER)).awaits === "confirm");
    await node.reboot();
    await node.until("the fallback", async () => (await node.status(API_SERVER)).phase === "FellBack");
    expect(await node.status(API_SERVER)).toMatchObject({ reason: "NotConfirmed" });
    expect(liveFlags()).not.toContain(OIDC[1]);
  });

  test("stays once it is confirmed", async () => {
    await untilChecksPass(node, [API_SERVER]);
    const applying = withDraft("apply", withFlags(...OIDC), "--check=false", "--confirm-within=5m");
    await node.until("the question", async () => (await node.status(API_SERVER)).awaits === "confirm");
    expect(await json("confirm")).toMatchObject({ code: 0, phase: "Healthy" });
    expect(await applying).toMatchObject({ code: 0 });
    expect(liveFlags()).toContain(OIDC[1]);
  });
});

describe("doctor", () => {
  test("finds a frozen guard in its pod", async () => {
    await untilChecksPass(node);
    expect(await problems()).not.toMatch(/^(guard|pod|kubelet-access|last-known-good):/m);
    const pid = (await node.exec(["pgrep", "-of", "main.js guard|startup-monitor guard"])).trim();
    await node.exec(["kill", "-STOP", pid]);
    const found = await problems();
    await node.exec(["kill", "-CONT", pid]);
    expect(found).toContain("guard: guard is frozen");
  });

  test("finds a kubelet that the API refuses, and an API that is down in a trial", async () => {
    node.write(fileOf(API_SERVER), withFlags("--authorization-mode=RBAC"));
    await node.until("the API to be down", async () => /on trial, and is not healthy/.test(await problems()));
    await node.until("the refusal", async () =>
      /kubelet-access: the API refuses the kubelet \(403/.test(await problems()),
    );
    expect(await json("wait", `--target-name=${API_SERVER}`)).toMatchObject({ code: 3 });
  });

  test("and status find a kubelet that reads another folder", async () => {
    await node.exec(["mkdir", "/etc/kubelet.d"]);
    await node.configureKubelet({ staticPodPath: "/etc/kubelet.d" });
    const cause = "the kubelet reads /etc/kubelet.d, not /etc/kubernetes/manifests";
    expect(await problems()).toContain(cause);
    expect((await node.command("status")).stdout).toContain(cause);
  });
});
