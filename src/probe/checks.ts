import { once } from "node:events";
import { connect } from "node:net";
import { errorCode } from "../fs/files.ts";
import { cause } from "../manifest/cause.ts";
import { type Request, request, Timeout } from "../net/http.ts";
import type { Answer } from "../policy/evidence.ts";
import { messageOf } from "../text.ts";
import { redacted } from "./last-error.ts";

export type Failure = Extract<Answer, { kind: "unhealthy" }>;

const MAX_BODY_BYTES = 2 * 1024 * 1024;
const NETWORK_ERROR = /^(ECONN|EPIPE|ETIMEDOUT|EHOST|ENET|EADDRNOTAVAIL|ENOTFOUND|EAI_AGAIN)/;

export interface HttpCheck extends Pick<Request, "headers" | "tls"> {
  url: URL;
  /** The reason for a wrong status. */
  reason: string;
  /** The first status that fails. */
  failsFrom: number;
}

export async function checkHttp(check: HttpCheck, timeoutMs: number): Promise<Failure | undefined> {
  const { url, headers, tls } = check;
  // The query may hold a secret, and is long.
  const where = url.origin + url.pathname;
  try {
    const { status, body } = await request(url, { headers, tls, timeoutMs, maxBytes: MAX_BODY_BYTES });
    if (status >= 200 && status < check.failsFrom) return undefined;
    return refusal(check.reason, `${where} answered ${status}: ${failingChecks(body)}`);
  } catch (error) {
    return failureOf(where, error);
  }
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

/** Checks run together, so that a turn takes one timeout at most. Their order still decides the reason. */
export async function firstFailure(checks: Promise<Failure | undefined>[]): Promise<Failure | undefined> {
  return (await Promise.all(checks)).find((failure) => failure !== undefined);
}

/** The server is there, and its answer is no. */
export function refusal(reason: string, message: string): Failure {
  return { kind: "unhealthy", cause: cause(reason, message), contact: "answered" };
}

export function failureOf(where: string, error: unknown): Failure {
  const message = `${where}: ${messageOf(error)}`;
  if (error instanceof Timeout) return { kind: "unhealthy", cause: cause("NetworkError", message), contact: "hung" };
  const code = errorCode(error);
  if (!NETWORK_ERROR.test(code)) return refusal("UnknownError", message);
  // A reset comes from something that still holds the port.
  const contact = code === "ECONNRESET" || code === "EPIPE" ? "hung" : "refused";
  return { kind: "unhealthy", cause: cause("NetworkError", message), contact };
}

/** A verbose health answer lists every check. Only those that fail are worth the room. */
function failingChecks(body: string): string {
  const failing = body.match(/^\[-\].{0,300}/gm)?.slice(0, 100);
  return redacted(failing?.join("; ") ?? body.slice(0, 1000));
}
