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
const reuse = { keepAlive: true, maxFreeSockets: 4 };
const plain = new http.Agent(reuse);
const secure = new https.Agent(reuse);

/** One request, bounded in time and in size. It follows no redirect and uses no proxy. */
export function request(url: URL, { tls, body, timeoutMs, maxBytes, ...options }: Request): Promise<Response> {
  return new Promise((resolve, reject) => {
    const outgoing =
      url.protocol === "https:"
        ? https.request(url, { ...options, ...tls, agent: secure })
        : http.request(url, { ...options, agent: plain });
    const timer = setTimeout(() => outgoing.destroy(new Timeout(`no answer within ${timeoutMs / 1000} s`)), timeoutMs);
    outgoing.on("close", () => clearTimeout(timer)).on("error", reject);
    outgoing.on("response", (incoming) => {
      const chunks: Buffer[] = [];
      let length = 0;
      const finish = (): void =>
        resolve({ status: incoming.statusCode ?? 0, body: Buffer.concat(chunks).toString("utf8", 0, maxBytes) });
      incoming.on("end", finish).on("error", reject);
      incoming.on("data", (chunk: Buffer) => {
        chunks.push(chunk);
        length += chunk.length;
        if (length < maxBytes) return;
        finish();
        outgoing.destroy();
      });
    });
    outgoing.end(body);
  });
}
