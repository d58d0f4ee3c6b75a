import { describe } from "vitest";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { podWith } from "../support/guarded-pods.js";
import { COMMAND } from "../support/sandbox.js";
import { onTerminal } from "../support/terminal.js";

const FILE = "manifests/web.yaml";
const CHANGE = "--note=change";
const liveFlags = (box) => box.live("web.yaml").spec.containers[0].args.slice(1);
const untilAsked = (box) => until("the question", async () => (await box.status()).awaits === "confirm");
const confirm = (box) => box.run("confirm", ...box.watching);

async function serving(box, { withGuard = true, manifest = box.pod(), guardFlags = [] } = {}) {
  box.write(FILE, manifest);
  box.startKubelet();
  await until("the pod", async () => (await fetch(`http://127.0.0.1:${box.port}/readyz`)).ok);
  const guard = withGuard ? box.guard(...guardFlags) : undefined;
  await guard?.reached("Healthy");
  return guard;
}

function apply(box, flags, manifest = box.pod({ flags: [CHANGE] })) {
  const draft = box.write("draft.yaml", manifest);
  return box.spawn([COMMAND, "apply", draft, "--check=false", ...box.place, ...box.watching, ...flags]);
}

describe.concurrent("--confirm-within", { timeout: 120_000 }, () => {
  test.for([true, false])(
    "undoes a change that nobody confirms; guard runs: %s",
    async (withGuard, { box, expect }) => {
      await serving(box, { withGuard });
      const { code, stdout, stderr } = await apply(box, ["--confirm-within=1s"]).ended;
      expect([code, liveFlags(box)]).toEqual([3, []]);
      expect(stdout).toContain(
        "nobody ran `startup-monitor confirm` within 1 s\n  fell back from revision 2 to revision 1 (NotConfirmed)",
      );
      expect(stderr.includes("no guard is running")).toBe(!withGuard);
      expect(await confirm(box)).toMatchObject({ code: 1, stderr: expect.stringContaining("gone back to revision 1") });
    },
  );

  test("keeps one that is confirmed, which is not last-known-good before that", async ({ box, expect }) => {
    await serving(box);
    const applying = apply(box, ["--confirm-within=1h"]);
    await untilAsked(box);
    const status = await box.status();
    expect(status).toMatchObject({ phase: "Trial", lastKnownGood: 1, message: expect.stringContaining("confirm") });
    expect(status.secondsLeft).toBeGreaterThan(3000);
    expect(await confirm(box)).toMatchObject({ code: 0, stdout: "web: revision 2 is healthy" });
    expect([(await applying.ended).code, liveFlags(box)]).toEqual([0, [CHANGE]]);
  });

  test("holds when the command and guard are both killed", async ({ box, expect }) => {
    const guard = await serving(box);
    const applying = apply(box, ["--confirm-within=2s"]);
    await applying.logged("wrote");
    await Promise.all([applying.stop(), guard.stop()]);
    expect(await box.guard().reached("FellBack")).toMatchObject({ reason: "NotConfirmed" });
  });

  test("can be confirmed with guard dead", async ({ box, expect }) => {
    const guard = await serving(box);
    const applying = apply(box, ["--confirm-within=1h"]);
    await untilAsked(box);
    await Promise.all([applying.stop(), guard.stop()]);
    expect(await confirm(box)).toMatchObject({ code: 0 });
    expect((await box.status()).lastKnownGood).toBe(2);
  });

  test("removes a new pod", async ({ box, expect }) => {
    box.startKubelet();
    expect(await apply(box, ["--confirm-within=1s"]).ended).toMatchObject({ code: 3 });
    expect(box.has(FILE)).toBe(false);
  });

  test.for([
    ["\ny\n", 0, [CHANGE]],
    ["n\n", 3, []],
  ])("asks on a terminal, where %j gives exit code %i", async ([keys, code, flags], { box, expect }) => {
    await serving(box);
    const draft = box.write("draft.yaml", box.pod({ flags: [CHANGE] }));
    const terminal = onTerminal(box, ["apply", draft, "--check=false", "--confirm-within=1h"]);
    for (const key of keys.match(/.*\n/g)) await terminal.answer(key, "Keep it? [y/n] ");
    expect([(await terminal.ended).code, liveFlags(box)]).toEqual([code, flags]);
  });

  test("goes back with no guard after the terminal is lost", async ({ box, expect }) => {
    await serving(box, { withGuard: false });
    const draft = box.write("draft.yaml", box.pod({ flags: [CHANGE] }));
    const terminal = onTerminal(box, ["apply", draft, "--check=false", "--confirm-within=5s"]);
    await terminal.answer("", "Keep it? [y/n] ");
    await terminal.stop();
    await until("the fallback", async () => (await box.status()).phase === "FellBack");
    expect((await box.status()).message).toContain("nobody ran");
  });
});

describe.concurrent("--verify", { timeout: 120_000 }, () => {
  test("runs once, against the new pod, and keeps the change if it passes", async ({ box, expect }) => {
    await serving(box);
    const command = `grep -c -e ${CHANGE} ${box.path(FILE)} >> ${box.path("runs")}`;
    expect(await apply(box, [`--verify=${command}`]).ended).toMatchObject({ code: 0 });
    expect([box.read("runs"), liveFlags(box)]).toEqual(["1\n", [CHANGE]]);
  });

  test.for([
    ["echo first; echo 'bad login' >&2; echo; exit 2", "ended with exit code 2: bad login"],
    ["echo https://admin:hunter2@example.com; false", "exit code 1: https://admin:[redacted]@example.com"],
    ["no-such-program", "ended with exit code 127: sh"],
    ["echo waiting; sleep 600", "did not end within 3 s: waiting"],
  ])("undoes the change for %s", async ([command, words], { box, expect }) => {
    await serving(box);
    const flags = [`--verify=${command}`, "--fallback-timeout-duration=3s", "--output=json"];
    const { code, stdout } = await apply(box, flags).ended;
    expect([code, liveFlags(box)]).toEqual([3, []]);
    expect(JSON.parse(stdout)).toMatchObject({ reason: "VerifyFailed", message: expect.stringContaining(words) });
  });

  test("undoes it when the command that was to run it is killed", async ({ box, expect }) => {
    const guard = await serving(box);
    await apply(box, ["--verify=kill -KILL $PPID"]).ended;
    await until("the fallback", () => liveFlags(box).length === 0, { timeoutMs: 90_000 });
    expect((await guard.reached("FellBack")).message).toContain("has ended with no result");
  });

  test("comes before the confirmation", async ({ box, expect }) => {
    await serving(box);
    const applying = apply(box, [`--verify=touch ${box.path("verified")}`, "--confirm-within=1h"]);
    await untilAsked(box);
    expect(box.has("verified")).toBe(true);
    await confirm(box);
    expect((await applying.ended).code).toBe(0);
  });
});

describe.concurrent("a change that could not be undone", { timeout: 120_000 }, () => {
  const storing = (box, folder) =>
    podWith(box, { run: `etcd --data-dir=/data/${folder}`, mounts: { "/data": "/var/lib/data" } });

  test.for([
    ["while guard is paused", (box) => serving(box).then(() => box.run("pause")), /guard is paused/],
    ["under a guard that only reports", (box) => serving(box, { guardFlags: ["--on-failure=report"] }), /=report/],
    ["with other data", (box) => serving(box, { manifest: storing(box, "old") }), /endanger data/],
    ["over a manifest that never worked", async (box) => box.write(FILE, "spec: ["), /no revision to go back to/],
  ])("is refused %s, also with --yes", async ([, prepare, why], { box, expect }) => {
    await prepare(box);
    const before = box.read(FILE);
    for (const flag of ["--confirm-within=1m", "--verify=true"]) {
      const result = await apply(box, [flag, "--yes"], storing(box, "new")).ended;
      expect(result).toMatchObject({ code: 7, stderr: expect.stringMatching(why) });
    }
    expect(box.read(FILE)).toBe(before);
  });
});
