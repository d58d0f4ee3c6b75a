/** One request to the API, and what its answer says of the client's access. */
import type { Listener } from "../../components/listeners.ts";
import { dialledHost, urlOf } from "../../components/listeners.ts";
import { statusMessageIn } from "../../kube/api.ts";
import { type Credentials, certifiedAs } from "../../kube/credentials.ts";
import { failureOf } from "../../net/checks.ts";
import { request } from "../../net/http.ts";
import { redacted } from "../../redact.ts";
import { messageOf } from "../../text.ts";
import type { ObjectRef } from "./clients.ts";

const TIMEOUT_MS = 3000;
const MAX_BYTES = 1024 * 1024;
/** The 404 for a group or a resource that is turned off. */
const API_NOT_SERVED = /404 page not found|could not find the requested resource/;

export type Reply<Body = unknown> =
  | { kind: "served"; body: Body }
  /** The request was allowed, and there is no such object. */
  | { kind: "notFound"; why: string }
  /** It has no status where the client does not trust the server. */
  | { kind: "refused"; why: string; status?: number }
  /** The server is busy or away, which says nothing of the client's access. */
  | { kind: "unanswered" };

/** With a `body` it is a POST. */
export async function ask<Body>(
  { server, tls, headers }: Credentials,
  path: string,
  body?: object,
): Promise<Reply<Body>> {
  try {
    const response = await request(new URL(server.pathname.replace(/\/$/, "") + path, server), {
      method: body ? "POST" : "GET",
      tls,
      headers: { ...headers, accept: "application/json", "content-type": "application/json" },
      body: body && JSON.stringify(body),
      timeoutMs: TIMEOUT_MS,
      maxBytes: MAX_BYTES,
    });
    return replyOf(response.status, response.body);
  } catch (error) {
    const isOfTls = !(error instanceof SyntaxError) && failureOf(path, error).contact === "answered";
    return isOfTls ? { kind: "refused", why: messageOf(error) } : { kind: "unanswered" };
  }
}

function replyOf<Body>(status: number, text: string): Reply<Body> {
  if (status < 300) return { kind: "served", body: JSON.parse(text) };
  // An authorizer that fails answers in plain text. Trouble with etcd or a webhook comes as a Status.
  if (status === 500 && text.startsWith("Internal Server Error")) {
    return { kind: "refused", status, why: `500 ${redacted(text.trim().slice(0, 300))}` };
  }
  if (![401, 403, 404].includes(status)) return { kind: "unanswered" };
  const why = `${status} ${redacted(statusMessageIn(text))}`.trim();
  const isAbsent = status === 404 && !API_NOT_SERVED.test(text);
  return isAbsent ? { kind: "notFound", why } : { kind: "refused", status, why };
}

export function collectionPath({ group, resource, namespace }: Omit<ObjectRef, "name">): string {
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
  return `${group ? `/apis/${group}/v1` : "/api/v1"}${scope}/${resource}`;
}

export function objectPath(object: ObjectRef): string {
  return `${collectionPath(object)}/${encodeURIComponent(object.name)}`;
}

/** A kubeconfig may name a load balancer, behind which another node would answer for this one. */
export function aimedAt(listener: Listener, credentials: Credentials): Credentials {
  const { server, tls } = credentials;
  const isNamed = tls.servername || tls.checkServerIdentity;
  return {
    ...credentials,
    server: new URL(urlOf("https", dialledHost(listener), listener.port)),
    tls: isNamed ? tls : { ...tls, ...certifiedAs(server.hostname) },
  };
}
