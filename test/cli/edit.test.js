import { describe } from "vitest";
import { test } from "../support/fixture.js";
import { guarded } from "../support/guarded.js";
import { COMMAND, PREFIX } from "../support/sandbox.js";
import { onTerminal } from "../support/terminal.js";

const FILE = "manifests/web.yaml";
const DRAFTS = "resources/startup-monitor-guard/drafts";

/** Runs `edit` on a terminal. Each time that the editor opens, it keeps what it was shown and runs the next command. */
function edit(box, ...commands) {
  return editWith(box, [], ...commands);
}

function editWith(box, flags, ...commands) {
  const cases = commands.map((command, index) => `${index}) ${command} ;;`).join("\n");
  const script = `n=$(ls shown | wc -l); cp "$2" shown/$n; set -- "$2"; test -t 0 || exit 9\ncase $n in\n${cases}\nesac`;
  box.write("shown/.keep", "");
  const editor = box.write("editor", `#!/bin/sh\n${script}\n`, 0o755);
  return onTerminal(box, ["edit", ...flags, "web"], { KUBE_EDITOR: "", EDITOR: `${editor} --wait` });
}

const replace = (from, to) => `sed -i 's/${from}/${to}/' "$1"`;
const live = (box) => `# ours\n${box.pod({ imagePullPolicy: "Never" })}`;
const draftPath = ({ stdout, stderr }) => (stdout + stderr).match(/kept in \S*?(resources\S+),/)[1];
const keptDraft = (box, result) => box.read(draftPath(result));
const OVERWRITE = "Overwrite it? [y/N] ";
const THEIRS = "--password=hunter2";
const withTheirs = (box) => `# ours\n${box.pod({ imagePullPolicy: "Never", flags: [THEIRS] })}`;

/** An editor's command, during which a colleague saves the live file. */
function editBesideColleague(box) {
  box.write(FILE, live(box));
  return `${replace("Never", "Always")} && cp ${box.write("theirs", withTheirs(box))} ${FILE}`;
}

describe.concurrent("edit", { timeout: 120_000 }, () => {
  test("shows a refusal at the top of the draft, and applies the corrected one without it", async ({ box, expect }) => {
    box.write(FILE, live(box));
    box.startKubelet();
    const editing = edit(box, replace("Never", "always"), replace(": always", ": Always"));
    await editing.answer("\n");
    const { code, stdout } = await editing.ended;
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/\+ +imagePullPolicy: Always/) });
    expect(box.read("shown/1")).toMatch(/^# startup-monitor: .*imagePullPolicy.*\n# startup-monitor: web would fail/);
    expect(box.read(FILE)).toBe(live(box).replace("Never", "Always"));
    expect([box.list("manifests"), box.list(DRAFTS)]).toEqual([["web.yaml"], []]);
  });

  test.for([
    ["says no", "n\n", 7],
    ["saves the refused draft again", "y\n", 7],
    ["presses Ctrl-C", "\x03", 130],
    ["presses Ctrl-D", "\x04", 7],
  ])("keeps the draft of a person who %s", async ([, keys, code], { box, expect }) => {
    box.write(FILE, live(box));
    const editing = edit(box, replace("Never", "never"), "true");
    await editing.answer(keys);
    const result = await editing.ended;
    expect([result.code, box.read(FILE)]).toEqual([code, live(box)]);
    expect(keptDraft(box, result)).toBe(live(box).replace("Never", "never"));
  });

  test("keeps the draft and writes nothing where the editor fails", async ({ box, expect }) => {
    box.write(FILE, live(box));
    const result = await edit(box, `${replace("Never", "Always")}; exit 1`).ended;
    expect(result).toMatchObject({ code: 1, stdout: expect.stringContaining("the editor ended with exit code 1") });
    expect([box.read(FILE), keptDraft(box, result)]).toEqual([live(box), live(box).replace("Never", "Always")]);
  });

  test("shows a person's own edit with nothing hidden", async ({ box, expect }) => {
    box.write(FILE, withTheirs(box));
    const editing = edit(box, `${replace("hunter2", "hunter3")}; ${replace("Never", "never")}`);
    await editing.answer("n\n");
    expect((await editing.ended).stdout).toMatch(/- +- --password=hunter2.*\+ +- --password=hunter3/s);
  });

  test("shows a colleague's change, and asks before overwriting it, even with --yes", async ({ box, expect }) => {
    const editing = editWith(box, ["--check=false", "--yes"], editBesideColleague(box));
    await editing.answer("\n", OVERWRITE);
    const result = await editing.ended;
    expect([result.code, box.read(FILE)]).toEqual([1, withTheirs(box)]);
    expect(result.stdout).toMatch(/would lose this change.*\+ +- --password=hunter2.*was not overwritten/s);

    const applying = onTerminal(box, ["apply", "--check=false", box.path(draftPath(result))]);
    await applying.answer("n\n", OVERWRITE);
    expect(await applying.ended).toMatchObject({ code: 1, stdout: expect.stringContaining(THEIRS) });
    expect(box.read(FILE)).toBe(withTheirs(box));
  });

  test("overwrites a colleague's change for a person who agrees, and keeps it as a revision", async ({
    box,
    expect,
  }) => {
    const editing = editWith(box, ["--check=false"], editBesideColleague(box));
    box.startKubelet();
    await editing.answer("y\n", OVERWRITE);
    expect([(await editing.ended).code, box.read(FILE)]).toEqual([0, live(box).replace("Never", "Always")]);
    expect(box.read("resources/web-pod-1/web-pod.yaml")).toBe(withTheirs(box));
  });

  test("with no terminal overwrites nothing, and apply of its draft needs --yes and shows no value", async ({
    box,
    expect,
  }) => {
    const editor = box.write("editor", `#!/bin/sh\n${editBesideColleague(box)}\n`, 0o755);
    box.startKubelet();
    const flags = ["--check=false", ...box.place, ...box.watching];
    const options = { env: { ...process.env, KUBE_EDITOR: editor }, cwd: box.root };
    const edited = await box.spawn([COMMAND, "edit", "--yes", "web", ...flags], options).ended;
    expect(edited).toMatchObject({ code: 1, stdout: expect.stringContaining(THEIRS) });

    const apply = (...more) => box.spawn([COMMAND, "apply", ...more, box.path(draftPath(edited)), ...flags]);
    const { code, stdout, stderr } = await apply().ended;
    expect([code, box.read(FILE)]).toEqual([1, withTheirs(box)]);
    expect(stderr).toMatch(/would lose this change: \+ --password\n.*--yes/);
    expect(stdout + stderr).not.toContain("hunter2");

    await apply("--yes").logged("wrote");
    expect(box.read(FILE)).toBe(keptDraft(box, edited));
  });

  test("does not take guard's own annotation for a colleague's change", async ({ box, expect }) => {
    const annotated = (annotations) => box.pod({ imagePullPolicy: "Never", metadata: { annotations } });
    box.write(FILE, annotated({ a: "b" }));
    box.startKubelet();
    const nudged = box.write("nudged", annotated({ [`${PREFIX}nudge`]: "1", a: "b" }));
    const result = await editWith(box, ["--check=false"], `${replace("Never", "Always")}; cp ${nudged} ${FILE}`).ended;
    expect([result.code, box.read(FILE)]).toEqual([0, annotated({ a: "b" }).replace("Never", "Always")]);
  });

  test.for([
    ["a guard", "guard goes on, and `startup-monitor wait web` gives the verdict"],
    ["no guard", "no guard is running, so nothing will undo this change if it fails"],
  ])("says after Ctrl-C with %s that the edit is live and on trial", async ([mode, outlook], { box, expect }) => {
    box.write(FILE, box.pod({ flags: ["--status=200"] }));
    const guard = await guarded(box);
    if (mode === "no guard") await guard.stop();
    const editing = editWith(box, ["--check=false"], replace("status=200", "status=500"));
    await editing.answer("\x03", "wrote");
    expect(await editing.ended).toMatchObject({
      code: 130,
      stdout: expect.stringContaining(`your change is live in ${box.path(FILE)}, and on trial; ${outlook}`),
    });
    expect(box.read(FILE)).toBe(box.pod({ flags: ["--status=500"] }));
  });

  test("refuses to rename the pod", async ({ box, expect }) => {
    box.write(FILE, live(box));
    const editing = edit(box, replace("namespace: demo", "namespace: other"));
    await editing.answer("n\n");
    expect(await editing.ended).toMatchObject({ code: 7, stdout: expect.stringContaining("must stay demo/web") });
  });

  test("does nothing where nothing was changed, and names the pods where the name is wrong", async ({
    box,
    expect,
  }) => {
    box.write(FILE, live(box));
    expect(await edit(box, "true").ended).toMatchObject({ code: 0, stdout: expect.stringContaining("nothing was") });
    expect(box.list(DRAFTS)).toEqual([]);
    expect(await box.run("edit", "wbe")).toMatchObject({ code: 1, stderr: expect.stringContaining("it has web") });
  });
});
