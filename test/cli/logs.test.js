import * as fs from "node:fs";
import { describe } from "vitest";
import { test } from "../support/fixture.js";
import { edit, FILE, guarded } from "../support/guarded.js";

const logs = (box, ...words) => box.change("logs", ...words);
const printed = async (box, ...words) => (await logs(box, ...words).ended).stdout;

describe.concurrent("logs", { timeout: 120_000 }, () => {
  test("prints the latest start, or the one before it, whichever pod that was in", async ({ box, expect }) => {
    box.write(FILE, box.pod());
    box.logRun({ uid: "z", restart: 9, at: new Date(1000), lines: ["oldest"] });
    box.logRun({ uid: "z", restart: 10, at: new Date(2000), lines: ["before"] });
    box.logRun({ uid: "a", at: new Date(3000), lines: ["one", "two"] });
    expect(await printed(box, "web")).toBe("one\ntwo");
    expect(await printed(box, "--previous", "web")).toBe("before");
    expect(await printed(box, "--target-name=web", "--tail=1")).toBe("two");
    expect(JSON.parse(await printed(box, "web", "-p", "--output=json"))).toEqual({
      name: "web",
      logs: [{ container: "web", restart: 10, lines: ["before"] }],
    });
  });

  test("gives whole lines of any length, as text that cannot drive a terminal", async ({ box, expect }) => {
    box.write(FILE, box.pod());
    const long = "é".repeat(200_000);
    const entries = [`P ${long}`, "F  ends", "F \x1b[2J\x07bell", "P no newline"];
    box.write(
      "logs/demo_web-node1_a/web/0.log",
      entries.map((entry) => `2027-01-01T00:00:00Z stderr ${entry}\n`).join(""),
    );
    expect((await printed(box, "web")).split("\n")).toEqual([`${long} ends`, "\\u{7}bell", "no newline"]);
  });

  test("follows a log through a rotation, a restart and a new pod", async ({ box, expect }) => {
    box.write(FILE, box.pod());
    const path = box.logRun({ lines: ["first"] });
    const following = logs(box, "-f", "web");
    await following.logged("first");
    fs.appendFileSync(path, `${new Date().toISOString()} stdout F appended\n`);
    fs.renameSync(path, `${path}.20270101-000000`);
    box.logRun({ lines: ["rotated"] });
    await following.logged("rotated");
    box.logRun({ restart: 1, lines: ["restarted"] });
    await following.logged("restarted");
    fs.rmSync(box.path("logs/demo_web-node1_uid"), { recursive: true });
    box.logRun({ uid: "next", lines: ["replaced"] });
    await following.logged("replaced");
    expect(following.lines).toEqual(["first", "appended", "rotated", "restarted", "replaced"]);
  });

  test("has the log of a revision that failed, also once the manifest has gone", async ({ box, expect }) => {
    await guarded(box);
    const { stdout } = await edit(box, box.pod({ flags: ["--wrong"] }));
    const [, command] = stdout.match(/next: `startup-monitor logs (.*)`/);
    fs.rmSync(box.path(FILE));
    expect(await printed(box, ...command.split(" "))).toContain("Error: unknown flag: --wrong");
    expect(await logs(box, "web", "--revision=1").ended).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("There is one for revision 2"),
    });
  });

  test.for([
    [[], 2, /NAME is required/],
    [["wbe"], 1, /no static pod named wbe: this node has web/],
    [["web", "--previous"], 1, /no log of an earlier start/],
    [["web", "-c", "../web"], 1, /has no container \.\.\/web: it has web/],
    [["web", "-f", "-p"], 2, /only one of/],
  ])("refuses %j", async ([words, code, message], { box, expect }) => {
    box.write(FILE, box.pod());
    box.logRun({ lines: ["one"] });
    expect(await logs(box, ...words).ended).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(message) });
  });
});
