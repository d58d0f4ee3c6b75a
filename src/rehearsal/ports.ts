import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:net";
import { LOOPBACK } from "../components/listeners.ts";
import { errorCode } from "../fs/files.ts";
import type { Pod } from "../manifest/pod.ts";

/** Below the ports of NodePort Services, and those that the kernel hands to outgoing connections. */
const SPARE_PORTS = [20_000, 30_000] as const;

/** Ports that nothing listens on, and that no other copy is about to take. */
export async function freePorts(count: number, otherCopies: Pod[]): Promise<number[]> {
  const promised = JSON.stringify(otherCopies);
  const ports = new Set<number>();
  for (let attempt = 0; attempt < 20 * count && ports.size < count; attempt++) {
    const port = randomInt(...SPARE_PORTS);
    if (!promised.includes(String(port)) && !(await bindError(LOOPBACK, port))) ports.add(port);
  }
  return [...ports];
}

/** Hangs up on whoever connects. */
export async function listen(host: string, port: number): Promise<Server> {
  const server = createServer((socket) => socket.destroy()).listen({ host, port });
  await once(server, "listening");
  return server;
}

/** The kernel's reason, such as `EADDRINUSE`, if the address cannot be listened on. */
export async function bindError(host: string, port: number): Promise<string | undefined> {
  try {
    await once((await listen(host, port)).close(), "close");
    return undefined;
  } catch (error) {
    return errorCode(error);
  }
}
