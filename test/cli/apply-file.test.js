import * as fs from "node:fs";
import { describe } from "vitest";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { readingPods } from "../support/reading-pods.js";
import { onTerminal } from "../support/terminal.js";

const CONFIG = "etc/web.conf";

function apply(box, contents, ...flags) {
  return box.change("apply", box.write("next", contents), `--to=${box.path(CONFIG)}`, ...flags).ended;
}

const json = ({ code, stdout }) => ({ code, ...JSON.parse(stdout) });
const startsOf = (node) => {
  const names = [];
  node.kubelet.on("start", ({ metadata }) => metadata.name.includes("rehearsal") || names.push(metadata.name));
  return names;
};

describe.concurrent("apply --to", { timeout: 120_000 }, () => {
  test.for(["a guard", "no guard"])(
    "with %s writes the file, and restarts only its reader",
    async (mode, { box, expect }) => {
      const node = await readingPods(box, { web: {}, other: {} });
      if (mode === "no guard") await node.guard.stop();
      const [starts, manifest] = [startsOf(node), box.read("manifests/web.yaml")];
      const next = "\ufeffnew\r\n";
      expect(json(await apply(box, next, "--output=json"))).toMatchObject({
        code: 0,
        path: box.path(CONFIG),
        changed: true,
        targets: [{ name: "web", phase: "Healthy", revision: 2 }],
      });
      expect([box.read(CONFIG), fs.statSync(box.path(CONFIG)).mode]).toEqual([next, 0o100640]);
      expect([new Set(starts), box.read("manifests/web.yaml")]).toEqual([new Set(["web"]), manifest]);
      expect(box.list("manifests")).toEqual(["other.yaml", "web.yaml"]);
      expect(json(await apply(box, next, "--output=json"))).toMatchObject({ code: 0, changed: false, targets: [] });
    },
  );

  test.for([
    ["an error that names it", "broken", []],
    ["a --verify that fails", "new", ["--verify=false"]],
  ])("puts the old contents back after %s", async ([, contents, flags], { box, expect }) => {
    await readingPods(box, { web: {} });
    const result = await apply(box, contents, "--check=false", ...flags);
    expect(result).toMatchObject({ code: 3, stdout: expect.stringContaining(`restored: ${box.path(CONFIG)}`) });
    expect([box.read(CONFIG), (await box.status()).phase]).toEqual(["old", "FellBack"]);
  });

  test("puts back a save that no pod had started with, and keeps it", async ({ box, expect }) => {
    const node = await readingPods(box, { web: {} });
    await node.guard.stop();
    box.write(CONFIG, "by hand");
    const { code, stderr } = await apply(box, "broken", "--check=false");
    const [, kept] = stderr.match(/held is kept in (\S+)/);
    expect([code, box.read(CONFIG), fs.readFileSync(kept, "utf8")]).toEqual([3, "by hand", "by hand"]);
  });

  test("puts them back itself where guard may not", async ({ box, expect }) => {
    await readingPods(box, { web: {} }, "--restore-files=false");
    expect(await apply(box, "broken", "--check=false")).toMatchObject({ code: 3 });
    expect([box.read(CONFIG), (await box.status()).phase]).toEqual(["old", "Healthy"]);
  });

  test("takes every reader back when the last one fails", async ({ box, expect }) => {
    const node = await readingPods(box, { a: { file: "web.conf" }, b: { file: "web.conf" } });
    const read = {};
    node.kubelet.on("start", ({ metadata }) => Object.assign(read, { [metadata.name]: box.read(CONFIG) }));
    expect(await apply(box, "new", "--check=false", "--verify=false")).toMatchObject({ code: 3 });
    expect([box.read(CONFIG), read]).toMatchObject(["old", { a: "old", b: "old" }]);
  });

  test("does not let a restart take the place of a confirmation", async ({ box, expect }) => {
    await readingPods(box, { web: {} });
    const words = [box.write("next", "new"), `--to=${box.path(CONFIG)}`, "--check=false", "--confirm-within=8s"];
    const applying = box.change("apply", ...words);
    await until("the question", async () => (await box.status()).awaits);
    await applying.stop();
    expect(await box.change("restart", "web", "--check=false").ended).toMatchObject({ code: 3 });
    expect(box.read(CONFIG)).toBe("old");
  });

  test("finishes the work of a command that wrote the file and got no further", async ({ box, expect }) => {
    await readingPods(box, { web: {} });
    box.write(CONFIG, "new");
    const result = json(await apply(box, "new", "--check=false", "--output=json"));
    expect(result).toMatchObject({ code: 0, changed: false, targets: [{ phase: "Healthy", revision: 2 }] });
  });

  test.for([
    ["in a folder", false],
    ["on its own, which hides a rename", true],
  ])("of a file that is reloaded, and is mounted %s", async ([, isAlone], { box, expect }) => {
    const mounts = isAlone ? { mounts: { [box.path(CONFIG)]: box.path(CONFIG) } } : {};
    const node = await readingPods(box, { web: { run: "kube-apiserver", flag: "authorization-config", ...mounts } });
    const starts = startsOf(node);
    expect(await apply(box, "new", "--check=false")).toMatchObject({ code: 0 });
    expect([box.read(CONFIG), starts.length > 0]).toEqual(["new", isAlone]);
    expect(await box.run("rollback", "--wait")).toMatchObject({ code: 0 });
    expect(box.read(CONFIG)).toBe("old");
  });

  test.for([
    ["by its name", "web.key", "broken"],
    ["by its new contents", "web.conf", "broken\npassword=hunter2"],
  ])("says first that it cannot put back a file that is secret %s", async ([, file, contents], { box, expect }) => {
    await readingPods(box, { web: { file } });
    const path = `etc/${file}`;
    const change = (...flags) => apply(box, contents, `--to=${box.path(path)}`, "--check=false", ...flags);
    expect(await change()).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^[^\n]*cannot be put back.*--yes/s),
    });
    expect(json(await change("--verify=true", "--output=json"))).toMatchObject({ code: 7, reason: "CannotBeUndone" });
    expect(box.read(path)).toBe("old");
    expect(await change("--yes")).toMatchObject({ code: 4 });
    expect(box.read(path)).toBe(contents);
    expect(Object.values(box.snapshot()).filter((text) => text === contents)).toEqual([]);
  });

  test("writes through a symlink, and makes a file that has gone", async ({ box, expect }) => {
    await readingPods(box, { web: {} });
    fs.symlinkSync(box.path(CONFIG), box.path("link"));
    fs.rmSync(box.path(CONFIG));
    expect(await apply(box, "new", `--to=${box.path("link")}`, "--yes")).toMatchObject({ code: 0 });
    expect([box.read(CONFIG), fs.readlinkSync(box.path("link"))]).toEqual(["new", box.path(CONFIG)]);
  });

  test.for([
    ["a file that no pod reads", "etc/wbe.conf", /no static pod is known to read/],
    ["a manifest", "manifests/web.yaml", /without --to/],
  ])("refuses %s", async ([, path, message], { box, expect }) => {
    box.write("manifests/web.yaml", box.pod());
    const before = box.snapshot();
    expect(await apply(box, "new", `--to=${box.path(path)}`)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(message),
    });
    expect([box.snapshot(), box.has("etc")]).toEqual([before, false]);
  });
});

describe.concurrent("edit PATH", { timeout: 120_000 }, () => {
  const editing = (box, command, ...flags) =>
    onTerminal(box, ["edit", CONFIG, "--check=false", ...flags], { KUBE_EDITOR: "", EDITOR: command });

  test("shows the diff, and applies it", async ({ box, expect }) => {
    await readingPods(box, { web: {} });
    const { code, stdout } = await editing(box, "sed -i s/old/new/").ended;
    expect([code, stdout, box.read(CONFIG)]).toEqual([0, expect.stringContaining("+new"), "new"]);
  });

  test("does not overwrite a save that came meanwhile, and nor does apply of its draft", async ({ box, expect }) => {
    await readingPods(box, { web: {} });
    const { code, stdout } = await editing(box, `echo theirs > ${CONFIG}; sed -i s/old/new/`).ended;
    expect([code, stdout]).toEqual([1, expect.stringContaining("has changed meanwhile")]);
    const [, draft] = stdout.match(/edit is kept in (\S+),/);
    expect(await box.change("apply", draft, `--to=${box.path(CONFIG)}`).ended).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("has changed since this draft was made"),
    });
    expect([box.read(CONFIG), fs.readFileSync(draft, "utf8")]).toEqual(["theirs\n", "new"]);
  });
});
