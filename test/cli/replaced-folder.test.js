// A reset of the node under a running guard. test/slow/release.test.js has the same under guard's unit.
import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { describe } from "vitest";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { edit, FILE, guarded } from "../support/guarded.js";
import { COMMAND } from "../support/sandbox.js";

const canMount = spawnSync("unshare", ["--mount", "true"]).status === 0;

/** The pod is known by its termination log, so it gets a /dev of its own. */
function inPod(box, folder, flag) {
  const dev = "mkdir -p dev view; mount -t tmpfs tmpfs dev; touch dev/null dev/termination-log ended";
  const files = "mount --bind /dev/null dev/null; mount --bind ended dev/termination-log; mount --rbind dev /dev";
  const line = `${dev}; ${files}; mount --bind . $PWD; mount --bind ${folder} view; exec "$@" --${flag}=$PWD/view`;
  const guard = [COMMAND, "guard", ...box.place, ...box.watching];
  return box.spawn(["unshare", "--mount", "sh", "-ec", line, "sh", ...guard], { cwd: box.root });
}

const deleted = (path) => fs.rmSync(path, { recursive: true, maxRetries: 3 });
const renamed = (path) => fs.renameSync(path, `${path}.old`);

describe.concurrent.runIf(canMount)("guard's pod ends for a new container, which undoes a bad edit, when", () => {
  test.for([
    ["manifests", "manifests-dir", deleted],
    ["manifests", "manifests-dir", renamed],
    ["resources", "resource-dir", deleted],
  ])("%s is replaced (%#)", { timeout: 120_000 }, async ([folder, flag, remove], { box, expect }) => {
    const guard = await guarded(box, () => inPod(box, folder, flag));
    remove(box.path(folder));
    fs.mkdirSync(box.path(folder));
    if (!box.has(FILE)) box.write(FILE, box.pod());
    expect(await guard.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("view was replaced") });

    // Saved between the two containers, so the new one never sees the manifest that worked.
    box.write(FILE, box.pod({ flags: ["--wrong"] }));
    expect(await inPod(box, folder, flag).reached("FellBack")).toMatchObject({ revision: 2, fallbackTo: 1 });
    expect(await box.run("wait", "--timeout=40s")).toMatchObject({ code: 3 });
    expect(await edit(box, box.pod({ flags: ["--wrong", "--note=again"] }))).toMatchObject({ code: 3 });
  });
});

test("guard does not make its folder again while a reset is deleting the one around it", async ({ box, expect }) => {
  await guarded(box, () => box.guard(`--resource-dir=${box.path("kubernetes/resources")}`));
  const reset = `mv kubernetes/resources deleted; rm ${FILE}; sleep 1; rmdir kubernetes`;
  expect(await box.spawn(["sh", "-ec", reset], { cwd: box.root }).ended).toMatchObject({ code: 0 });
  await until("guard to carry on", () => box.has("kubernetes/resources"));
});
