import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import * as plane from "./support/control-plane.js";
import { COMMAND, RealNode } from "./support/real-node.js";

const { KUBECONFIG, LIVE, NAMESPACE } = plane;
const HEALTHY = "--probe-url=http://127.0.0.1:10248/healthz";
const BROKEN = "--probe-url=http://127.0.0.1:9/";
const REPORT_TO = `--report-to=operands.v1.example.com/${NAMESPACE}/my-operand`;
const GATE = `--operator-condition=${NAMESPACE}/my-operator`;
const SERVICE = [`--active-service=${NAMESPACE}/my-service`, "--active-label=example.com/node"];

const text = { type: "string" };
const condition = {
  type: "object",
  required: ["type", "status", "reason", "message", "lastTransitionTime"],
  properties: {
    type: text,
    status: text,
    message: text,
    reason: { ...text, pattern: "^[A-Za-z]\\w*$" },
    lastTransitionTime: { ...text, format: "date-time" },
  },
};
const conditions = { type: "array", items: condition };
const gateSchema = {
  type: "object",
  properties: { spec: { type: "object", properties: { conditions, overrides: conditions } } },
};
const foreign = (type) => ({
  type,
  status: "True",
  reason: "Theirs",
  message: "kept",
  lastTransitionTime: "2026-01-01T00:00:00Z",
});

let node;
const running = [];
const inNamespace = (name, more) => ({ name, namespace: NAMESPACE, ...more });
const get = (...what) => node.get("-n", NAMESPACE, ...what);

beforeAll(async () => {
  node = await RealNode.start();
  await plane.startControlPlane(node);
  await node.apply(
    plane.shipped("example-crd.yaml"),
    plane.definition("operatorconditions", "operators.coreos.com", "v2", "OperatorCondition", "Namespaced", gateSchema),
  );
  const spec = { conditions: [foreign("Other")], overrides: [foreign("Upgradeable")] };
  await node.until("the resources to be served", () =>
    node.apply(
      { apiVersion: "example.com/v1", kind: "Operand", metadata: inNamespace("my-operand") },
      { apiVersion: "operators.coreos.com/v2", kind: "OperatorCondition", metadata: inNamespace("my-operator"), spec },
    ),
  );
});
afterAll(() => node?.stop());
afterEach(async () => {
  for (const pidFile of running.splice(0)) await node.exec(["sh", "-c", `kill $(cat ${pidFile})`]);
});

const folders = (name) => [
  `--manifests-dir=/var/lib/${name}/manifests`,
  `--resource-dir=/var/lib/${name}`,
  `--node-name=${name}`,
];

/** Installs a revision of `web` on a node that is only a folder, and runs its monitor with the shipped permissions. */
async function monitor(name, revision, ...flags) {
  const place = [...folders(name), `--installer-lock-file=/var/lib/${name}/lock`];
  node.write(`/var/lib/${name}/manifests/.keep`, "");
  node.write(
    `/var/lib/${name}/web.yaml`,
    JSON.stringify(
      plane.hostPod(inNamespace("web", { uid: `${name}-${revision}` }), {}, {}, { terminationGracePeriodSeconds: 0 }),
    ),
  );
  await node.command("install", `--pod-file=/var/lib/${name}/web.yaml`, `--revision=${revision}`, ...place);
  // The log of a new pod spares the monitor its wait for the old one to be surely gone.
  const podLog = `/var/lib/${name}/pods/${NAMESPACE}_web-${name}_${name}-${revision}/web/0.log`;
  node.write(podLog, `${new Date().toISOString()} stdout F serving\n`);
  const log = `/var/lib/${name}/${revision}.log`;
  const command = [
    ...[
      COMMAND,
      "--target-name=web",
      `--revision=${revision}`,
      ...place,
      `--kubeconfig=${KUBECONFIG}`,
      `--log-file-path=${log}`,
    ],
    ...[`--pod-logs-dir=/var/lib/${name}/pods`, "--min-ready-duration=1s", "--fallback-timeout-duration=2s", ...flags],
  ];
  const [program, ...args] = node.inside(["sh", "-c", `echo $$ >${log}.pid; exec "$@"`, "sh", ...command]);
  spawn(program, args, { stdio: "ignore" });
  running.push(`${log}.pid`);
  const logged = (words) =>
    node.until(`"${words}" from ${name}`, () => existsSync(node.path(log)) && node.read(log).includes(words), 90_000);
  return { logged, done: () => logged("done:") };
}

test("--report-to writes each node's own entry, and clears what no longer holds", async () => {
  const entries = async () => (await get("operand/my-operand")).status.startupMonitor;
  await Promise.all([
    (await monitor("a1", 1, BROKEN, REPORT_TO)).done(),
    (await monitor("a2", 1, HEALTHY, REPORT_TO)).done(),
  ]);
  const before = await entries();
  expect(before.a1.web).toMatchObject({
    phase: "Failed",
    revision: 1,
    reason: "NetworkError",
    time: expect.any(String),
  });

  await (await monitor("a1", 2, HEALTHY, REPORT_TO)).done();
  const web = { name: "web", node: "a1", phase: "Healthy", revision: 2, lastKnownGood: 2, time: expect.any(String) };
  expect(await entries()).toEqual({ a1: { web }, a2: before.a2 });

  const { items } = await get("events", "--field-selector=involvedObject.name=web-a1");
  const events = items.map(({ type, reason, involvedObject }) => `${involvedObject.uid} ${type} ${reason}`);
  expect(events.toSorted()).toEqual(["a1-1 Warning Failed", "a1-2 Normal Healthy"]);
});

test("a missing permission is named, and does not keep the monitor from ending", async () => {
  const { logged, done } = await monitor("b1", 1, HEALTHY, `--report-to=operands.v1.example.com/${NAMESPACE}/theirs`);
  await logged("the permission to patch operands.example.com/status");
  expect(await done()).toBe(true);
});

test("the gate is held while any node holds it, however they race", async () => {
  const gate = () => get("operatorcondition/my-operator");
  const upgradeable = async () => (await gate()).spec.conditions.find(({ type }) => type === "Upgradeable");
  const hold = (name, ...flags) =>
    node.command("hold", GATE, `--kubeconfig=${KUBECONFIG}`, "--target-name=web", `--node-name=${name}`, ...flags);
  const names = ["c1", "c2", "c3", "c4"];
  expect((await Promise.all(names.map((name) => hold(name)))).map(({ code }) => code)).toEqual([0, 0, 0, 0]);
  expect(await upgradeable()).toMatchObject({
    status: "False",
    message: expect.stringContaining("c1/web, c2/web, c3/web, c4/web"),
  });

  const monitors = await Promise.all([
    monitor("c1", 1, HEALTHY, GATE),
    monitor("c2", 1, HEALTHY, GATE),
    monitor("c3", 1, BROKEN, GATE),
  ]);
  await Promise.all([...monitors.map(({ done }) => done()), hold("c4", "--release")]);
  expect(await upgradeable()).toMatchObject({ status: "False", message: expect.stringMatching(/of c3\/web$/) });

  await (await monitor("c3", 2, HEALTHY, GATE)).done();
  const { metadata, spec } = await gate();
  expect(spec).toEqual({
    conditions: [foreign("Other"), expect.objectContaining({ status: "True" })],
    overrides: [foreign("Upgradeable")],
  });
  expect(Object.keys(metadata.annotations).filter((key) => key.includes("hold"))).toEqual([]);
});

test("install closes the gate before it swaps", async () => {
  node.write("/var/lib/c5/manifests/.keep", "");
  const flags = [GATE, `--kubeconfig=${KUBECONFIG}`, ...folders("c5"), "--image=absent", "--target-name=web"];
  await plane.install(node, plane.apiServer(), "--startup-monitor=true", ...flags);
  expect((await get("operatorcondition/my-operator")).spec.conditions[1].message).toContain("c5/web");
});

test("--startup-monitor=auto counts control-plane nodes where there is no OpenShift", async () => {
  const addNode = (name) =>
    node.apply({
      apiVersion: "v1",
      kind: "Node",
      metadata: { name, labels: { "node-role.kubernetes.io/control-plane": "" } },
    });
  const auto = () =>
    plane.install(
      node,
      plane.apiServer(),
      "--startup-monitor=auto",
      "--image=absent",
      `--kubeconfig=${KUBECONFIG}`,
      "--dry-run",
    );
  await addNode("master1");
  expect((await auto()).stdout).toContain("with the monitor");
  await addNode("master2");
  expect((await auto()).stdout).toContain("without the monitor");
});

test("racing nodes agree on one for the Service, and it moves when that one fails", async () => {
  await node.apply({
    apiVersion: "v1",
    kind: "Service",
    metadata: inNamespace("my-service"),
    spec: { selector: { app: "web" }, ports: [{ port: 80 }] },
  });
  const ready = JSON.stringify({ status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] } });
  for (const name of ["d1", "d2"]) {
    const metadata = inNamespace(`web-${name}`, { labels: { app: "web", "example.com/node": name } });
    await node.apply(plane.hostPod(metadata, {}, {}, { nodeName: name, serviceAccountName: "startup-monitor" }));
    await node.kubectl("-n", NAMESPACE, "patch", "pod", metadata.name, "--subresource=status", "-p", ready);
  }
  const selector = async () => (await get("service/my-service")).spec.selector;

  const monitors = await Promise.all(["d1", "d2"].map((name) => monitor(name, 1, HEALTHY, ...SERVICE)));
  await Promise.all(monitors.map(({ done }) => done()));
  const active = (await selector())["example.com/node"];
  const [passive] = ["d1", "d2"].filter((name) => name !== active);
  expect(["d1", "d2"]).toContain(active);

  await (await monitor(passive, 2, HEALTHY, ...SERVICE)).done();
  expect(await selector()).toEqual({ app: "web", "example.com/node": active });

  await monitor(active, 2, BROKEN, ...SERVICE, "--on-failure=report");
  await node.until("the Service to move", async () => (await selector())["example.com/node"] === passive);
});

test("a verdict reached while the API is down arrives after it", async () => {
  await node.exec(["mv", LIVE, "/var/lib/away.yaml"]);
  await node.until(
    "the API server to end",
    async () => !(await node.exec(["ps", "-eo", "args"])).includes("/k8s/kube-apiserver"),
  );
  await (await monitor("e1", 1, BROKEN, REPORT_TO, "--on-failure=report")).logged('"phase":"Failed"');
  await node.exec(["cp", "/var/lib/away.yaml", LIVE]);

  const entry = await node.until(
    "the report",
    async () => (await get("operand/my-operand")).status.startupMonitor.e1?.web,
  );
  expect(entry.phase).toBe("Failed");
  const event = await node.until(
    "the Event",
    async () => (await get("events", "--field-selector=involvedObject.name=web-e1")).items[0],
  );
  expect(event.reason).toBe("Failed");
});
