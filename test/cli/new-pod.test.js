import { describe } from "vitest";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { FILE } from "../support/guarded.js";
import { COMMAND } from "../support/sandbox.js";

const KEPT = "resources/web-pod-1/web-pod.yaml";
const crashing = (box) => `# ours\n${box.pod({ flags: ["--wrong"] })}`;

function apply(box, manifest, ...flags) {
  const file = box.write("new.yaml", manifest);
  return box.spawn([COMMAND, "apply", "--check=false", file, ...box.place, ...box.watching, ...flags]);
}

async function runningGuard(box, ...flags) {
  const guard = box.guard(...flags);
  await guard.logged("guarding");
  return guard;
}

describe.concurrent("a new pod that fails", { timeout: 180_000 }, () => {
  test.for(["a guard", "no guard"])("is removed with %s, and its manifest is kept", async (mode, { box, expect }) => {
    box.startKubelet();
    if (mode === "a guard") await runningGuard(box);
    const { code, stdout } = await apply(box, crashing(box)).ended;
    expect({ code, stdout }).toEqual({ code: 3, stdout: expect.stringMatching(/unknown flag: --wrong.*was removed/s) });
    expect(stdout).toContain(`is kept in ${box.path(KEPT)}`);
    expect([box.list("manifests"), box.read(KEPT)]).toEqual([[], crashing(box)]);
    expect(await box.status()).toMatchObject({ phase: "Failed", reason: "CrashLooping", removedTo: box.path(KEPT) });

    expect(await apply(box, box.pod({ flags: ["--also-wrong"] })).ended).toMatchObject({ code: 3 });
    expect(box.list("manifests")).toEqual([]);
    expect(await apply(box, box.pod()).ended).toMatchObject({ code: 0 });
    expect(box.read(FILE)).toBe(box.pod());
  });

  test("is removed by a guard that starts after apply was killed, and wait says so", async ({ box, expect }) => {
    box.write("manifests/other.yaml", box.pod({ name: "other", readinessProbe: undefined, port: 0 }));
    const applying = apply(box, crashing(box));
    await applying.logged("wrote");
    await applying.stop();
    box.startKubelet();
    box.guard();
    await until("the removal", () => !box.has(FILE));
    expect(await box.run("wait")).toMatchObject({ code: 3, stdout: expect.stringContaining("was removed") });
  });

  test("is tried again by retry", async ({ box, expect }) => {
    box.startKubelet();
    const manifest = box.pod({ flags: [`--config-file=${box.path("late")}`] });
    expect(await apply(box, manifest).ended).toMatchObject({ code: 3 });
    box.write("late", "");
    expect(await box.run("retry", ...box.watching)).toMatchObject({ code: 0 });
    expect(box.read(FILE)).toBe(manifest);
  });

  test.for([
    ["the same manifest", crashing],
    ["one that does not parse", () => "spec: ["],
  ])("leaves %s alone that a person saves after the removal", async ([, saved], { box, expect }) => {
    box.startKubelet();
    const guard = await runningGuard(box);
    expect(await apply(box, crashing(box)).ended).toMatchObject({ code: 3 });
    box.write(FILE, saved(box));
    await guard.logged('"phase":"Failed","revision":2');
    expect([(await box.run("wait")).code, box.read(FILE)]).toEqual([4, saved(box)]);
  });

  test("is left alone where guard found it in place", async ({ box, expect }) => {
    box.startKubelet();
    const guard = await runningGuard(box);
    box.write(FILE, crashing(box));
    expect((await guard.reached("Failed")).message).toContain("left in place: guard found it in place");
    expect([(await apply(box, crashing(box)).ended).code, box.read(FILE)]).toEqual([4, crashing(box)]);
  });

  test("is left alone with --on-failure=report", async ({ box, expect }) => {
    box.startKubelet();
    expect(await apply(box, crashing(box), "--on-failure=report").ended).toMatchObject({ code: 4 });
    expect(box.read(FILE)).toBe(crashing(box));
  });

  test("does not touch a pod of the same name in another namespace", async ({ box, expect }) => {
    box.write("manifests/first.yaml", box.pod());
    box.startKubelet();
    await box.guard().reached("Healthy");
    const other = box.pod({ flags: ["--wrong"], port: 0, metadata: { namespace: "other" } });
    expect(await apply(box, other).ended).toMatchObject({ code: 3, stdout: expect.stringContaining("web.other: ") });
    expect([box.list("manifests"), box.read("manifests/first.yaml")]).toEqual([["first.yaml"], box.pod()]);
  });
});
