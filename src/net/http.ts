import { once } from "node:events";
import http from "node:http";
import https from "node:https";

export interface Request extends Pick<https.RequestOptions, "method" | "headers"> {
  tls?: TlsOptions;
  body?: string;
  /** For the whole exchange, from connecting to the last byte. */
  timeoutMs: number;
  /** The rest of a longer body is dropped. */
  maxBytes: number;
}

export type TlsOptions = Pick<
  https.RequestOptions,
  "ca" | "cert" | "key" | "servername" | "rejectUnauthorized" | "checkServerIdentity"
>;

export interface Response {
  status: number;
  body: string;
}

export class Timeout extends Error {}

// A handshake for each probe would be most of the monitor's CPU time.
const reuse = { keepAlive: true, maxFreeSockets: 2, timeout: 15_000 };
const plain = new http.Agent(reuse);
const secure = new https.Agent(reuse);

/** One request, bounded in time and in size. It follows no redirect and uses no proxy. */
export async function request(url: URL, { tls, body, timeoutMs, maxBytes, ...options }: Request): Promise<Response> {
  const outgoing =
    url.protocol === "https:"
      ? https.request(url, { ...options, ...tls, agent: secure })
      : http.request(url, { ...options, agent: plain });
  let timedOut = false;
  const timer = setTimeout(() => {
    timedOut = true;
    outgoing.destroy(new Timeout());
  }, timeoutMs);
  try {
    // Once the response has begun, an error reaches us through its body.
    outgoing.on("error", () => {}).end(body);
    const [incoming] = (await once(outgoing, "response")) as [http.IncomingMessage];
    const chunks: Buffer[] = [];
    let length = 0;
    for await (const chunk of incoming as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      length += chunk.length;
      if (length >= maxBytes) break;
    }
    return { status: incoming.statusCode ?? 0, body: Buffer.concat(chunks).toString("utf8", 0, maxBytes) };
  } catch (error) {
    throw timedOut ? new Timeout(`no answer within ${timeoutMs / 1000} s`) : error;
  } finally {
    clearTimeout(timer);
  }
}
