import { test } from "vitest";
import { JOBS, runUntil, standing } from "../support/crash-points.js";
import { Sandbox } from "../support/sandbox.js";

// The tests of power cuts go through the same points of every job.
const QUICK_JOBS = Object.entries(JOBS).filter(([name]) => !name.includes("symlink"));

test.concurrent.for(QUICK_JOBS)(
  "%s survives a kill before each of its changes to the disk",
  { timeout: 400_000 },
  async ([, job], { expect }) => {
    let point = 0;
    for (let killed = true; killed; point++) {
      const box = new Sandbox();
      box.port = 9;
      try {
        await job.prepare(box);
        killed = await runUntil(box, job, point);
        const { live, good, manifests } = standing(box, job);
        expect([job.before.live, job.after.live], `at point ${point}`).toContain(live);
        expect([job.before.good, job.after.good], `at point ${point}`).toContain(good);
        // A revision is never live before its monitor is in place.
        if (live === "9") expect(manifests).toContain("web-startup-monitor-pod.yaml");

        if (killed) await runUntil(box, job);
        expect(standing(box, job), `after a restart from point ${point}`).toMatchObject(job.after);
        expect(Object.keys(box.snapshot()).filter((path) => /^manifests\/\.|^resources\/\./.test(path))).toEqual([]);
      } finally {
        await box.end();
      }
    }
    expect(point).toBeGreaterThan(8);
  },
);
