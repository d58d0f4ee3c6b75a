/**
 * Linux prefers a listener on one address to one on all. So for as long as these are open, new connections go to the
 * surge pod, and if this process dies they go to the real server again. TLS passes through untouched.
 */
import { once } from "node:events";
import { connect, createServer, type Server, type Socket } from "node:net";
import { LOOPBACK, UNFORWARDED_LOOPBACK } from "../components/listeners.ts";
import { errorCode } from "../fs/files.ts";

/** Every kubelet and controller may reconnect in the same moment. */
const BACKLOG = 4096;

/** An older Node.js ignores the option. */
export function hasReusePort(version = process.versions.node): boolean {
  const [major = 0, minor = 0] = version.split(".").map(Number);
  return major > 23 || (major === 23 && minor >= 1) || (major === 22 && minor >= 12);
}

export class Forwarder {
  readonly #listeners = new Map<string, Server>();
  readonly #clients = new Set<Socket>();

  constructor(
    private readonly port: number,
    private readonly surgePort: number,
  ) {}

  get hasClients(): boolean {
    return this.#clients.size > 0;
  }

  /** Adds those that are new, since a virtual address may come to the node at any time. */
  async listenOn(addresses: string[]): Promise<void> {
    for (const host of addresses.filter((address) => !this.#listeners.has(address))) {
      const listener = createServer({ noDelay: true }, (client) => void this.#forward(client));
      const options = { host, port: this.port, reusePort: true, backlog: BACKLOG };
      try {
        await once(listener.listen(options), "listening");
        // A connection that cannot be accepted must not end the process.
        this.#listeners.set(
          host,
          listener.on("error", () => {}),
        );
      } catch (error) {
        // It has gone again, or IPv6 is still checking that it is unique.
        if (errorCode(error) !== "EADDRNOTAVAIL") throw error;
      }
    }
  }

  /** The connections that it has go on. */
  stopListening(): void {
    for (const listener of this.#listeners.values()) listener.close();
    this.#listeners.clear();
  }

  close(): void {
    this.stopListening();
    for (const client of this.#clients) client.destroy();
  }

  async #forward(client: Socket): Promise<void> {
    this.#clients.add(client);
    client.on("error", () => {}).on("close", () => this.#clients.delete(client));
    // A surge pod that has died must not keep a client from a real server that works.
    const server = (await dial(LOOPBACK, this.surgePort)) ?? (await dial(UNFORWARDED_LOOPBACK, this.port));
    if (!server || client.destroyed) {
      client.destroy();
      server?.destroy();
      return;
    }
    client.on("close", () => server.destroySoon());
    server.on("close", () => client.destroySoon());
    client.pipe(server).pipe(client);
  }
}

function dial(host: string, port: number): Promise<Socket | undefined> {
  return new Promise((resolve) => {
    const socket = connect({ host, port, noDelay: true }, () => resolve(socket)).on("error", () => resolve(undefined));
  });
}
