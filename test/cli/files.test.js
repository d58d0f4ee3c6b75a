import * as fs from "node:fs";
import { dirname } from "node:path";
import { describe, expect } from "vitest";
import { freePort } from "../../demo/free-port.ts";
import { until } from "../../demo/until.ts";
import { openTarget } from "../../src/status/targets.ts";
import { viewOf } from "../../src/status/view.ts";
import { digestOfBytes } from "../../src/tracked/read.ts";
import { entryFor, readSnapshot } from "../../src/tracked/snapshot.ts";
import { makeCertificate } from "../support/certificates.js";
import { test } from "../support/fixture.js";
import { podWith } from "../support/guarded-pods.js";
import { manifestReading } from "../support/tracked.js";

const FILE = "manifests/web.yaml";
const [CONFIG, EXTRA] = ["etc/config", "etc/extra"];

/** The stand-in operand exits while its file `config` holds the word "broken". It only mounts `extra`. */
async function guarded(box, flags = [], { extra = "one\n", operandFlags } = {}) {
  box.write(CONFIG, "good\n", 0o640);
  box.write(EXTRA, extra);
  box.write(FILE, manifestReading(box, { flags: operandFlags }));
  box.startKubelet();
  const guard = box.guard(...flags);
  await reaches(box, { phase: "Healthy", files: expect.arrayContaining([{ path: box.path(CONFIG), secret: false }]) });
  return guard;
}

/** Reads the record in this process, since to poll `status` would start hundreds of others. */
function reaches(box, wanted, name = "web") {
  const folders = { manifests: box.path("manifests"), resources: box.path("resources") };
  const look = async () => {
    const view = await viewOf(openTarget(folders, name, { warn: () => {} }), "node1");
    expect(view).toMatchObject(wanted);
    return view;
  };
  return until(`${name} to be ${JSON.stringify(wanted)}`, look, { everyMs: 300 });
}

const crash = (port) => fetch(`http://127.0.0.1:${port}/crash`).catch(() => {});

describe.concurrent("guard, with the files that a pod reads,", { timeout: 120_000 }, () => {
  test("reports a change while the pod runs on, and accepts it after a healthy restart", async ({ box, expect }) => {
    const hook = box.write("hook", `#!/bin/sh\ncat >> ${box.path("heard")}\n`, 0o755);
    const guard = await guarded(box, [`--on-event=${hook}`, `--metrics-file=${box.path("a.prom")}`]);
    const manifest = fs.statSync(box.path(FILE)).ctimeMs;
    const path = box.write(CONFIG, "better\n");
    await guard.logged(`${path} has changed since the pod started, and is not yet in use`);
    await reaches(box, { phase: "Healthy", revision: 1, findings: [{ reason: "FileChanged", path }] });
    await until("the hook", () => box.read("heard").includes('"finding":{"reason":"FileChanged"'));
    await until("the metric", () => box.read("a.prom").includes(`path="${path}",reason="FileChanged"} 1`));
    expect(await box.status()).toMatchObject({ files: [{ path }, { path: box.path(EXTRA) }], findings: [{ path }] });
    expect((await box.run("status", "--diff", "--show-secrets")).stdout).toMatch(/not yet in use.*^-good\n\+better$/ms);

    await crash(box.port);
    await reaches(box, { phase: "Healthy", revision: 2, lastKnownGood: 2, findings: [] });
    expect([box.read(CONFIG), fs.statSync(box.path(FILE)).ctimeMs]).toEqual(["better\n", manifest]);
    await until("the metric to go", () => !box.read("a.prom").includes("FileChanged"));
  });

  test("restores only the file that a restart fails with, and tries it again on retry", async ({ box, expect }) => {
    await guarded(box);
    box.write(CONFIG, "broken\n");
    box.write(EXTRA, "two\n");
    await crash(box.port);
    const { message } = await reaches(box, { phase: "FellBack", revision: 2, fallbackTo: 1, findings: [] });
    expect(message).toContain(`points at a changed file: ${box.path(CONFIG)}`);
    expect(message).toContain(`restored: ${box.path(CONFIG)}; changed, and left in place: ${box.path(EXTRA)}`);
    expect([box.read(CONFIG), box.read(EXTRA), fs.statSync(box.path(CONFIG)).mode]).toEqual([
      "good\n",
      "two\n",
      0o100640,
    ]);
    expect(box.note("web.yaml")["for-revision"]).toBe("2");
    expect((await box.run("status", "--diff", "--show-secrets")).stdout).toMatch(/^-good\n\+broken$/m);

    expect((await box.run("retry")).code).toBe(0);
    await reaches(box, { phase: "FellBack", revision: 3, fallbackTo: 1 });
    expect([box.read(CONFIG), box.read(EXTRA)]).toEqual(["good\n", "two\n"]);

    // The manifest still bears the mark of the last fallback.
    box.write(CONFIG, "broken again\n");
    await crash(box.port);
    await reaches(box, { phase: "FellBack", revision: 4, fallbackTo: 1 });
    box.write(CONFIG, "better\n");
    await crash(box.port);
    await reaches(box, { phase: "Healthy", revision: 5, lastKnownGood: 5 });
  });

  test("takes a manifest back alone, and retry leaves the files too", async ({ box, expect }) => {
    await guarded(box);
    const path = box.write(EXTRA, "two\n");
    box.write(FILE, manifestReading(box, { flags: ["--wrong"] }));
    const stdout = expect.stringContaining(`changed, and left in place: ${path}`);
    expect(await box.run("wait")).toMatchObject({ code: 3, stdout });
    expect(box.read(EXTRA)).toBe("two\n");
    expect(box.live("web.yaml").spec.containers[0].args).not.toContain("--wrong");

    box.write(EXTRA, "three\n");
    box.write(FILE, manifestReading(box, { flags: ["--note=fine"] }));
    await reaches(box, { phase: "Healthy", revision: 3 });
    expect((await box.run("retry")).code).toBe(0);
    await reaches(box, { phase: "FellBack", revision: 4, fallbackTo: 3 });
    expect(box.read(EXTRA)).toBe("three\n");
  });

  test.for([[[]], [["--annotate=false"]]])(
    "restores a file that the fallback dies of, and no other, with %j",
    async ([flags], { box, expect }) => {
      await guarded(box, flags);
      const [config, extra] = [box.write(CONFIG, "broken\n"), box.write(EXTRA, "two\n")];
      box.write(FILE, manifestReading(box, { flags: ["--wrong"] }));
      const { message } = await reaches(box, { phase: "FellBack", revision: 2, fallbackTo: 1 });
      expect(message).toMatch(/--wrong.*revision 1 then failed too: .*cannot load/);
      expect(message).toContain(`restored: ${config}; changed, and left in place: ${extra}`);
      expect([box.read(CONFIG), box.read(EXTRA)]).toEqual(["good\n", "two\n"]);
      if (flags.length === 0) expect(box.note("web.yaml").message).toBe(message);
    },
  );

  test("rollback restores files only with --files, or where they are all that changed", async ({ box, expect }) => {
    await guarded(box);
    const path = box.path(EXTRA);
    const rollBackFrom = async (revision, ...flags) => {
      await reaches(box, { phase: "Healthy", revision });
      const { code, stdout } = await box.run("rollback", ...flags);
      expect(code).toBe(0);
      await reaches(box, { phase: "FellBack", revision, findings: [] });
      return stdout;
    };
    box.write(EXTRA, "two\n");
    box.write(FILE, manifestReading(box, { flags: ["--note=2"] }));
    const [, copy] = (await rollBackFrom(2)).match(`${path} differs .* left in place. Its old contents are in (.*)`);
    expect([box.read(EXTRA), fs.readFileSync(copy, "utf8")]).toEqual(["two\n", "one\n"]);
    // Guard notes what the fallback has run with a moment after its verdict.
    const noted = () => entryFor(readSnapshot(box.path("resources/web-pod-1")), path).digest;
    await until("revision 1 to have the new contents", () => noted() === digestOfBytes(Buffer.from("two\n")));

    box.write(EXTRA, "three\n");
    box.write(FILE, manifestReading(box, { flags: ["--note=3"] }));
    expect(await rollBackFrom(3, "--files")).toContain(`restored ${path}`);
    expect(box.read(EXTRA)).toBe("two\n");

    box.write(EXTRA, "four\n");
    await crash(box.port);
    expect(await rollBackFrom(4)).toContain(`restored ${path}`);
    expect(box.read(EXTRA)).toBe("two\n");
  });

  test("restores nothing for a failure that points at no changed file, and lists what has changed", async ({
    box,
    expect,
  }) => {
    await guarded(box, [`--ignore-file=${box.path("etc/other")}`]);
    const manifest = box.read(FILE);
    const path = box.write(EXTRA, "two\n");
    box.write(`${CONFIG}.fault`, "Error: the disk is on fire");
    await crash(box.port);
    const { message } = await reaches(box, { phase: "Failed", revision: 2 });
    expect(message).toMatch(new RegExp(`on fire.*changed since the pod was last healthy: ${path}`));
    expect([box.read(EXTRA), box.read(FILE)]).toEqual(["two\n", manifest]);
    fs.rmSync(box.path(`${CONFIG}.fault`));
    await reaches(box, { phase: "Healthy", lastKnownGood: 2 });
  });

  test.for([
    ["it holds a token", [], "broken\ntoken: s3cret\n", "secrets are never restored"],
    ["restores are off", ["--restore-files=false"], "broken\n", "--restore-files is false"],
  ])("names a broken file and leaves it, when %s", async ([, flags, contents, why], { box, expect }) => {
    const guard = await guarded(box, flags);
    const path = box.write(CONFIG, contents);
    await crash(box.port);
    const { message } = await reaches(box, { phase: "Failed", revision: 2 });
    expect([message, box.read(CONFIG)]).toEqual([expect.stringContaining(`${path} (left as it is: ${why})`), contents]);
    const shown = (await box.run("status", "--diff", "--show-secrets")).stdout;
    expect(JSON.stringify([box.snapshot(), guard.lines, shown])).not.toContain("s3cret");

    box.write(CONFIG, "fixed\n");
    await reaches(box, { phase: "Healthy" });
    expect(box.read(CONFIG)).toBe("fixed\n");
  });

  test("never calls a broken file good because its repair came just after a start", async ({ box, expect }) => {
    await guarded(box, ["--restore-files=false"], { operandFlags: ["--read-after-ms=1000"] });
    const path = box.write(CONFIG, "broken\n");
    await crash(box.port);
    await reaches(box, { phase: "Failed", revision: 2 });
    const starts = () => String(fs.readdirSync(box.path("logs"), { recursive: true }));
    const before = starts();
    await until("the next start", () => starts() !== before, { everyMs: 50 });
    box.write(CONFIG, "fixed\n");
    const { lastKnownGood } = await reaches(box, { phase: "Healthy" });
    const folder = box.path(`resources/web-pod-${lastKnownGood}`);
    expect(entryFor(readSnapshot(folder), path).digest).not.toBe(digestOfBytes(Buffer.from("broken\n")));
  });

  test("restores a shared file only if the other pod has been healthy with the old contents", async ({
    box,
    expect,
  }) => {
    await guarded(box);
    const port = await freePort();
    const other = (note) => manifestReading(box, { name: "other", port, flags: [`--note=${note}`], reads: false });
    box.write("manifests/other.yaml", other(1));
    await reaches(box, { phase: "Healthy" }, "other");
    box.write(CONFIG, "broken\n");
    await crash(box.port);
    await reaches(box, { phase: "FellBack", revision: 2 });
    expect(box.read(CONFIG)).toBe("good\n");

    box.write(CONFIG, "broken\n");
    box.write("manifests/other.yaml", other(2));
    await reaches(box, { phase: "Healthy", lastKnownGood: 2 }, "other");
    await crash(box.port);
    const { message } = await reaches(box, { phase: "Failed", revision: 3 });
    expect([message, box.read(CONFIG)]).toEqual([expect.stringContaining("other reads it too"), "broken\n"]);
  });

  test("tracks the files in a configuration folder, and says that it does not in another", async ({ box, expect }) => {
    const [tracked, other] = [box.write("etc/conf.d/a.cfg", "a\n"), box.write("etc/tsdb/chunk", "b\n")].map(dirname);
    const mounts = { "/etc/web": box.path("etc") };
    box.write(FILE, podWith(box, { run: "web -f /etc/web/conf.d --storage=/etc/web/tsdb", mounts }));
    box.startKubelet();
    box.guard();
    await reaches(box, { phase: "Healthy", files: [{ path: `${tracked}/a.cfg` }], untrackedFolders: [other] });
    expect((await box.run("status", "web")).stdout).toContain(`does not track the files in ${other}`);
    const path = box.write("etc/conf.d/b.cfg", "b\n");
    await reaches(box, { findings: [{ reason: "FileChanged", path }] });
  });

  test("names an expired certificate when the pod fails with nothing changed", async ({ box, expect }) => {
    await guarded(box, [], { extra: makeCertificate({ days: -1 }).cert });
    await reaches(box, { findings: [{ reason: "CertificateExpired", path: box.path(EXTRA) }] });
    box.write(`${CONFIG}.fault`, "Error: Unauthorized");
    await crash(box.port);
    const { message } = await reaches(box, { phase: "Failed" });
    expect(message).toContain(`${box.path(EXTRA)} holds a certificate for test that expired on`);
  });

  test("does not take for good what was changed while no guard had a record", async ({ box, expect }) => {
    const guard = await guarded(box);
    await guard.stop();
    // As an earlier release leaves a revision.
    for (const name of ["files", "files.json"]) fs.rmSync(box.path("resources/web-pod-1", name), { recursive: true });
    box.write(CONFIG, "broken\n");
    box.guard();
    await reaches(box, {
      phase: "Healthy",
      revision: 1,
      findings: [{ reason: "FileChanged", path: box.path(CONFIG) }],
    });
    expect(box.list("resources/web-pod-1/files")).toEqual([expect.stringMatching(/-extra$/)]);
  });

  test("restores after a restart that came while guard was off, also with --annotate=false", async ({
    box,
    expect,
  }) => {
    await (await guarded(box, ["--annotate=false"])).stop();
    box.write(CONFIG, "broken\n");
    await crash(box.port);
    box.guard("--annotate=false");
    await reaches(box, { phase: "FellBack", revision: 2, fallbackTo: 1 });
    expect([box.read(CONFIG), box.read(FILE)]).toEqual(["good\n", manifestReading(box)]);
  });
});
