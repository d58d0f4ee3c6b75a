import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { describe, expect } from "vitest";
import { until } from "../../demo/until.ts";
import { credentialSource } from "../../src/kube/credentials.ts";
import { runManifestProbes, timeoutOf } from "../../src/probe/manifest-probes.ts";
import { prober } from "../../src/probe/prober.ts";
import { test } from "../support/fixture.js";
import { certificate, fakeApi, serve } from "../support/servers.js";

const NODE_IP = "127.0.0.2";
const HEALTHY = { kind: "healthy", identified: false };
const podOf = (readinessProbe, spec) => ({
  metadata: { name: "web" },
  spec: { containers: [{ name: "web", readinessProbe }], ...spec },
});
const probe = (pod, { timeoutMs = 20_000, ...options } = {}) =>
  prober({ name: "web", node: "node1", nodeIp: NODE_IP, warn() {}, ...options })(pod, { proven: true, timeoutMs });
const get = (httpGet, options) => probe(podOf({ httpGet }), options);
const ok = (_request, response) => response.end("ok");

describe("a probe with no host", () => {
  test.for([
    ["httpGet", true, NODE_IP, "healthy"],
    ["tcpSocket", true, NODE_IP, "healthy"],
    ["httpGet", true, "127.0.0.1", "unhealthy"],
    ["tcpSocket", true, "127.0.0.1", "unhealthy"],
    ["httpGet", false, NODE_IP, "healthy"],
    ["httpGet", false, "127.0.0.1", "healthy"],
  ])("%s with hostNetwork %s, of a server on %s, is %s", async ([handler, hostNetwork, host, kind], { box }) => {
    const port = await serve(box, ok, { host, port: box.port });
    expect((await probe(podOf({ [handler]: { port } }, { hostNetwork }))).kind).toBe(kind);
  });

  test("reports the address that listens, and not the one that refuses", async ({ box }) => {
    const port = await serve(box, (_request, response) => response.writeHead(401).end(), {
      host: NODE_IP,
      port: box.port,
    });
    expect(await get({ port })).toMatchObject({ contact: "answered", status: 401 });
  });

  test("differs from one that has a host, which goes nowhere else", async ({ box }) => {
    const port = await serve(box, ok, { host: NODE_IP, port: box.port });
    expect(await get({ host: "127.0.0.1", port })).toMatchObject({ contact: "refused" });
  });
});

describe("the timeout", () => {
  test.for([
    [[15], 4000, 15_000],
    [[1, 15, undefined], 4000, 15_000],
    [[1], 4000, 4000],
    [[15], 400, 400],
    [[2 ** 31 - 1], 4000, 300_000],
  ])("of probes with timeoutSeconds %j, asked for %i ms, is %i ms", ([seconds, asked, expected]) => {
    expect(
      timeoutOf(
        seconds.map((timeoutSeconds) => ({ timeoutSeconds })),
        asked,
      ),
    ).toBe(expected);
  });

  test("lets a slow server answer, also where two probes are one request, or a URL stands in", async ({ box }) => {
    const port = await serve(box, (_request, response) => setTimeout(() => response.end(), 1500));
    const pod = podOf({ httpGet: { port } });
    pod.spec.containers[0].livenessProbe = { httpGet: { port }, timeoutSeconds: 30 };
    const url = new URL(`http://127.0.0.1:${port}`);
    const answers = await Promise.all([
      probe(pod, { timeoutMs: 1000 }),
      probe(pod, { timeoutMs: 1000, url }),
      probe(pod, { timeoutMs: 100 }),
    ]);
    expect(answers).toMatchObject([HEALTHY, HEALTHY, { contact: "hung" }]);
  });
});

describe("a redirect", () => {
  /** `/3/404` is redirected three times, and then answers 404. */
  const countingDown = (request, response) => {
    const [left, status] = request.url.split("/").slice(1).map(Number);
    response.writeHead(left > 0 ? 302 : status, { location: `/${left - 1}/${status}` }).end();
  };

  test.for([
    ["/1/200", HEALTHY],
    ["/1/404", { status: 404, cause: { message: expect.stringContaining("/0/404 answered 404") } }],
    ["/9/200", HEALTHY],
    ["/10/200", { cause: { message: expect.stringContaining("redirected 10 times") } }],
    ["/0/304", HEALTHY],
  ])("%s is judged by its last answer", async ([path, expected], { box }) => {
    expect(await get({ port: await serve(box, countingDown), path })).toMatchObject(expected);
  });

  test("is followed to another port and scheme, and not to another host", async ({ box }) => {
    const hosts = [];
    const failing = (request, response) => {
      hosts.push(request.headers.host);
      response.writeHead(500).end();
    };
    const secure = await serve(box, failing, { tls: certificate(box, "web", "web") });
    const port = await serve(box, (request, response) =>
      response.writeHead(307, { location: `https:/${request.url}:${secure}/` }).end(),
    );
    expect(await get({ port, path: "/localhost" })).toEqual(HEALTHY);
    const httpHeaders = [{ name: "Host", value: "web" }];
    expect(await get({ port, path: "/127.0.0.1", httpHeaders })).toMatchObject({ status: 500 });
    expect(hosts).toEqual([`127.0.0.1:${secure}`]);
  });
});

describe("the connection", () => {
  test("is a new one, so a server that has stopped listening fails", async ({ box }) => {
    const server = http.createServer(ok).listen(box.port, "127.0.0.1");
    await once(server, "listening");
    box.onEnd(() => server.closeAllConnections());
    expect(await get({ port: box.port })).toEqual(HEALTHY);
    // Unlike HTTP's own close, this leaves idle connections open.
    net.Server.prototype.close.call(server);
    expect(await get({ port: box.port })).toMatchObject({ contact: "refused" });
  });

  test("is kept for a while between routine probes, and never gives a failure", async ({ box }) => {
    const clientPorts = [];
    let failsOnce = false;
    const server = http.createServer(({ socket }, response) => {
      clientPorts.push(socket.remotePort);
      response.writeHead(failsOnce ? 500 : 200).end();
      failsOnce = false;
    });
    await once(server.listen(box.port, "127.0.0.1"), "listening");
    box.onEnd(() => server.closeAllConnections());
    const ask = prober({ name: "web", node: "node1", nodeIp: "127.0.0.1", warn() {} });
    const pod = podOf({ httpGet: { port: box.port } });
    const routine = () => ask(pod, { timeoutMs: 20_000, isRoutine: true });

    await until("a connection to be used twice", async () => {
      expect(await routine()).toEqual(HEALTHY);
      return new Set(clientPorts).size < clientPorts.length;
    });
    failsOnce = true;
    expect([await routine(), await routine()]).toEqual([HEALTHY, HEALTHY]);
    net.Server.prototype.close.call(server);
    await until("the listener to be missed", async () => (await routine()).contact === "refused", { everyMs: 500 });
  });

  test("that the server closes after each answer causes no warning", async ({ box }) => {
    const port = await serve(box, (_, response) => response.setHeader("connection", "close").end());
    const warnings = [];
    const note = ({ name }) => warnings.push(name);
    process.on("warning", note);
    box.onEnd(() => process.off("warning", note));
    const ask = prober({ name: "web", node: "node1", nodeIp: "127.0.0.1", warn() {} });
    for (let asked = 0; asked < 20; asked++) {
      expect(await ask(podOf({ httpGet: { port } }), { timeoutMs: 20_000, isRoutine: true })).toEqual(HEALTHY);
    }
    expect(warnings).toEqual([]);
  });

  test("to the API server is a new one in each turn", async ({ box }) => {
    const api = await fakeApi(box);
    const options = { name: "kube-apiserver", credentials: credentialSource(api.kubeconfig) };
    expect([await probe(podOf(), options), await probe(podOf(), options)]).toEqual([HEALTHY, HEALTHY]);
    expect(api.requests).toHaveLength(6);
    expect(new Set(api.requests.map(({ clientPort }) => clientPort)).size).toBe(2);
  });

  test("to an API server that says no is kept, and cannot say that it is healthy", async ({ box }) => {
    const api = await fakeApi(box);
    const ask = prober({
      name: "kube-apiserver",
      node: "node1",
      credentials: credentialSource(api.kubeconfig),
      warn() {},
    });
    const turn = async () => {
      const { kind } = await ask(podOf(), { proven: true, uid: "new", timeoutMs: 20_000 });
      return [kind, api.requests.at(-1).clientPort];
    };
    api.routes["GET /readyz"] = () => [500, "[-]informer-sync failed"];
    const [, port] = await turn();
    expect(await turn()).toEqual(["unhealthy", port]);
    api.routes["GET /readyz"] = () => [200, "ok"];
    const [kind, lastPort] = await turn();
    expect([kind, lastPort === port]).toEqual(["healthy", false]);
  });

  test.for([
    ["HTTP", "resetAndDestroy"],
    ["HTTP", "end"],
    ["HTTPS", "resetAndDestroy"],
    ["HTTPS", "end"],
  ])("over %s that the server closes with %s is reset, not hung", async ([scheme, close], { box }) => {
    const server = net.createServer((socket) =>
      socket
        .on("error", () => {})
        .resume()
        [close](),
    );
    await once(server.listen(box.port, "127.0.0.1"), "listening");
    box.onEnd(() => server.close());
    expect(await get({ scheme, port: box.port })).toMatchObject({
      contact: "reset",
      cause: { reason: "NetworkError" },
    });
  });

  test("is closed when its handshake hangs", async ({ box }) => {
    const server = net.createServer().listen(box.port, "127.0.0.1");
    box.onEnd(() => server.close());
    await once(server, "listening");
    const closed = once(server, "connection").then(([socket]) => once(socket.resume(), "close"));
    expect(await get({ scheme: "HTTPS", port: box.port }, { timeoutMs: 500 })).toMatchObject({ contact: "hung" });
    await closed;
  });
});

test("a good answer passes after 10 KiB, although it never ends", async ({ box }) => {
  const port = await serve(box, (_request, response) => response.write("x".repeat(11_000)));
  expect(await get({ port })).toEqual(HEALTHY);
});

test("headers are sent as they are given, and none makes a healthy pod fail", async ({ box }) => {
  let seen;
  const port = await serve(box, (request, response) => {
    seen = request.headersDistinct;
    response.end();
  });
  const given = [
    ["X-A", "1"],
    ["x-a", "2"],
    ["Accept", ""],
    ["Keep-Alive", "timeout=5"],
    ["X-Name", "名"],
  ];
  const httpHeaders = given.map(([name, value]) => ({ name, value }));
  const settings = { timeoutMs: 20_000, addresses: async () => ["127.0.0.1"] };
  expect(await runManifestProbes(podOf({ httpGet: { port, httpHeaders } }), settings)).toEqual(HEALTHY);
  expect(seen["x-a"]).toEqual(["1", "2"]);
  expect(seen.accept).toBeUndefined();
  expect(Buffer.from(seen["x-name"][0], "latin1").toString()).toBe("名");
});

test("a URL's user and password are sent, and never quoted", async ({ box }) => {
  let authorization;
  const port = await serve(box, (request, response) => {
    ({ authorization } = request.headers);
    response.writeHead(500).end();
  });
  const { cause } = await probe(podOf(), { url: new URL(`http://me:s3cret%40@127.0.0.1:${port}/`) });
  expect(authorization).toBe(`Basic ${btoa("me:s3cret@")}`);
  expect(cause.message).not.toContain("s3cret");
});
