import { isIP } from "node:net";
import { checkServerIdentity, type SecureContext } from "node:tls";
import type { TlsOptions } from "../net/http.ts";
import { secureContextFor } from "../net/http.ts";
import { messageOf } from "../text.ts";
import { contentsOf, inClusterConfig, type Kubeconfig, readKubeconfig } from "./kubeconfig.ts";

export interface Credentials {
  server: URL;
  tls: TlsOptions;
  headers: Kubeconfig["headers"];
}

/** Gives the credentials as they are on the disk now, or throws with what is wrong with them. */
export type CredentialSource = () => Credentials;

/** Gives nothing when there is neither a kubeconfig nor a service account. */
export function credentialSource(kubeconfig: string | string[] | undefined): CredentialSource | undefined {
  const inCluster = kubeconfig ? undefined : inClusterConfig();
  if (inCluster) return () => credentialsOf(inCluster);
  return kubeconfig ? () => credentialsOf(readKubeconfig(kubeconfig)) : undefined;
}

/** Expects a certificate for this name, whatever address is dialled. */
export function certifiedAs(name: string): TlsOptions {
  const bare = name.replace(/^\[|\]$/g, "");
  // TLS has no place for an address in its server name.
  if (!isIP(bare)) return { servername: bare };
  return { checkServerIdentity: (_host, certificate) => checkServerIdentity(bare, certificate) };
}

/** Room for the node's own clients, and the reporters'. */
const KEPT_CONTEXTS = 8;
const contexts = new Map<string, SecureContext>();

/** Parsing the certificates costs more than a handshake, so it is done again only when one has changed. */
function secureContextOf(ca?: string, cert?: string, key?: string): SecureContext {
  const pem = [ca, cert, key].join("\0");
  const context = contexts.get(pem) ?? secureContextFor({ ca, cert, key });
  if (!contexts.has(pem) && contexts.size === KEPT_CONTEXTS) contexts.clear();
  contexts.set(pem, context);
  return context;
}

export function credentialsOf(config: Kubeconfig): Credentials {
  try {
    const [ca, cert, key, token] = [config.ca, config.cert, config.key, config.token].map(contentsOf);
    if (token !== undefined && !/^[!-~]+$/.test(token)) throw new Error("the token is empty, or is not one word");
    if (ca !== undefined && !ca.includes("-----BEGIN ")) throw new Error("the certificate authority is not PEM");
    if ((cert ?? key) !== undefined && !(cert && key))
      throw new Error("a client certificate and its key must both be there");
    return {
      server: config.server,
      tls: {
        // A broken key fails here, as the credentials' fault, and cannot pass for a failed probe.
        secureContext: secureContextOf(ca, cert, key),
        rejectUnauthorized: !config.insecure,
        ...(config.serverName && certifiedAs(config.serverName)),
      },
      headers: { ...config.headers, ...(token && { authorization: `Bearer ${token}` }) },
    };
  } catch (error) {
    throw new Error(`the kubeconfig's credentials: ${messageOf(error)}`);
  }
}
