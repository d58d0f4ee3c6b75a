// Runs on the node, and prints the time of each change in the API server's readiness.
import { get } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";

const isReady = (): Promise<boolean> =>
  new Promise((resolve) => {
    const options = { rejectUnauthorized: false, agent: false, signal: AbortSignal.timeout(1000) };
    get("https://127.0.0.1:6443/readyz", options, (response) => resolve(response.resume().statusCode === 200)).on(
      "error",
      () => resolve(false),
    );
  });

for (let last = true; ; await sleep(100)) {
  const ready = await isReady();
  if (ready !== last) console.log(JSON.stringify({ ready, at: Date.now() }));
  last = ready;
}
