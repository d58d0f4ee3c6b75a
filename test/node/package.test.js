import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, expect } from "vitest";
import { JOBS } from "../support/crash-points.js";
import { test } from "../support/fixture.js";
import { startRegistry } from "./support/npm-registry.js";
import { run, which } from "./support/tools.js";

const scratch = fs.mkdtempSync(join(tmpdir(), "startup-monitor-package-"));
const clone = join(scratch, "clone");
const registry = await startRegistry();
const npm = (cwd, ...args) => run(["npm", ...args], { cwd, env: registry.env });

// Packing builds, so it is done in a clone and leaves dist/ to the other tests.
beforeAll(async () => {
  await run(["git", "clone", "-q", ".", clone]);
  fs.symlinkSync(resolve("node_modules"), join(clone, "node_modules"));
});
afterAll(() => {
  registry.stop();
  fs.rmSync(scratch, { recursive: true });
});

async function expectFallback(box, command, options) {
  const job = JOBS["a fallback"];
  await job.prepare(box);
  await box.spawn([command, ...job.command(box).slice(1)], options).reached("FallingBack");
  expect(box.note()["for-revision"]).toBe("8");
}

test("the packed package does its job when installed globally", async ({ box }) => {
  const tarball = (await npm(clone, "pack", "--silent")).trim();
  await npm(box.root, "install", "--global", `--prefix=${box.path("global")}`, join(clone, tarball));
  await expectFallback(box, box.path("global/bin/startup-monitor"));
});

test("so it does when installed from a git URL", async ({ box }) => {
  box.write("project/package.json", "{}");
  await npm(box.path("project"), "install", `git+file://${clone}`);
  await expectFallback(box, box.path("project/node_modules/.bin/startup-monitor"));
});

test("the archive does it on a node that has no Node.js", async ({ box }) => {
  const dist = ["npm", "run", "--silent", "--offline", "dist", "--", "--fast", "--formats=tar"];
  const archive = (await run(dist, { cwd: clone })).trim();
  await run(["tar", "-C", box.root, "-xzf", join(clone, archive)]);
  fs.mkdirSync(box.path("bin"));
  for (const program of ["flock", "dirname", "readlink"]) fs.symlinkSync(which(program), box.path("bin", program));
  await expectFallback(box, box.path("startup-monitor/startup-monitor"), { env: { PATH: box.path("bin") } });
});
