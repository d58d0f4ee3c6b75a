import { describe } from "vitest";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { COMMAND } from "../support/sandbox.js";

const FILE = "manifests/web.yaml";
const DRAFTS = "resources/startup-monitor-guard/drafts";
const quoted = (word) => `'${word}'`;

/** Runs `edit` on a terminal. Each time that the editor opens, it keeps what it was shown and runs the next command. */
function edit(box, ...commands) {
  const cases = commands.map((command, index) => `${index}) ${command} ;;`).join("\n");
  const script = `n=$(ls shown | wc -l); cp "$2" shown/$n; set -- "$2"; test -t 0 || exit 9\ncase $n in\n${cases}\nesac`;
  box.write("shown/.keep", "");
  const editor = box.write("editor", `#!/bin/sh\n${script}\n`, 0o755);
  const command = [COMMAND, "edit", "web", ...box.place, ...box.watching].map(quoted).join(" ");
  const env = { ...process.env, KUBE_EDITOR: "", EDITOR: `${editor} --wait`, SHELL: "/bin/sh" };
  const terminal = box.spawn(["script", "-qec", `exec ${command}`, "/dev/null"], { env, cwd: box.root });
  let screen = "";
  terminal.child.stdout.on("data", (chunk) => {
    screen += chunk;
  });
  const answer = async (keys) => {
    await until("the question", () => screen.endsWith("Edit it again? [Y/n] "));
    terminal.child.stdin.write(keys);
  };
  return { ended: terminal.ended, answer };
}

const replace = (from, to) => `sed -i 's/${from}/${to}/' "$1"`;
const live = (box) => `# ours\n${box.pod({ imagePullPolicy: "Never" })}`;
const keptDraft = (box, { stdout }) => box.read(stdout.match(/kept in \S*?(resources\S+),/)[1]);

describe.concurrent("edit", () => {
  test("shows a refusal at the top of the draft, and applies the corrected one without it", async ({ box, expect }) => {
    box.write(FILE, live(box));
    box.startKubelet();
    const editing = edit(box, replace("Never", "always"), replace(": always", ": Always"));
    await editing.answer("\n");
    const { code, stdout } = await editing.ended;
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/\+ +imagePullPolicy: Always/) });
    expect(box.read("shown/1")).toMatch(/^# startup-monitor: web would fail .*imagePullPolicy/);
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

  test.for([
    ["the live file has changed meanwhile", `echo '# theirs' >>${FILE}`, "# theirs\n", /was not overwritten/],
    ["the editor fails", "exit 1", "", /the editor ended with exit code 1/],
  ])("keeps the draft and writes nothing where %s", async ([, command, added, message], { box, expect }) => {
    box.write(FILE, live(box));
    box.startKubelet();
    const result = await edit(box, `${replace("Never", "Always")}; ${command}`).ended;
    expect(result).toMatchObject({ code: 1, stdout: expect.stringMatching(message) });
    expect([box.read(FILE), keptDraft(box, result)]).toEqual([live(box) + added, live(box).replace("Never", "Always")]);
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
