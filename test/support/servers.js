import { execFileSync } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";

/** A server on loopback that ends with the test. */
export async function serve(box, handler, { port = 0, host = "127.0.0.1", tls } = {}) {
  const server = tls ? https.createServer(tls, handler) : http.createServer(handler);
  await once(server.listen(port, host), "listening");
  box.onEnd(() => server.close().closeAllConnections());
  return server.address().port;
}

/** Makes NAME.crt and NAME.key in the sandbox. */
export function certificate(box, name, host) {
  const request = "req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(" ");
  const files = ["-keyout", box.path(`${name}.key`), "-out", box.path(`${name}.crt`)];
  execFileSync("openssl", [...request, "-subj", `/CN=${name}`, "-addext", `subjectAltName=DNS:${host}`, ...files], {
    stdio: "ignore",
  });
  return { cert: box.read(`${name}.crt`), key: box.read(`${name}.key`) };
}

export const TOKEN = "s3cret-token-of-the-monitor";

export function kubeconfig(port, cluster = "certificate-authority: api.crt", user = "tokenFile: token") {
  return `apiVersion: v1
kind: Config
current-context: local
contexts:
- { name: other, context: { cluster: missing, user: missing } }
- { name: local, context: { cluster: local, user: local } }
clusters:
- name: local
  cluster:
    server: https://127.0.0.1:${port}
    tls-server-name: localhost-recovery
    ${cluster}
users:
- name: local
  user:
    ${user}
`;
}

/** An API server that answers from `routes`, by "METHOD /path", with a status and a body. It keeps every request. */
export async function fakeApi(box, routes = {}) {
  const requests = [];
  const ok = () => [200, "ok"];
  const api = { requests, routes: { "GET /healthz/etcd": ok, "GET /healthz": ok, "GET /readyz": ok, ...routes } };
  const tls = { ...certificate(box, "api", "localhost-recovery"), requestCert: true, rejectUnauthorized: false };
  const handler = async (request, response) => {
    const url = new URL(request.url, "https://localhost");
    const body = await text(request).catch(() => "");
    const client = request.socket.getPeerCertificate()?.subject?.CN;
    const seen = {
      route: `${request.method} ${url.pathname}`,
      query: url.searchParams,
      headers: request.headers,
      body: body && JSON.parse(body),
      client,
      clientPort: request.socket.remotePort,
    };
    requests.push(seen);
    const [status, answer] = api.routes[seen.route]?.(seen) ?? [404, {}];
    response.writeHead(status).end(typeof answer === "string" ? answer : JSON.stringify(answer));
  };
  api.port = await serve(box, handler, { tls });
  box.write("token", `${TOKEN}\n`);
  api.kubeconfig = box.write("kubeconfig", kubeconfig(api.port));
  return api;
}

export function mirrorPod(revision, { ready = true, nodeName = "node1", annotations } = {}) {
  return {
    metadata: { name: `kube-apiserver-${nodeName}`, labels: { revision: String(revision) }, annotations },
    spec: { nodeName },
    status: { phase: "Running", conditions: [{ type: "Ready", status: ready ? "True" : "False" }] },
  };
}
