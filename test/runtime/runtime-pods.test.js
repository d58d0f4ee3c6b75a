import { expect } from "vitest";
import { until } from "../../demo/until.ts";
import { RuntimePods } from "../../src/runtime/runtime-pods.ts";
import { skippableClock } from "../support/clock.js";
import { test } from "../support/fixture.js";
import { MockRuntime } from "../support/mock-runtime.js";

const POD = { metadata: { name: "web", namespace: "demo" }, spec: { containers: [{ name: "web" }] } };
const RUNNING = { kind: "running" };
const logged = (uid, ...runs) => ({ uid, createdAt: 900, containers: { web: runs } });
const reads = (pods, logs, expected) => expect.poll(() => pods.read(POD, logs), { timeout: 20_000 }).toEqual(expected);

test("the runtime adds statuses and runs to the logs, whose times and errors stay", async ({ box }) => {
  const mock = await MockRuntime.start(box);
  const sandbox = mock.addSandbox({ uid: "new", at: 1000 });
  mock.addContainer(sandbox, { at: 2000, exit: { exitCode: 137, reason: "OOMKilled" } });
  mock.addContainer(sandbox, { at: 3000, restart: 1 });
  mock.addContainer(sandbox, { at: 4000, name: "sidecar" }).state = "CONTAINER_CREATED";
  mock.addSandbox({ uid: "removed" }).state = "SANDBOX_NOTREADY";
  const first = { restart: 0, startedAt: 2100, lastError: { kind: "fatal", line: "no" } };
  const logs = [logged("gone", { restart: 0, startedAt: 5 }), logged("new", first)];

  const runs = [
    { ...first, status: { kind: "exited", code: 137, reason: "OOMKilled" } },
    { restart: 1, startedAt: 3000, status: RUNNING },
  ];
  const pods = new RuntimePods(mock.client());
  await reads(pods, logs, [
    logs[0],
    { uid: "new", createdAt: 900, stopped: false, containers: { web: runs, sidecar: [] } },
  ]);
  sandbox.state = "SANDBOX_NOTREADY";
  await reads(pods, logs, [logs[0], expect.objectContaining({ uid: "new", stopped: true })]);
  mock.stop();
  await reads(pods, logs, logs);
});

test("the runtime alone lists the pod, and one that has never shown it says nothing", async ({ box }) => {
  const mock = await MockRuntime.start(box);
  const pods = new RuntimePods(mock.client());
  expect(await pods.read(POD, undefined)).toBeUndefined();
  expect(pods.running()).toBeUndefined();

  mock.addContainer(mock.addSandbox({ at: 1000 }), { at: 2000 });
  const containers = { web: [{ restart: 0, startedAt: 2000, status: RUNNING }] };
  await reads(pods, undefined, [{ uid: "uid", createdAt: 1000, stopped: false, containers }]);
  mock.stop();
  await reads(pods, [], undefined);
});

test("a stopped pod does not turn up when the logs of the others go", async ({ box }) => {
  const mock = await MockRuntime.start(box);
  const stopped = Object.assign(mock.addSandbox({ uid: "stopped" }), { state: "SANDBOX_NOTREADY" });
  mock.addContainer(stopped, { restart: 3, exit: { exitCode: 1 } });
  mock.addSandbox({ uid: "current" });
  const pods = new RuntimePods(mock.client());
  for (const logs of [[], undefined]) {
    const listed = await until("a listing", async () => (await pods.read(POD, logs)) !== logs && pods.read(POD, logs));
    expect(listed.map(({ uid }) => uid)).toEqual(["current"]);
  }
});

test("a runtime that hangs is not waited for, and its last word is not used for long", async ({ box }) => {
  const skip = skippableClock();
  const mock = await MockRuntime.start(box);
  mock.addContainer(mock.addSandbox());
  const pods = new RuntimePods(mock.client());
  const logs = [logged("uid", { restart: 0, startedAt: 1 })];
  await until("a status", async () => (await pods.read(POD, logs))[0].containers.web[0].status);

  let release;
  mock.handlers.ListContainers = () => new Promise((resolve) => (release = resolve));
  await until("the call that hangs", async () => (await pods.read(POD, logs)) && release);
  const calls = mock.requests("ListContainers").length;
  skip(2500);
  expect(await pods.read(POD, logs)).toEqual(logs);
  expect(mock.requests("ListContainers")).toHaveLength(calls);
});

test("a pod that has settled is listed seldom, and at once when its logs show a start", async ({ box }) => {
  const skip = skippableClock();
  const mock = await MockRuntime.start(box);
  mock.addContainer(mock.addSandbox());
  const pods = new RuntimePods(mock.client());
  const logs = [logged("uid", { restart: 0, startedAt: 1 })];
  await until("a listing", async () => (await pods.read(POD, logs)) && pods.running());
  skip(31_000);
  await until("another", async () => (await pods.read(POD, logs)) && pods.running());

  const calls = mock.requests("ListContainers").length;
  for (let turn = 0; turn < 5; turn++) await pods.read(POD, logs);
  expect(mock.requests("ListContainers")).toHaveLength(calls);
  await pods.read(POD, [logged("uid", { restart: 1, startedAt: 2 })]);
  await until("a new listing", () => mock.requests("ListContainers").length > calls);
  expect(mock.requests("ContainerStatus")).toHaveLength(1);
});
