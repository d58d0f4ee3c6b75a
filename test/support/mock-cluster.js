import { text } from "node:stream/consumers";
import { stringify } from "yaml";
import { freePort } from "../../demo/free-port.ts";
import { knownComponentOf } from "../../src/components/component-of.ts";
import { HostFiles } from "../../src/fs/host-files.ts";
import { makeCertificate } from "./certificates.js";
import { kubeadmPod } from "./kubeadm.js";
import { showKubelet } from "./kubelet-files.js";
import { certificate, serve } from "./servers.js";

export const ISSUED_TOKEN = "a-token-that-the-mock-has-issued";
const KUBECONFIGS = {
  kubelet: "kubelet.conf",
  "kube-controller-manager": "controller-manager.conf",
  "kube-scheduler": "scheduler.conf",
  admin: "admin.conf",
};

/** The kubeconfigs of a kubeadm node under the sandbox's `host`, and an API server that answers as `answer` says. */
export class MockCluster {
  requests = [];
  /** Gives a status and a body, or nothing for the usual answer. */
  answer = (_request) => undefined;

  static async start(box) {
    const cluster = new MockCluster();
    const tls = certificate(box, "api", "localhost");
    const handler = async (request, response) => {
      const user = request.socket.getPeerCertificate()?.subject?.CN ?? request.headers.authorization;
      const seen = { user, route: `${request.method} ${request.url}`, body: await text(request) };
      cluster.requests.push(seen);
      const [status, body] = cluster.answer(seen) ?? [200, { status: { token: ISSUED_TOKEN } }];
      response.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body));
    };
    const port = await serve(box, handler, { tls: { ...tls, requestCert: true, rejectUnauthorized: false } });
    Object.assign(cluster, { box, port, authority: tls.cert });
    for (const user of Object.keys(KUBECONFIGS)) cluster.issue(user);
    showKubelet(box, ["--kubeconfig", "/etc/kubernetes/kubelet.conf"]);
    return cluster;
  }

  get node() {
    const component = (name) => knownComponentOf(kubeadmPod(name));
    const manifestsDir = this.box.path("host/etc/kubernetes/manifests");
    return { name: "node1", manifestsDir, host: new HostFiles(this.box.path("host")), component };
  }

  apiServer(port = this.port) {
    return kubeadmPod("kube-apiserver", [`--secure-port=${port}`]);
  }

  async stoppedApiServer() {
    return this.apiServer(await freePort());
  }

  /** Writes a user's kubeconfig anew. `fields` stand in for its embedded certificate. */
  issue(user, { days = 1, fields = undefined, authority = this.authority, port = this.port } = {}) {
    const { cert, key } = makeCertificate({ subject: `/CN=${user}`, days });
    const embedded = { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) };
    const cluster = { server: `https://localhost:${port}`, "certificate-authority-data": btoa(authority) };
    const config = {
      "current-context": "local",
      contexts: [{ name: "local", context: { cluster: "local", user: "local" } }],
      clusters: [{ name: "local", cluster }],
      users: [{ name: "local", user: fields ?? embedded }],
    };
    this.box.write(`host/etc/kubernetes/${KUBECONFIGS[user]}`, stringify(config));
    return cert + key;
  }
}
