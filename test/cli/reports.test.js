import { json } from "node:stream/consumers";
import { describe } from "vitest";
import { test } from "../support/fixture.js";
import { serve } from "../support/servers.js";

function breakRevision(box, ...flags) {
  box.startKubelet();
  box.store(1, box.pod({ revision: 1 }));
  box.installAsOpenShift(2, box.pod({ revision: 2, flags: ['--"odd\\flag'] }));
  return box.monitor(2, ...flags);
}

describe.concurrent("reports that need no API", () => {
  test("the hook, the URL and the metrics file hear each transition, and the URL stays out of the log", async ({
    box,
    expect,
  }) => {
    const posted = [];
    let outages = 2;
    const port = await serve(box, async (request, response) => {
      const status = await json(request);
      if (outages-- <= 0) posted.push(status);
      response.writeHead(outages < 0 ? 204 : 503).end();
    });
    const hook = box.write("my hook; true", `#!/bin/sh\ncat >> ${box.path("events")}\n`, 0o755);
    const monitor = breakRevision(
      box,
      `--on-event=${hook}`,
      `--notify-url=http://127.0.0.1:${port}/s3cret`,
      `--metrics-file=${box.path("metrics/web.prom")}`,
    );
    await monitor.logged("done:");

    expect(posted.map(({ phase }) => phase)).toEqual(["Trial", "FallingBack", "FellBack"]);
    expect(box.read("events")).toBe(posted.map((status) => `${JSON.stringify(status)}\n`).join(""));
    expect(monitor.lines.join()).not.toContain("s3cret");
    expect(box.read("metrics/web.prom").split("\n")).toEqual(
      expect.arrayContaining([
        'startup_monitor_phase{target="web",phase="FellBack"} 1',
        'startup_monitor_phase{target="web",phase="Trial"} 0',
        'startup_monitor_last_known_good_revision{target="web"} 1',
        'startup_monitor_fallbacks_total{target="web",reason="CrashLooping"} 1',
        expect.stringMatching(/^startup_monitor_recovery_seconds\{target="web"\} [\d.]+$/),
      ]),
    );
  });

  test("a receiver that hangs and a hook that is missing do not hold up the fallback", async ({ box, expect }) => {
    const port = await serve(box, () => {});
    const monitor = breakRevision(box, `--notify-url=http://127.0.0.1:${port}/`, `--on-event=${box.path("absent")}`);
    await monitor.reached("FellBack");
    expect(await monitor.logged("cannot report to /")).toContain("ENOENT");
    expect(box.has("manifests/web-startup-monitor-pod.yaml")).toBe(true);
  });
});
