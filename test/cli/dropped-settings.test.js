import * as fs from "node:fs";
import { describe } from "vitest";
import { test } from "../support/fixture.js";
import { edit, FILE, guarded } from "../support/guarded.js";

const env = [{ name: "AUDIT", value: "hunter2" }];
const byHand = (box) => box.pod({ flags: ["--note=ours", "--delay-ms=1"], env });
const stock = (box, ...flags) => box.pod({ flags: ["--delay-ms=0", ...flags] });

/** As kubeadm moves its files. */
function upgrade(box, manifest) {
  const backup = "tmp/kubeadm-backup-manifests-1/web.yaml";
  box.write(backup, "");
  fs.renameSync(box.path(FILE), box.path(backup));
  fs.renameSync(box.write("tmp/next", manifest), box.path(FILE));
}

async function dropped(box) {
  const { message } = (await box.status()).findings.find(({ reason }) => reason === "SettingsDropped") ?? {};
  return message?.match(/dropped or reset (.*);/)[1].split(", ");
}

describe.concurrent("what an upgrade has dropped", { timeout: 120_000 }, () => {
  test("is named until each setting is back, also if guard was not running", async ({ box, expect }) => {
    box.write(FILE, byHand(box));
    await (await guarded(box)).stop();
    upgrade(box, stock(box));
    const guard = box.guard();
    await guard.logged("SettingsDropped");
    expect((await box.run("wait")).code).toBe(0);
    expect(await dropped(box)).toEqual(["--note", "--delay-ms", "env AUDIT"]);
    expect(box.read("resources/web-startup-monitor/dropped.json") + guard.lines.join()).not.toContain("hunter2");
    fs.rmSync(box.path("tmp"), { recursive: true });

    expect((await edit(box, stock(box, "--note=ours", "--wrong"))).code).toBe(3);
    expect(await dropped(box)).toHaveLength(3);
    expect((await edit(box, stock(box, "--note=other"))).code).toBe(0);
    expect(await dropped(box)).toEqual(["--delay-ms", "env AUDIT"]);
    expect((await edit(box, byHand(box))).code).toBe(0);
    expect(await dropped(box)).toBeUndefined();
  });

  test("is a problem for doctor until it is dismissed", async ({ box, expect }) => {
    box.write(FILE, byHand(box));
    const guard = await guarded(box);
    upgrade(box, stock(box));
    await guard.logged("SettingsDropped");
    const doctor = async () => (await box.run("doctor", ...box.observing.slice(0, -1))).stdout;
    expect(await doctor()).toMatch(/--note.*\n +Fix: .*drift web --dismiss/);
    expect((await box.run("drift", "web", "--dismiss")).stdout).toBe("web: dismissed --note, --delay-ms, env AUDIT");
    expect([await dropped(box), await doctor()]).toEqual([undefined, expect.not.stringContaining("--note")]);
  });

  test("is nothing after a person's own edit", async ({ box, expect }) => {
    box.write(FILE, byHand(box));
    await guarded(box);
    expect([(await edit(box, stock(box))).code, await dropped(box)]).toEqual([0, undefined]);
  });
});
