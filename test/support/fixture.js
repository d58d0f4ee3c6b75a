import { test as base } from "vitest";
import { freePort } from "../../demo/free-port.ts";
import { Sandbox } from "./sandbox.js";

/** A test that gets a sandbox of its own as `box`. */
export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  box: async ({}, use) => {
    const box = new Sandbox();
    box.port = await freePort();
    await use(box);
    await box.end();
  },
});
