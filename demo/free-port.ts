import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

/** From below the kernel's own range, so that no outgoing connection takes it while a pod is down. */
export async function freePort(): Promise<number> {
  const port = randomInt(10_000, 32_000);
  const server = createServer().listen(port, "127.0.0.1");
  // An abstract socket is held until this process ends, so that no other caller gets the port while it is closed.
  const claim = createServer().listen(`\0startup-monitor-port-${port}`).unref();
  const results = await Promise.allSettled([once(server, "listening"), once(claim, "listening")]);
  await once(server.close(), "close");
  return results.every(({ status }) => status === "fulfilled") ? port : freePort();
}
