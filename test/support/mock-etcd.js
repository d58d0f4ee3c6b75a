import { once } from "node:events";
import http2 from "node:http2";
import { certificate } from "./servers.js";

/** What a client of etcd first meets: HTTP/2 over TLS, with a client certificate. The files are in the sandbox. */
export async function mockEtcd(box) {
  const [own, client] = [certificate(box, "etcd", "localhost"), certificate(box, "client", "client")];
  certificate(box, "stranger", "localhost");
  const server = http2.createSecureServer({ ...own, ca: client.cert, requestCert: true, rejectUnauthorized: true });
  await once(server.listen(0, "127.0.0.1"), "listening");
  box.onEnd(() => server.close());
  return { url: `https://localhost:${server.address().port}`, close: () => server.close() };
}

/** A kube-apiserver that has the sandbox, as the node's `/`, mounted at /pki. */
export function apiServerUsing(servers, { ca = "etcd", client = "client", ...spec } = {}) {
  const command = [
    ...["kube-apiserver", `--etcd-servers=${servers}`, `--etcd-cafile=/pki/${ca}.crt`],
    ...[`--etcd-certfile=/pki/${client}.crt`, `--etcd-keyfile=/pki/${client}.key`],
  ];
  const container = { name: "server", image: "operand", command, volumeMounts: [{ name: "pki", mountPath: "/pki" }] };
  return {
    metadata: { name: "kube-apiserver", namespace: "demo" },
    spec: { hostNetwork: true, containers: [container], volumes: [{ name: "pki", hostPath: { path: "/" } }], ...spec },
  };
}
