import { expect } from "vitest";
import { Api } from "../../src/kube/api.ts";
import { credentialSource } from "../../src/kube/credentials.ts";
import { hook } from "../../src/report/hook.ts";
import { metrics } from "../../src/report/metrics.ts";
import { resource } from "../../src/report/resource.ts";
import { setHold } from "../../src/report/upgrade-gate.ts";
import { test } from "../support/fixture.js";
import { fakeApi } from "../support/servers.js";

const status = { name: "web", node: "node1", phase: "Healthy", revision: 2 };
const REF = { apiVersion: "a.b/v1", resource: "things", name: "x" };
const PATCH = "PATCH /apis/a.b/v1/things/x/status";

async function connect(box, routes) {
  const server = await fakeApi(box, routes);
  return { ...server, api: new Api(credentialSource(server.kubeconfig)) };
}

test("a hook that hangs is killed", async ({ box }) => {
  await expect(hook(box.write("hook", "#!/bin/sh\nsleep 600\n", 0o755), 50).deliver({ status })).rejects.toThrow(
    "killed",
  );
});

test("no text changes the structure of the metrics file, which has every target and guard's sign of life", async ({
  box,
}) => {
  const reporter = metrics(box.path("a.prom"), true);
  await reporter.deliver({ status, fallbacks: { 'a"} 1\nup{b="\\': 1 } });
  await reporter.deliver({ status: { ...status, name: "etcd" }, fallbacks: {} });
  const samples = box
    .read("a.prom")
    .trimEnd()
    .split("\n")
    .filter((line) => !line.startsWith("#"));
  for (const sample of samples) expect(sample).toMatch(/^startup_monitor_\w+(\{(\w+="([^"\\]|\\.)*",?)+\})? \d+$/);
  expect(samples.filter((sample) => /_revision\{|_alive_/.test(sample))).toHaveLength(3);
});

test("a schema that drops the entry is named", async ({ box }) => {
  const { api } = await connect(box, { [PATCH]: () => [200, { status: {} }] });
  await expect(resource(api, REF).deliver({ status })).rejects.toThrow("its schema drops");
});

test("a refusal by an API server that is still starting is worth another try", async ({ box }) => {
  const { api, routes } = await connect(box, {
    [PATCH]: () => [403, {}],
    "GET /readyz": () => [500, "[-]informer-sync failed"],
  });
  await expect(resource(api, REF).deliver({ status })).rejects.toMatchObject({ status: 503 });
  routes["GET /readyz"] = () => [200, "ok"];
  await expect(resource(api, REF).deliver({ status })).rejects.toThrow('permission to patch things.a.b/status "x"');
});

test("an operator's own hold on upgrades is neither reworded nor lifted", async ({ box }) => {
  const path = "/apis/operators.coreos.com/v2/namespaces/a/operatorconditions/b";
  const gate = { metadata: {}, spec: { conditions: [{ type: "Upgradeable", status: "False", reason: "Migrating" }] } };
  const { api, requests } = await connect(box, {
    [`GET ${path}`]: () => [200, gate],
    [`PATCH ${path}`]: () => [200, {}],
  });
  for (const holding of [true, false]) {
    await setHold(api, { namespace: "a", name: "b" }, status, holding);
    const { metadata, spec } = requests.at(-1).body;
    expect([Object.values(metadata.annotations), spec]).toEqual([[holding ? "node1/web" : null], gate.spec]);
    gate.metadata = metadata;
  }
});
