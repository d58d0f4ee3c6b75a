import { connect, type SecureClientSessionOptions } from "node:http2";
import { isIP } from "node:net";
import { createSecureContext } from "node:tls";
import type { HostFiles } from "../fs/host-files.ts";
import { hostPathOf } from "../manifest/mounts.ts";
import type { Pod } from "../manifest/pod.ts";
import { type Program, programOf } from "../manifest/program.ts";
import { isResolved } from "../manifest/unresolved.ts";
import { messageOf, plainText } from "../text.ts";
import { checkTcp } from "./checks.ts";

const TIMEOUT_MS = 3000;
const TLS_FLAGS = ["etcd-cafile", "etcd-certfile", "etcd-keyfile"];

export type EtcdAnswer =
  /** `authenticated` is false where the certificates cannot be read from here, and only the port was tried. */
  { kind: "answers"; authenticated: boolean } | { kind: "refuses"; message: string } | { kind: "unknown"; why: string };

/** Whether any of a kube-apiserver's `--etcd-servers` lets it in, with its own CA and client certificate. */
export async function checkEtcdServers(pod: Pod, host: HostFiles): Promise<EtcdAnswer> {
  const program = programOf(pod);
  const servers = program?.name === "kube-apiserver" ? program.settings.get("etcd-servers") : undefined;
  if (!program || !servers || !isResolved(servers)) return unknown("the pod's --etcd-servers are not known");
  if (!pod.spec.hostNetwork || program.settings.has("egress-selector-config-file")) {
    return unknown("the pod does not reach etcd straight from the node's network");
  }
  const tls = tlsOptionsOf(pod, program, host);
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

async function checkServer(server: string, pod: Pod, tls: SecureClientSessionOptions | undefined): Promise<EtcdAnswer> {
  const url = /^https?:\/\/.*:\d+\/?$/.test(server) && URL.canParse(server) ? new URL(server) : undefined;
  if (!url) return unknown("one of --etcd-servers is not an http or https URL with a port");
  const address = url.hostname.replace(/^\[|\]$/g, "");
  if (!isIP(address) && ("hostAliases" in pod.spec || "dnsConfig" in pod.spec)) {
    return unknown("the pod resolves names in its own way");
  }
  const secure = url.protocol === "https:";
  if (secure && !tls) {
    const failure = await checkTcp(address, Number(url.port || 443), TIMEOUT_MS);
    return failure ? { kind: "refuses", message: failure.cause.message } : { kind: "answers", authenticated: false };
  }
  return greet(url.origin, secure ? tls : {}).then(
    () => ({ kind: "answers", authenticated: true }),
    (error) => ({ kind: "refuses", message: `${url.origin}: ${error.reason ?? messageOf(error)}` }),
  );
}

/** etcd speaks gRPC, and sends its HTTP/2 settings only to a client that it has accepted. No request is made. */
function greet(origin: string, options: SecureClientSessionOptions | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    const session = connect(origin, options);
    const end = (error?: Error): void => {
      clearTimeout(timer);
      session.destroy();
      error ? reject(error) : resolve();
    };
    const timer = setTimeout(() => end(new Error(`no answer within ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS);
    session.on("error", end).on("remoteSettings", () => end());
    session.on("close", () => end(new Error("the connection was closed, as for a wrong scheme or client certificate")));
  });
}

/** Undefined where a file cannot be read or used from here. kube-apiserver itself exits on one that is broken. */
function tlsOptionsOf(
  pod: Pod,
  { container, settings }: Program,
  host: HostFiles,
): SecureClientSessionOptions | undefined {
  const files = TLS_FLAGS.map((flag) => {
    const path = settings.get(flag);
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
