import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { hostPod } from "../node/support/control-plane.js";
import { IMAGE } from "../node/support/images.js";
import { initWithKubeadm } from "../node/support/kubeadm.js";
import { MANIFESTS, NODE, RealNode } from "../node/support/real-node.js";

const NUDGE = "startup-monitor.static-pods.openshift.io/nudge";
const STARTS = "/var/lib/starts";
const BROKEN = "echo Error: unknown flag: --x; exit 1";

let node;
beforeAll(async () => {
  node = await RealNode.start();
  await initWithKubeadm(node);
  const { stdout } = await node.command("guard", "--print-manifest", `--image=${IMAGE}`, "--min-ready-duration=5s");
  node.write(`${MANIFESTS}/startup-monitor-guard.yaml`, stdout);
  await node.until("guard", async () => (await node.status("kube-apiserver")).lastKnownGood === 1);
});
afterEach(() => signalApi("CONT"));
afterAll(() => node?.stop());

/** A frozen API server hangs as one with no etcd does. */
const signalApi = (signal) => node.exec(["pkill", `-${signal}`, "-x", "kube-apiserver"]);
const wait = (name) => node.command("wait", name);
const mirrorDeletions = (name) =>
  node.read("/var/log/kubelet.log").split(`"Deleting a mirror pod" pod="default/${name}-${NODE}"`).length;

/** Each start of the pod adds its nudge to a file. */
function save(name, port, script) {
  const container = {
    command: ["sh", "-c", `echo "$NUDGE" >>/starts/${name}; ${script}`],
    env: [{ name: "NUDGE", valueFrom: { fieldRef: { fieldPath: `metadata.annotations['${NUDGE}']` } } }],
    readinessProbe: { httpGet: { host: "127.0.0.1", port, path: "/hostname" } },
  };
  const pod = hostPod({ name }, container, { "/starts": STARTS }, { terminationGracePeriodSeconds: 12 });
  node.write(`${MANIFESTS}/${name}.yaml`, stringify(pod));
}

async function adopt(name, port, script) {
  node.write(`${STARTS}/${name}`, "");
  save(name, port, script);
  expect(await wait(name)).toMatchObject({ code: 0 });
  await node.until("its mirror pod", () => node.get("pod", `${name}-${NODE}`));
}

test("an edit is not accepted on the answers of the one before it, whose pod the kubelet made late", async () => {
  // As process 1 it ignores SIGTERM, and so answers for all of its grace period.
  const serving = (words) => `echo ${words}; exec httpd -f -p 127.0.0.1:8081 -h /etc`;
  await adopt("web", 8081, serving("first"));
  const deletions = mirrorDeletions("web");
  save("web", 8081, serving("superseded"));
  await node.until("the first pod's end", async () => !(await node.answers("http://127.0.0.1:8081/hostname")));
  await signalApi("STOP");
  await node.until("the kubelet's call to the API", () => mirrorDeletions("web") > deletions);
  expect(node.podLog("_web-")).not.toContain("superseded");

  save("web", 8081, BROKEN);
  await node.until("the superseded pod", () => node.podLog("_web-").includes("superseded"));
  await signalApi("CONT");
  expect(await wait("web")).toMatchObject({ code: 3, stdout: expect.stringContaining("unknown flag: --x") });
  expect(await node.status("web")).toMatchObject({ revision: 3, lastKnownGood: 1 });
});

test("a fallback does not end on the answers of an earlier nudge, whose pod the kubelet made late", async () => {
  const starts = () => node.read(`${STARTS}/site`).split("\n").filter(Boolean);
  const liveNudge = () => parse(node.read(`${MANIFESTS}/site.yaml`)).metadata.annotations?.[NUDGE];
  await adopt("site", 8082, "trap 'sleep 1; exit' TERM; httpd -f -p 127.0.0.1:8082 -h /etc & wait");
  save("site", 8082, BROKEN);
  await node.until("the fallback", () => node.read(`${MANIFESTS}/site.yaml`).includes("fallback-reason"));
  await signalApi("STOP");
  await node.until("a nudged pod", () => starts().length > 0);
  expect(starts()).not.toContain(liveNudge());

  await signalApi("CONT");
  expect(await wait("site")).toMatchObject({ code: 3 });
  expect(starts().at(-1)).toBe(liveNudge());
});
