import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { LingeringServer } from "../../src/probe/lingering.ts";
import { skippableClock } from "../support/clock.js";
import { test } from "../support/fixture.js";
import { MockRuntime } from "../support/mock-runtime.js";
import { serve } from "../support/servers.js";

/** Observes a replacement for up to 30 s of the clock, and gives how long it took to stop a container, and which. */
async function replace(box, { program = "kube-apiserver", flags = [], hostNetwork = true, startedAt = 1000 } = {}) {
  const skip = skippableClock();
  const mock = await MockRuntime.start(box);
  const old = mock.addSandbox({ name: "server", uid: "old" });
  mock.addContainer(old, { name: "sidecar", at: 1000 });
  mock.addContainer(mock.addSandbox({ name: "server", uid: "other" }), { at: 1000 });
  const server = mock.addContainer(old, { at: startedAt });
  const containers = [{ name: "server", command: [program, `--secure-port=${box.port}`, ...flags] }];
  const pod = { metadata: { name: "server", namespace: "demo" }, spec: { hostNetwork, containers } };
  const runtime = mock.client();
  await runtime.sandboxes(pod);

  const reports = [];
  const lingering = new LingeringServer(runtime, (message) => reports.push(message));
  const began = performance.now();
  while (performance.now() - began < 30_000 && reports.length === 0) {
    lingering.observe({ pod, uid: "old" });
    await sleep(15);
    skip(250);
  }
  const stopped = mock.requests("StopContainer").map(({ containerId }) => containerId);
  return { afterMs: performance.now() - began, stopped, server };
}

test.for([
  [[], 2000],
  [["--shutdown-delay-duration=10s"], 10_000],
  [["--shutdown-watch-termination-grace-period", "0.2m"], 12_000],
])("with %j, only the previous server is stopped, after %d ms", async ([flags, leastMs], { box }) => {
  const { afterMs, stopped, server } = await replace(box, { flags });
  expect(stopped).toEqual([server.id]);
  expect(afterMs).toBeGreaterThanOrEqual(leastMs);
});

test.for([
  ["etcd", { program: "etcd" }],
  ["another program", { program: "nginx" }],
  ["a server in a network of its own", { hostNetwork: false }],
  ["a drain that cannot be read", { flags: ["--shutdown-delay-duration=$(DELAY)"] }],
  ["a server that started after the change", { startedAt: Date.now() + 3_600_000 }],
])("%s is never stopped", async ([, options], { box }) => {
  expect((await replace(box, options)).stopped).toEqual([]);
});

test("a server whose port is open is never stopped", async ({ box }) => {
  await serve(box, () => {}, { port: box.port });
  expect((await replace(box)).stopped).toEqual([]);
});
