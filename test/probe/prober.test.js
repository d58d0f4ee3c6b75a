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
