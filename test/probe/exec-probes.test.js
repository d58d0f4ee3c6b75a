import { status } from "@grpc/grpc-js";
import { expect } from "vitest";
import { until } from "../../demo/until.ts";
import { prober } from "../../src/probe/prober.ts";
import { RuntimePods } from "../../src/runtime/runtime-pods.ts";
import { skippableClock } from "../support/clock.js";
import { test } from "../support/fixture.js";
import { MockRuntime } from "../support/mock-runtime.js";

const HEALTHY = { kind: "healthy", identified: false };
const CHECK = { exec: { command: ["check", "$(MODE)", "$$(MODE)"] }, timeoutSeconds: 7 };

async function podWith(box, probes) {
  const mock = await MockRuntime.start(box);
  const container = mock.addContainer(mock.addSandbox());
  const containers = [{ name: "web", env: [{ name: "MODE", value: "deep" }], ...probes }];
  const pod = { metadata: { name: "web", namespace: "demo" }, spec: { containers } };
  const runtimePods = new RuntimePods(mock.client());
  const ask = prober({ name: "web", node: "node1", nodeIp: "127.0.0.1", runtimePods, warn() {} });
  const read = () => runtimePods.read(pod, undefined);
  await until("a listing", read);
  const probe = (uid = "uid") => ask(pod, { proven: false, timeoutMs: 4000, uid });
  return { mock, container, read, probe };
}

test("an exec probe passes, is run once in its period, and fails with its output", async ({ box }) => {
  const skip = skippableClock();
  const { mock, container, probe } = await podWith(box, { livenessProbe: CHECK, readinessProbe: { ...CHECK } });
  expect([await probe(), await probe()]).toEqual([HEALTHY, HEALTHY]);
  const cmd = ["check", "deep", "$(MODE)"];
  expect(mock.requests("ExecSync")).toEqual([{ containerId: container.id, cmd, timeout: 7 }]);

  mock.handlers.ExecSync = () => ({ exitCode: 3, stderr: Buffer.from("no leader\n") });
  skip(10_000);
  expect(await probe()).toMatchObject({
    contact: "answered",
    cause: { reason: "NotReady", message: "the exec probe of container web exited with code 3: no leader" },
  });
});

test("the previous pod does not answer for the one that was asked about", async ({ box }) => {
  const { mock, probe } = await podWith(box, { readinessProbe: CHECK });
  expect(await probe("newer")).toMatchObject({ contact: "refused" });
  expect(mock.requests("ExecSync")).toEqual([]);
});

test.for([
  ["readinessProbe", status.UNKNOWN, { cause: { message: expect.stringContaining("could not be run: no such file") } }],
  ["livenessProbe", status.UNKNOWN, { kind: "unprobeable" }],
  ["livenessProbe", status.DEADLINE_EXCEEDED, { contact: "hung" }],
])("a %s that ends with status %d", async ([kind, code, expected], { box }) => {
  const { mock, probe } = await podWith(box, { [kind]: CHECK });
  mock.handlers.ExecSync = () => Promise.reject({ code, details: "no such file" });
  expect(await probe()).toMatchObject(expected);
});

test("a timeout in CRI-O's words is a timeout too", async ({ box }) => {
  const { mock, probe } = await podWith(box, { readinessProbe: CHECK });
  mock.handlers.ExecSync = () => ({ exitCode: -1, stderr: Buffer.from("command timed out") });
  expect(await probe()).toMatchObject({ contact: "hung", cause: { message: expect.stringContaining("in time") } });
});

test.for([
  [0, "unprobeable"],
  [1, "unhealthy"],
])("once the runtime has gone, a probe that last exited with %d is %s", async ([exitCode, kind], { box }) => {
  const { mock, read, probe } = await podWith(box, { readinessProbe: CHECK });
  mock.handlers.ExecSync = () => ({ exitCode });
  await probe();
  mock.stop();
  await until("no listing", async () => !(await read()));
  expect(await probe()).toMatchObject({ kind });
  expect(await probe("newer")).toEqual({ kind: "unprobeable" });
});

test("a pod with a network of its own is probed at its address", async ({ box }) => {
  const { mock, read, probe } = await podWith(box, { readinessProbe: { tcpSocket: { port: box.port } } });
  mock.sandboxes[0].network = { ip: "127.0.0.9" };
  await until("its address", async () => (await read()) && (await probe()).cause.message.includes("127.0.0.9"));
  expect(mock.requests("PodSandboxStatus").at(-1)).toEqual({ podSandboxId: mock.sandboxes[0].id });
});
