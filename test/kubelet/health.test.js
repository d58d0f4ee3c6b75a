import { expect } from "vitest";
import { freePort } from "../../demo/free-port.ts";
import { until } from "../../demo/until.ts";
import { HostFiles } from "../../src/fs/host-files.ts";
import { KubeletHealth } from "../../src/kubelet/health.ts";
import { test } from "../support/fixture.js";
import { serve } from "../support/servers.js";

const reaches = (health, state) => until(state, async () => (await health.state()) === state);

function configured(box, settings) {
  box.write("var/lib/kubelet/config.yaml", JSON.stringify({ kind: "KubeletConfiguration", ...settings }));
  return new KubeletHealth(new HostFiles(box.root));
}

test.concurrent("an endpoint that nothing vouches for is down only after it has answered", async ({ box }) => {
  const health = new KubeletHealth(new HostFiles(undefined), new URL(`http://127.0.0.1:${box.port}/healthz`));
  expect(await health.state()).toBe("unknown");
  let running = true;
  await serve(box, (request, response) => (running ? response.end("ok") : request.destroy()), { port: box.port });
  await reaches(health, "up");
  running = false;
  await reaches(health, "down");
  await until("unknown", async () => health.sawContainerStart(Date.now()) ?? (await health.state()) === "unknown");
});

test.concurrent("a configured kubelet is down, until its main port shows it at work", async ({ box }) => {
  const health = configured(box, { healthzPort: await freePort(), port: box.port });
  await reaches(health, "down");
  await serve(box, (_, response) => response.end(), { port: box.port });
  await reaches(health, "unknown");
});

test.concurrent("a kubelet whose endpoint is turned off is not down", async ({ box }) => {
  const health = configured(box, { healthzPort: await freePort(), port: box.port });
  await reaches(health, "down");
  box.write("etc/default/kubelet", "KUBELET_EXTRA_ARGS=--healthz-port=0\n");
  await reaches(health, "unknown");
});
