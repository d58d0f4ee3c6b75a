import { expect } from "vitest";
import { credentialSource } from "../../src/kube/credentials.ts";
import { prober } from "../../src/probe/prober.ts";
import { test } from "../support/fixture.js";
import { fakeApi, mirrorPod, serve } from "../support/servers.js";

const QUESTION = { proven: false, timeoutMs: 20_000 };
const podOf = (...containers) => ({
  metadata: { name: "web", namespace: "demo", labels: { revision: "8" } },
  spec: { containers },
});
const probe = (pod, question = QUESTION, options = {}) =>
  prober({ name: "web", node: "node1", nodeIp: "127.0.0.1", warn() {}, ...options })(pod, question);

test("runs every probe of every container, with named ports and headers", async ({ box }) => {
  const seen = [];
  const port = await serve(box, (request, response) => {
    seen.push(`${request.url} ${request.headers.host}`);
    response.writeHead(request.url === "/livez" ? 399 : 200).end();
  });
  const first = {
    ports: [{ name: "probe-port", containerPort: port }],
    startupProbe: { httpGet: { port: "probe-port", path: "livez", httpHeaders: [{ name: "Host", value: "web" }] } },
    readinessProbe: { httpGet: { port, path: "/readyz?a=b" } },
  };
  expect(await probe(podOf(first, { livenessProbe: { tcpSocket: { port } } }))).toEqual({
    kind: "healthy",
    identified: false,
  });
  expect(seen.toSorted()).toEqual(["/livez web", `/readyz?a=b 127.0.0.1:${port}`]);
  expect(await probe(podOf(first, { livenessProbe: { tcpSocket: { port: box.port } } }))).toMatchObject({
    contact: "refused",
  });
  expect((await probe(podOf({ livenessProbe: { httpGet: { port: "nameless" } } }))).cause.message).toContain(
    "no such port as nameless",
  );
  expect(await probe(podOf({ livenessProbe: { exec: {} } }))).toEqual({ kind: "unprobeable" });
});

test("gives up on an answer that hangs, and cuts off one that never ends", async ({ box }) => {
  const port = await serve(box, (request, response) => {
    response.writeHead(500).write("[-]etcd failed\n");
    const flood = () => response.write("x".repeat(65_536), (error) => error || flood());
    if (request.url === "/endless") flood();
  });
  const at = (path) => podOf({ readinessProbe: { httpGet: { port, path } } });
  expect(await probe(at("/hang"), { timeoutMs: 100 })).toMatchObject({
    contact: "hung",
    cause: { reason: "NetworkError" },
  });
  expect((await probe(at("/endless"))).cause.message).toMatch(/answered 500: \[-\]etcd failed$/);
});

const PODS = "GET /api/v1/namespaces/demo/pods";
const listing = (...items) => ({ [PODS]: () => [200, { items }] });
const failing = (route) => ({ [route]: () => [500, "no"] });

test.for([
  ["UnexpectedRevision", listing(mirrorPod(7))],
  ["PodNotRunning", listing(mirrorPod(8, { nodeName: "node2" }))],
  ["PodListError", failing(PODS)],
  ["InvalidPod", listing(mirrorPod("x"))],
  ["EtcdUnhealthy", failing("GET /healthz/etcd")],
  ["Unhealthy", failing("GET /healthz")],
  ["NotReady", failing("GET /readyz")],
  ["PodNodReady", listing(mirrorPod(8, { ready: false }))],
])("gives OpenShift's reason %s", async ([reason, routes], { box }) => {
  const api = await fakeApi(box, { ...listing(mirrorPod(8)), ...routes });
  const answer = await probe(podOf({}), QUESTION, {
    name: "kube-apiserver",
    credentials: credentialSource(api.kubeconfig),
  });
  expect(answer.cause.reason).toBe(reason);
});

test("asks this node's API server, although the kubeconfig names a load balancer", async ({ box }) => {
  const api = await fakeApi(box, listing(mirrorPod(8)));
  box.write("kubeconfig", box.read("kubeconfig").replace(/server: .*\n.*/, "server: https://localhost-recovery:1"));
  const pod = podOf({ readinessProbe: { httpGet: { scheme: "HTTPS", port: api.port } } });
  expect(await probe(pod, QUESTION, { name: "kube-apiserver", credentials: credentialSource(api.kubeconfig) })).toEqual(
    { kind: "healthy", identified: true },
  );
});

test("asks kube-apiserver for its version once, and again when its answer or its pod changes", async ({ box }) => {
  const server = { status: 200, gitVersion: "v1.33.4", asked: 0 };
  const port = await serve(box, (request, response) => {
    if (request.url === "/version") response.end(JSON.stringify({ ...server, asked: server.asked++ }));
    else if (server.status) response.writeHead(server.status).end();
    else request.socket.destroy();
  });
  const pod = podOf({ command: ["kube-apiserver"], image: "api@sha256:00", readinessProbe: { httpGet: { port } } });
  const ask = prober({ name: "web", node: "node1", nodeIp: "127.0.0.1", warn() {} });
  const after = async (change, uid) => {
    Object.assign(server, change);
    const { version } = await ask(pod, { ...QUESTION, wantsVersion: true, uid });
    return [version, server.asked];
  };
  expect(await after({})).toEqual(["1.33", 1]);
  expect(await after({})).toEqual(["1.33", 1]);
  expect(await after({ status: 500, gitVersion: "v1.34.0" })).toEqual(["1.34", 2]);
  expect(await after({ status: undefined })).toEqual([undefined, 2]);
  expect(await after({ status: 500, gitVersion: "v1.35.0" })).toEqual(["1.35", 3]);
  expect(await after({ gitVersion: "v1.36.0" }, "another-pod")).toEqual(["1.36", 4]);
});
