import { once } from "node:events";
import { connect } from "node:net";
import { errorCode } from "../fs/files.ts";
import { cause } from "../manifest/cause.ts";
import type { Unhealthy } from "../policy/evidence.ts";
import { redacted } from "../redact.ts";
import { messageOf } from "../text.ts";
import { type Request, type Response, request, secureContextFor, Timeout } from "./http.ts";

export type Failure = Unhealthy;

const RESET = /^(ECONNRESET|EPIPE|UND_ERR_SOCKET)$/;
const UNREACHABLE = /^(ECONN|ETIMEDOUT|EHOST|ENET|EADDRNOTAVAIL|ENOTFOUND|EAI_AGAIN)/;
const REDIRECTS = [301, 302, 303, 307, 308];
const MAX_REQUESTS = 10;
/** Of the JSON with which the API refuses a request. */
const STATUS_MESSAGE = /"kind":\s*"Status".*"message":\s*"((?:[^"\\]|\\.)*)"/s;
/** Made once, and without the system's authorities, which it would never consult. */
export const UNVERIFIED = { rejectUnauthorized: false, secureContext: secureContextFor({ ca: [] }) };

/** The kubelet reads 10 KiB of an answer. Of a failure more is read, to find the checks that failed. */
export function maxBodyBytes(status: number): number {
  return status < 400 ? 10 * 1024 : 2 * 1024 * 1024;
}

export interface HttpCheck extends Pick<Request, "headers"> {
  url: URL;
  /** The reason for a wrong status. */
  reason: string;
  send?: typeof request;
}

/** As the kubelet does it: a new connection, no credentials, no check of the certificate, and 200 to 399 pass. */
export async function checkHttp(
  { url, headers, reason, send = request }: HttpCheck,
  timeoutMs: number,
): Promise<Failure | undefined> {
  const deadline = performance.now() + timeoutMs;
  const options = { headers, timeoutMs, tls: UNVERIFIED, maxBytes: maxBodyBytes };
  let current = url;
  try {
    for (let requests = 0; requests < MAX_REQUESTS; requests++) {
      const response = await send(current, options);
      const next = redirectOf(current, response);
      // A redirect to another host is not followed, and passes.
      if (next?.hostname !== url.hostname)
        return response.status < 400 ? undefined : wrongStatus(reason, current, response);
      // A Host header goes along only with a relative redirect.
      const { host: _host, ...others } = options.headers ?? {};
      if (URL.canParse(response.location ?? "")) options.headers = others;
      options.timeoutMs = Math.max(1, Math.round(deadline - performance.now()));
      current = next;
    }
    return refusal(reason, `${withoutQuery(url)} was redirected ${MAX_REQUESTS} times`);
  } catch (error) {
    return failureOf(withoutQuery(current), error);
  }
}

function redirectOf(url: URL, { status, location }: Response): URL | undefined {
  return location && REDIRECTS.includes(status) ? new URL(location, url) : undefined;
}

export async function checkTcp(host: string, port: number, timeoutMs: number): Promise<Failure | undefined> {
  const socket = connect({ host, port, timeout: timeoutMs });
  socket.on("timeout", () => socket.destroy(new Timeout(`no connection within ${timeoutMs / 1000} s`)));
  try {
    await once(socket, "connect");
    return undefined;
  } catch (error) {
    return failureOf(`${host}:${port}`, error);
  } finally {
    socket.destroy();
  }
}

/** The server is there, and its answer is no. */
export function refusal(reason: string, message: string): Failure {
  return { kind: "unhealthy", cause: cause(reason, message), contact: "answered" };
}

export function wrongStatus(reason: string, url: URL, { status, body }: Response): Failure {
  return { ...refusal(reason, `${withoutQuery(url)} answered ${status}: ${failingChecks(body)}`), status };
}

export function failureOf(where: string, error: unknown): Failure {
  const message = `${where}: ${messageOf(error)}`;
  const contact = contactOf(error);
  return {
    kind: "unhealthy",
    cause: cause(contact === "answered" ? "UnknownError" : "NetworkError", message),
    contact,
  };
}

function contactOf(error: unknown): Failure["contact"] {
  if (error instanceof Timeout) return "hung";
  if (RESET.test(errorCode(error))) return "reset";
  return UNREACHABLE.test(errorCode(error)) ? "refused" : "answered";
}

/** The query may hold a secret, and is long. */
export function withoutQuery(url: URL): string {
  return url.origin + url.pathname;
}

/** A verbose health answer lists every check. Only those that fail are worth the room. */
function failingChecks(body: string): string {
  const failing = body.match(/^\[-\].{0,300}/gm)?.slice(0, 100);
  return redacted(failing?.join("; ") ?? body.slice(0, 1000).match(STATUS_MESSAGE)?.[1] ?? body.slice(0, 1000));
}
