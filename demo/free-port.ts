import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

/** From below the kernel's own range, so that no outgoing connection takes it while a pod is down. */
export async function freePort(): Promise<number> {
  const port = randomInt(10_000, 32_000);
  const server = createServer().listen(port, "127.0.0.1");
  try {
    await once(server, "listening");
  } catch {
    return freePort();
  }
  await once(server.close(), "close");
  return port;
}
