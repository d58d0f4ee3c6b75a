import { status } from "@grpc/grpc-js";
import { expect } from "vitest";
import { until } from "../../demo/until.ts";
import { HostFiles } from "../../src/fs/host-files.ts";
import { Obstacles } from "../../src/probe/obstacles.ts";
import { skippableClock } from "../support/clock.js";
import { test } from "../support/fixture.js";
import { apiServerUsing, mockEtcd } from "../support/mock-etcd.js";
import { MockRuntime } from "../support/mock-runtime.js";

const MADE = { uid: "uid", createdAt: 0, containers: {} };
const podOf = (container, spec) => ({
  metadata: { name: "web" },
  spec: { containers: [{ name: "web", image: "absent:1", ...container }], ...spec },
});

/** Asks as the loop does, with a second of the clock for each turn, and gives what each turn found. */
async function watch(box, mock, pod, context, seconds, eachTurn = () => {}) {
  const skip = skippableClock();
  const runtime = mock?.client();
  await runtime?.hasImage("operand");
  const obstacles = new Obstacles(new HostFiles(box.root), () => runtime);
  const seen = [];
  for (let second = 0; second < seconds; second++) {
    eachTurn(second);
    const [found] = obstacles.find(pod, context);
    seen.push({ second, ...found });
    await new Promise((resolve) => setTimeout(resolve, 25));
    skip(1000);
  }
  return seen;
}

const pullsIn = (seen) => new Set(seen.map(({ pull }) => pull).filter(Boolean));

test("an absent image is named at once, and is not pulled before the kubelet would", async ({ box }) => {
  const mock = await MockRuntime.start(box);
  const runtime = mock.client();
  const found = (pod) => {
    const obstacles = new Obstacles(new HostFiles(undefined), () => runtime);
    return until("an obstacle", () => obstacles.find(pod, {})[0]);
  };
  expect(await found(podOf({ imagePullPolicy: "Never" }))).toEqual({
    kind: "image",
    pull: "never",
    message: "image absent:1 of container web is not on the node, and its imagePullPolicy is Never",
  });
  expect(await found(podOf())).toMatchObject({ pull: "unknown", message: expect.stringContaining("absent:1") });
  const init = podOf({ image: "operand" }, { initContainers: [{ name: "setup", image: "tools:1" }] });
  expect((await found(init)).message).toContain("tools:1 of container setup");
  expect(mock.requests("PullImage")).toEqual([]);
});

test("a pull fails once it has kept failing while nothing is downloaded", async ({ box }) => {
  const seen = await watch(box, await MockRuntime.start(box), podOf(), { made: MADE }, 80);
  const failed = seen.find(({ pull }) => pull === "failed");
  expect(failed.second).toBeGreaterThanOrEqual(25);
  expect(failed.message).toMatch(/cannot be pulled: absent:1: not found$/);
});

test("a tag that is always pulled can fail although the image is there", async ({ box }) => {
  const seen = await watch(box, await MockRuntime.start(box), podOf({ image: "operand" }), { made: MADE }, 80);
  expect(seen.find(({ pull }) => pull === "failed").message).toContain("imagePullPolicy Always");
});

test("a slow pull by the kubelet, with credentials that we lack, is seen to progress", async ({ box }) => {
  const mock = await MockRuntime.start(box);
  const download = (second) => {
    mock.downloads = [{ ref: "layer", offset: second }];
  };
  expect(pullsIn((await watch(box, mock, podOf(), { made: MADE }, 70, download)).slice(20))).toEqual(
    new Set(["progressing"]),
  );
});

test.for([
  ["a pull that goes on", () => new Promise(() => {}), "progressing"],
  [
    "a refusal that credentials could explain",
    () => Promise.reject({ code: status.UNKNOWN, details: "401 Unauthorized" }),
    "unknown",
  ],
  [
    "a registry that is out of reach",
    () => Promise.reject({ code: status.UNKNOWN, details: "lookup registry: no such host" }),
    "failed",
  ],
  ["CRI-O's word for that", () => Promise.reject({ code: status.UNKNOWN, details: "RegistryUnavailable" }), "failed"],
])("on a runtime that shows no downloads: %s", async ([, pull, expected], { box }) => {
  const mock = await MockRuntime.start(box);
  mock.handlers.ListStatuses = () => Promise.reject({ code: status.UNIMPLEMENTED });
  mock.handlers.PullImage = pull;
  const pulls = pullsIn(await watch(box, mock, podOf(), { made: MADE }, 80));
  expect(pulls).toContain(expected);
  expect(pulls.has("failed")).toBe(expected === "failed");
});

test("a refusal that takes a few seconds each time is no progress", async ({ box }) => {
  const mock = await MockRuntime.start(box);
  const refusals = [];
  mock.handlers.ListStatuses = () => Promise.reject({ code: status.UNIMPLEMENTED });
  mock.handlers.PullImage = () => new Promise((_, reject) => refusals.push(reject));
  const refuse = (second) => second % 4 === 0 && refusals.pop()?.({ code: status.UNKNOWN, details: "denied" });
  const seen = await watch(box, mock, podOf(), { made: MADE }, 60, refuse);
  expect(mock.requests("PullImage").length).toBeGreaterThan(2);
  expect(pullsIn(seen.slice(seen.findIndex(({ message }) => message?.includes("denied"))))).toEqual(
    new Set(["unknown"]),
  );
});

test("a volume is an obstacle until the pod has been made", async ({ box }) => {
  const volumes = [{ name: "policy", hostPath: { path: "/absent", type: "File" } }];
  const pod = podOf({ volumeMounts: [{ name: "policy", mountPath: "/policy" }] }, { volumes });
  const obstacles = new Obstacles(new HostFiles(box.root), () => undefined);
  expect(await until("an obstacle", () => obstacles.find(pod, {})[0])).toMatchObject({ kind: "volume" });
  await until("none", () => obstacles.find(pod, { made: MADE }).length === 0);
});

test("etcd is an obstacle only after it has kept refusing, and while the fallback's answers", async ({ box }) => {
  const skip = skippableClock();
  const etcd = await mockEtcd(box);
  const pod = apiServerUsing(etcd.url, { client: "stranger" });
  const obstacles = new Obstacles(new HostFiles(box.root), () => undefined);
  const context = { fallbackPod: apiServerUsing(etcd.url) };
  const began = performance.now();
  const found = await until("an obstacle", () => skip(500) ?? obstacles.find(pod, context)[0]);
  expect(performance.now() - began).toBeGreaterThan(8000);
  expect(found).toMatchObject({ kind: "etcd", message: expect.stringContaining(etcd.url) });

  etcd.close();
  await until("none", () => skip(500) ?? obstacles.find(pod, context).length === 0);
});
