import { describe } from "vitest";
import { test } from "../support/fixture.js";
import { COMMAND } from "../support/sandbox.js";

describe.concurrent("a switch", () => {
  test.for([["--yes"], ["--check"], ["--check=false"], ["--check", "--yes"]])(
    "leaves apply and edit their operand after %s",
    async (switches, { box, expect }) => {
      const file = box.write("pod.yaml", "spec: [");
      expect(await box.run("apply", ...switches, file)).toMatchObject({
        code: 7,
        stdout: expect.stringContaining("InvalidManifest"),
      });
      expect((await box.run("edit", ...switches, "web")).stderr).toContain("has no static pod web");
    },
  );

  test.for([
    ["status", "--diff", "false"],
    ["rollback", "--force", "no"],
    ["restart", "--check", "false"],
    ["guard", "--print-manifest", "true"],
    ["install", "--dry-run", "0"],
    ["install", "--startup-monitor", "auto"],
  ])("of %s, such as %s, does not take %s", async ([command, name, word], { box, expect }) => {
    expect(await box.run(command, name, word)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(`(Unknown argument:|only after =, not) ${word}`),
    });
  });

  test("of another command does not keep a flag of the same name from its value", async ({ box, expect }) => {
    box.write("rollback/a.conf", "a");
    const words = ["install", `--pod-file=${box.write("pod.yaml", box.pod())}`, "--files", "rollback", ...box.place];
    expect(await box.spawn([COMMAND, ...words], { cwd: box.root }).ended).toMatchObject({ code: 0 });
    expect(box.read("resources/web-pod-1/a.conf")).toBe("a");
  });

  test("leaves the command's name alone, and takes a value after an equals sign", async ({ box, expect }) => {
    const flags = [`--pod-file=${box.write("pod.yaml", box.pod())}`, ...box.place];
    const install = (word) => box.spawn([COMMAND, word, "install", ...flags]).ended;
    expect([(await install("--dry-run")).code, box.list("manifests")]).toEqual([0, []]);
    expect([(await install("--dry-run=false")).code, box.list("manifests")]).toEqual([0, ["web-pod.yaml"]]);
  });
});
