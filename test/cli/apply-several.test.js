import { describe } from "vitest";
import { parse, stringify } from "yaml";
import { test } from "../support/fixture.js";
import { GuardedPods } from "../support/guarded-pods.js";
import { kubeadmPod } from "../support/kubeadm.js";

/** Writes each pod's live manifest with one more flag, and applies those files. */
function apply(box, flags, ...more) {
  const files = Object.entries(flags).map(([name, flag]) => {
    const pod = parse(box.read(`manifests/${name}.yaml`));
    pod.spec.containers[0].args.push(flag);
    return box.write(`next/${name}.yaml`, flag === "garbled" ? "spec: [" : stringify(pod));
  });
  return box.change("apply", ...files, "--check=false", ...more).ended;
}

describe.concurrent("apply of several manifests", { timeout: 120_000 }, () => {
  test.for(["a guard", "no guard"])("with %s goes in order, and stops at a failure", async (mode, { box, expect }) => {
    const node = await GuardedPods.start(box, { a: {}, b: {}, c: {} });
    if (mode === "no guard") await node.guard.stop();
    const { code, stdout, stderr } = await apply(box, { c: "--note=1", b: "--wrong", a: "--note=1" }, "--output=json");
    expect([code, JSON.parse(stdout), stderr]).toMatchObject([
      3,
      {
        targets: [
          { name: "c", phase: "Healthy" },
          { name: "b", phase: "FellBack" },
        ],
      },
      expect.stringContaining("left alone: a"),
    ]);
    expect(["a", "c"].map((name) => box.read(`manifests/${name}.yaml`).includes("--note"))).toEqual([false, true]);
  });

  test("changes nothing if the last is refused", async ({ box, expect }) => {
    for (const name of ["a", "b"]) box.write(`manifests/${name}.yaml`, box.pod({ name }));
    const before = box.snapshot();
    expect(await apply(box, { a: "--note=1", b: "garbled" })).toMatchObject({
      code: 7,
      stderr: expect.stringContaining(`nothing was applied, because of ${box.path("next/b.yaml")}`),
    });
    expect(box.snapshot()).toEqual(before);
  });

  test("asks every question before the first change", async ({ box, expect }) => {
    box.write("manifests/web.yaml", box.pod());
    box.write("manifests/etcd.yaml", stringify(kubeadmPod("etcd")));
    const before = box.snapshot();
    const moved = stringify(kubeadmPod("etcd", ["--data-dir=/var/lib/etcd/restored"]));
    const files = [box.write("web.yaml", box.pod({ flags: ["--note=1"] })), box.write("etcd.yaml", moved)];
    expect(await box.change("apply", ...files, "--check=false").ended).toMatchObject({ code: 1 });
    expect(box.snapshot()).toEqual(before);
  });

  test("refuses two for one pod", async ({ box, expect }) => {
    const files = ["one", "two"].map((name) => box.write(name, box.pod({ flags: [`--note=${name}`] })));
    expect(await box.change("apply", ...files).ended).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("both for"),
    });
  });
});
