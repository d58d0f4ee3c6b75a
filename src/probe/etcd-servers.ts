import { connect, isIP } from "node:net";
import { type ConnectionOptions, connect as connectTls, createSecureContext } from "node:tls";
import type { KnownComponent } from "../components/component.ts";
import { knownComponentOf } from "../components/component-of.ts";
import type { HostFiles } from "../fs/host-files.ts";
import { hostPathOf } from "../manifest/mounts.ts";
import type { Pod } from "../manifest/pod.ts";
import { isResolved } from "../manifest/unresolved.ts";
import { checkTcp } from "../net/checks.ts";
import { messageOf, plainText } from "../text.ts";

const TIMEOUT_MS = 3000;
const SETTINGS_FRAME = 4;
/** How an HTTP/2 client begins: the preface, and a settings frame with nothing in it. */
const GREETING = Buffer.from("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0", "latin1");

export type EtcdAnswer =
  /** `authenticated` is false where the certificates cannot be read from here, and only the port was tried. */
  { kind: "answers"; authenticated: boolean } | { kind: "refuses"; message: string } | { kind: "unknown"; why: string };

/** Whether any of a kube-apiserver's `--etcd-servers` lets it in, with its own CA and client certificate. */
export async function checkEtcdServers(pod: Pod, host: HostFiles): Promise<EtcdAnswer> {
  const component = knownComponentOf(pod);
  const etcdClient = component?.etcdClient;
  const servers = etcdClient?.servers;
  if (!component || !servers || !isResolved(servers)) return unknown("the pod's --etcd-servers are not known");
  if (!etcdClient.isDirect) return unknown("the pod does not reach etcd straight from the node's network");
  const tls = etcdTlsOf(component, host);
  const answers = await Promise.all(servers.split(",").map((server) => checkServer(server.trim(), pod, tls)));
  const refusals = answers.flatMap((answer) => (answer.kind === "refuses" ? answer.message : []));
  return (
    answers.find(({ kind }) => kind === "answers") ??
    answers.find(({ kind }) => kind === "unknown") ?? {
      kind: "refuses",
      message: plainText(`none of --etcd-servers lets kube-apiserver in: ${refusals.join("; ")}`),
    }
  );
}

async function checkServer(server: string, pod: Pod, tls: ConnectionOptions | undefined): Promise<EtcdAnswer> {
  const url = /^https?:\/\/.*:\d+\/?$/.test(server) && URL.canParse(server) ? new URL(server) : undefined;
  if (!url) return unknown("one of --etcd-servers is not an http or https URL with a port");
  const address = url.hostname.replace(/^\[|\]$/g, "");
  if (!isIP(address) && ("hostAliases" in pod.spec || "dnsConfig" in pod.spec)) {
    return unknown("the pod resolves names in its own way");
  }
  const secure = url.protocol === "https:";
  const port = Number(url.port || (secure ? 443 : 80));
  if (secure && !tls) {
    const failure = await checkTcp(address, port, TIMEOUT_MS);
    return failure ? { kind: "refuses", message: failure.cause.message } : { kind: "answers", authenticated: false };
  }
  return greet(address, port, secure ? tls : undefined).then(
    () => ({ kind: "answers", authenticated: true }),
    (error) => ({ kind: "refuses", message: `${url.origin}: ${error.reason ?? messageOf(error)}` }),
  );
}

/** etcd speaks gRPC, and sends its HTTP/2 settings only to a client that it has accepted. No request is made. */
function greet(host: string, port: number, tls: ConnectionOptions | undefined): Promise<void> {
  const servername = isIP(host) ? undefined : host;
  const socket = tls ? connectTls({ ...tls, host, port, servername, ALPNProtocols: ["h2"] }) : connect({ host, port });
  socket.setTimeout(TIMEOUT_MS).write(GREETING);
  return new Promise<void>((resolve, reject) => {
    const fail = (why: string): void => reject(new Error(why));
    socket.on("error", reject);
    socket.on("timeout", () => fail(`no answer within ${TIMEOUT_MS / 1000} s`));
    socket.on("close", () => fail("the connection was closed, as for a wrong scheme or client certificate"));
    socket.on("data", (bytes: Buffer) =>
      (bytes[3] ?? SETTINGS_FRAME) === SETTINGS_FRAME
        ? resolve()
        : fail("what answers there is not etcd's client port"),
    );
  }).finally(() => socket.destroy());
}

/** Undefined where a file cannot be read or used from here. kube-apiserver itself exits on one that is broken. */
export function etcdTlsOf(
  { pod, container, etcdClient }: KnownComponent,
  host: HostFiles,
): ConnectionOptions | undefined {
  const files = (etcdClient?.tlsFiles ?? []).map((path) => {
    const onHost = path && hostPathOf(pod, container, path);
    return { path, bytes: onHost ? host.read(onHost) : undefined };
  });
  if (files.some(({ path, bytes }) => path && !bytes)) return undefined;
  const [ca, cert, key] = files.map(({ bytes }) => bytes);
  // Go trusts any certificate in the file, whether or not it is a root.
  const options = { ca, cert, key, allowPartialTrustChain: true };
  try {
    // With no CA it trusts the roots of its image, which are not known here.
    return { secureContext: createSecureContext(options), rejectUnauthorized: ca !== undefined };
  } catch {
    return undefined;
  }
}

function unknown(why: string): EtcdAnswer {
  return { kind: "unknown", why };
}
