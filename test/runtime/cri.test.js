import { symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { expect } from "vitest";
import { until } from "../../demo/until.ts";
import { HostFiles } from "../../src/fs/host-files.ts";
import { RuntimeUnavailable } from "../../src/runtime/connection.ts";
import { findSocket, socketPathOf } from "../../src/runtime/endpoint.ts";
import { test } from "../support/fixture.js";
import { MockRuntime } from "../support/mock-runtime.js";

const POD = { metadata: { name: "web", namespace: "demo" }, spec: { containers: [{ name: "web" }] } };

test("lists one pod's sandboxes and containers, and reads an exit", async ({ box }) => {
  const mock = await MockRuntime.start(box);
  mock.addContainer(mock.addSandbox({ name: "web-2" }));
  mock.addContainer(mock.addSandbox({ namespace: "other" }));
  const sandbox = mock.addSandbox({ uid: "u1", at: 1000 });
  const exit = { exitCode: 128, reason: "StartError", message: "exec: \x1b[31m not found\ntoken=abc", startedAt: 0 };
  const { id } = mock.addContainer(sandbox, { restart: 2, at: 2000, exit });
  const runtime = mock.client();

  expect(await runtime.sandboxes(POD)).toEqual([{ id: sandbox.id, uid: "u1", ready: true, createdAt: 1000 }]);
  expect(await runtime.containers(POD)).toEqual([
    { id, sandboxId: sandbox.id, name: "web", restart: 2, state: "CONTAINER_EXITED", createdAt: 2000 },
  ]);
  const { status, startedAt } = await runtime.status(id);
  expect(status).toMatchObject({ kind: "exited", code: 128, reason: "StartError" });
  expect(status.message).toMatch(/^exec: +not found token=\[redacted\]$/);
  expect(startedAt).toBeUndefined();
  expect(await runtime.status("removed")).toEqual({});
  expect([await runtime.hasImage("operand"), await runtime.hasImage("absent")]).toEqual([true, false]);
});

test.for([
  ["StartError", true],
  ["ContainerCannotRun", true],
  ["Error", undefined],
])("an exit for %s says whether the program never ran", async ([reason, neverRan], { box }) => {
  const mock = await MockRuntime.start(box);
  const { id } = mock.addContainer(mock.addSandbox({}), { exit: { exitCode: 128, reason } });
  expect((await mock.client().status(id)).status.neverRan).toBe(neverRan);
});

test.concurrent("a runtime that hangs is asked once, then left alone, and asked again later", async ({ box }) => {
  const mock = await MockRuntime.start(box);
  const working = mock.handlers.ListPodSandbox;
  mock.handlers.ListPodSandbox = () => new Promise(() => {});
  const warnings = [];
  const runtime = mock.client((problem) => warnings.push(problem));
  await expect(runtime.sandboxes(POD)).rejects.toThrow(RuntimeUnavailable);
  await expect(runtime.containers(POD)).rejects.toThrow(RuntimeUnavailable);
  expect(mock.requests("ListContainers")).toEqual([]);

  mock.handlers.ListPodSandbox = working;
  await until("an answer", () => runtime.sandboxes(POD));
  expect(warnings).toEqual([expect.stringContaining(`does not answer on ${mock.socket}`), undefined]);
});

test.concurrent("a runtime that was restarted is found again", async ({ box }) => {
  const mock = await MockRuntime.start(box);
  const runtime = mock.client();
  await runtime.sandboxes(POD);
  mock.stop();
  await expect(runtime.sandboxes(POD)).rejects.toThrow();
  await mock.listen();
  expect(await until("an answer", () => runtime.sandboxes(POD))).toEqual([]);
});

async function socketAt(box, path) {
  box.write(`host${path}.neighbour`, "");
  const server = createServer();
  await new Promise((resolve) => server.listen(box.path("host", path), resolve));
  box.onEnd(() => server.close());
  return box.path("host", path);
}

test("the socket is the named one, then the kubelet's, then crictl's, then a usual one", async ({ box }) => {
  const found = (named) => findSocket(new HostFiles(box.path("host")), named);
  const containerd = await socketAt(box, "/run/containerd/containerd.sock");
  expect(found()).toBe(containerd);
  const crio = await socketAt(box, "/run/crio/crio.sock");
  expect(found()).toBe(crio);

  const [a, b, c] = [await socketAt(box, "/run/a"), await socketAt(box, "/run/b"), await socketAt(box, "/run/c")];
  box.write("host/etc/crictl.yaml", "runtime-endpoint: unix:///run/a\n");
  expect(found()).toBe(a);
  box.write("host/var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\ncontainerRuntimeEndpoint: /var/run/b\n");
  expect(found()).toBeUndefined();
  symlinkSync("/run", box.path("host/var/run"));
  expect(found()).toBe(b);
  box.write("host/var/lib/kubelet/kubeadm-flags.env", 'ARGS="--v=2 --container-runtime-endpoint=unix:///run/c"\n');
  expect(found()).toBe(c);
  expect(found("/run/a")).toBe(a);
  expect(found(crio)).toBe(crio);
  expect(found(box.path("host/etc/crictl.yaml"))).toBeUndefined();
});

test.for([
  ["unix:///run/x.sock", "/run/x.sock"],
  ["unix:/run/x.sock", "/run/x.sock"],
  ["/run/x.sock", "/run/x.sock"],
  ["unix://run/x.sock", undefined],
  ["tcp://localhost:3735", undefined],
  ["", undefined],
])("the endpoint %j names the socket %j", ([endpoint, path]) => {
  expect(socketPathOf(endpoint)).toBe(path);
});
