// Runs on the node, and prints the time of each change in the API server's state.
import { get } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import type { ApiState } from "./outage-meter.ts";

const ask = (): Promise<ApiState> =>
  new Promise((resolve) => {
    const options = { rejectUnauthorized: false, agent: false, signal: AbortSignal.timeout(1000) };
    get("https://127.0.0.1:6443/readyz", options, (response) =>
      resolve(response.resume().statusCode === 200 ? "ready" : "unready"),
    ).on("error", ({ code }: NodeJS.ErrnoException) => resolve(code === "ECONNREFUSED" ? "closed" : "unready"));
  });

for (let last: ApiState | undefined; ; await sleep(100)) {
  const state = await ask();
  if (state !== last) console.log(JSON.stringify({ state, at: Date.now() }));
  last = state;
}
