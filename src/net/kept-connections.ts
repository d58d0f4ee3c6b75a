import { Connection, type Request, type Response, request } from "./http.ts";

/** A server that has stopped listening still answers on a kept connection, and is found out within this time. */
export const MAX_AGE_MS = 15_000;
export const KEPT_TIMEOUT_MS = 1000;

/**
 * For a pod that has had its verdict and is well. A TLS handshake for each probe would be most of guard's CPU time.
 * A kept connection can only confirm that: whatever else it says is asked again on a new one.
 */
export class KeptConnections {
  readonly #kept = new Map<string, Connection>();

  async request(url: URL, options: Request): Promise<Response> {
    const connection = this.#kept.get(url.href) ?? this.#open(url, options);
    // A server that hangs must not cost two whole timeouts.
    const timeoutMs = Math.min(options.timeoutMs, KEPT_TIMEOUT_MS);
    const response = await connection.request(url, { ...options, timeoutMs }).catch(() => undefined);
    if (response && response.status < 400) return response;
    this.#drop(url, connection);
    return request(url, options);
  }

  #open(url: URL, { tls }: Request): Connection {
    const connection = new Connection(url, tls);
    this.#kept.set(url.href, connection);
    setTimeout(() => this.#drop(url, connection), MAX_AGE_MS).unref();
    return connection;
  }

  #drop({ href }: URL, connection: Connection): void {
    if (this.#kept.get(href) === connection) this.#kept.delete(href);
    connection.close();
  }
}
