import { readFileSync } from "node:fs";
import { describe } from "vitest";
import { parse, stringify } from "yaml";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { COMMAND } from "../support/sandbox.js";
import { manifestReading } from "../support/tracked.js";

const save = (box, text) => box.write("manifests/web.yaml", text);

async function guarded(box, manifest = box.pod()) {
  save(box, manifest);
  box.startKubelet();
  const guard = box.guard();
  await guard.reached("Healthy");
  return guard;
}

/** Stores two revisions, the second as `change` leaves the first, and gives what history says of it. */
async function compare(box, change, ...flags) {
  const pod = parse(box.pod({ revision: 1 }));
  box.store(1, stringify(pod));
  pod.metadata.labels.revision = "2";
  change(pod.spec.containers[0], pod);
  box.installAsOpenShift(2, stringify(pod));
  return (await box.run("history", "web", "--revision=2", ...flags)).stdout;
}

describe.concurrent("history", { timeout: 120_000 }, () => {
  test("lists each edit with its verdict, against the revision that it was made from", async ({ box, expect }) => {
    await guarded(box);
    save(box, box.pod({ flags: ["--prot=1"] }));
    expect((await box.run("wait")).code).toBe(3);
    save(box, box.pod({ flags: ["--note=new"] }));
    expect((await box.run("wait")).code).toBe(0);

    const lines = (await box.run("history")).stdout.split("\n");
    expect(lines).toEqual([
      "web (* is last-known-good):",
      expect.stringMatching(/^REVISION +TIME \(UTC\) +VERDICT +CHANGED +CAUSE$/),
      expect.stringMatching(/^3\* +20\S+ \S+ +Healthy +\+ --note +-$/),
      expect.stringMatching(/^2 +\S+ \S+ +FellBack +\+ --prot +Error: unknown flag: --prot/),
      expect.stringMatching(/^1 +\S+ \S+ +Healthy /),
    ]);
    const { targets } = JSON.parse((await box.run("history", "web", "--output=json")).stdout);
    expect(targets[0].revisions[0]).toMatchObject({ revision: 3, comparedWith: 1, changes: ["+ --note"] });
    expect((await box.run("history", "--revision=2", "--show-secrets")).stdout).toMatch(/^\+ +- --prot=1$/m);

    expect((await box.run("rollback")).code).toBe(0);
    expect((await box.run("wait")).code).toBe(3);
    expect((await box.run("retry")).code).toBe(0);
    expect((await box.run("wait")).code).toBe(0);
    expect((await box.run("history")).stdout).toMatch(/^4\* .*Healthy +\+ --note /m);
  });

  test("names the file that a pod restarted with, and leaves its contents in the stored copies", async ({
    box,
    expect,
  }) => {
    const config = box.write("etc/config", "hush one\n");
    box.write("etc/extra", "");
    await guarded(box, manifestReading(box));
    await until("the files to be recorded", () => box.has("resources/web-pod-1/files.json"));
    box.write("etc/config", "hush two\n");
    await fetch(`http://127.0.0.1:${box.port}/crash`).catch(() => {});
    await until("the restart to be accepted", () => box.lastKnownGood() === 2);

    const { stdout } = await box.run("history", "--revision=2");
    expect(stdout).toContain(`changed: ${config}\n`);
    expect(stdout).toContain("the manifest is that of revision 1");
    expect(stdout).not.toContain("hush");
    const [, ...copies] = stdout.match(/compare (\S+) and (\S+)/);
    expect(copies.map((copy) => readFileSync(copy, "utf8"))).toEqual(["hush one\n", "hush two\n"]);
  });

  test.for([
    [["image"], (container) => Object.assign(container, { image: "operand:2" })],
    [["--port"], (container) => Object.assign(container, { args: ["--port", "1"] })],
    [["+ --v", "- --port"], (container) => Object.assign(container, { args: ["--v=2"] })],
    [["+ -f"], (container) => container.args.push("-f")],
    [["args"], (container) => container.args.push("-phush")],
    [["+ env A"], (container) => Object.assign(container, { env: [{ name: "A", value: "b" }] })],
    [["+ container log"], (_container, pod) => pod.spec.containers.push({ name: "log", image: "operand" })],
    [["+ volume a"], (_container, pod) => Object.assign(pod.spec, { volumes: [{ name: "a", emptyDir: {} }] })],
    [["+ hostNetwork"], (_container, pod) => Object.assign(pod.spec, { hostNetwork: true })],
  ])("names the change %j", async ([changes, change], { box, expect }) => {
    expect(JSON.parse(await compare(box, change, "--output=json")).targets[0].revisions[0].changes).toEqual(changes);
  });

  test("shows the values of a component's own flags, and hides the rest", async ({ box, expect }) => {
    const shown = [
      "--tls-private-key-file=/etc/kubernetes/pki/apiserver.key",
      "--enable-bootstrap-token-auth=true",
      "--authorization-mode=Node,RBAC",
      "--etcd-servers=https://127.0.0.1:2379",
      "--tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    ];
    const change = (container, pod) => {
      container.command = ["kube-apiserver"];
      container.args = [
        ...["--oidc-client-secret=hush four", "--password", "hush5", "--store=mysql://root:hush6@db/x"],
        ...["--hook=https://example.com/a?sig=hush7", "--join=hush8a9b0c1d2e3f4g5h", "--opts=user=a,password=hush9"],
        "-phush14",
        ...shown,
      ];
      container.env = [
        { name: "DSN", value: "hush10" },
        { name: "GOMAXPROCS", value: "4" },
      ];
      container.readinessProbe.httpGet.httpHeaders = [{ name: "X-Id", value: "hush11" }];
      pod.metadata.annotations = { "example.com/api-key": "hush12", applied: '{"env":[{"value":"hush13"}]}' };
    };
    const text = await compare(box, change);
    expect(text).not.toMatch(/hush| four/);
    for (const kept of [...shown, "--oidc-client-secret=[hidden-", 'value: "4"']) expect(text).toContain(kept);
    expect((await box.run("history", "web", "--revision=2", "--output=json")).stdout).not.toContain("hush");
  });

  test("shows that a secret changed", async ({ box, expect }) => {
    const withToken = (revision, value) => box.pod({ revision, env: [{ name: "TOKEN", value }] });
    box.store(1, withToken(1, "old"));
    box.installAsOpenShift(2, withToken(2, "new"));
    expect((await box.run("history", "--revision=2")).stdout).toMatch(/^- +value.*hidden-2.*\n\+ +value.*hidden-3/m);
  });

  test("does not print a revision that does not parse", async ({ box, expect }) => {
    box.store(1, "\t- --password=hush");
    box.installAsOpenShift(2, box.pod({ revision: 2 }));
    const { stdout } = await box.run("history", "--revision=1");
    expect(stdout).toContain("not a valid manifest");
    expect(stdout).not.toContain("hush");
  });

  test("names what there is when asked for something else", async ({ box, expect }) => {
    box.installAsOpenShift(2, box.pod({ revision: 2 }));
    expect(await box.run("history", "wbe")).toMatchObject({ code: 1, stderr: expect.stringContaining("has web") });
    expect((await box.run("history", "--revision=7")).stderr).toContain("web has no revision 7: it has 2");
  });
});

describe.concurrent("status --watch", { timeout: 120_000 }, () => {
  test("follows a trial to its verdict, and says when guard has gone", async ({ box, expect }) => {
    const guard = await guarded(box);
    const watch = box.spawn([COMMAND, "status", "--watch", ...box.place]);
    await watch.logged("web: Healthy, revision 1");
    save(box, box.pod({ flags: ["--status=500"] }));
    expect(await watch.logged("storage")).toMatch(/^\d\d:\d\d:\d\d web: Trial, revision 2; .* \(\d+ s left\)$/);
    await box.run("rollback");
    await watch.logged("web: FellBack, revision 2; back to revision 1");
    await guard.stop();
    await watch.logged("guard is not running");
    const standings = watch.lines.map((line) => line.slice(9));
    expect(standings.filter((line, index) => line === standings[index - 1])).toEqual([]);
  });

  test("gives JSON, and ends once nobody reads it", async ({ box, expect }) => {
    await guarded(box);
    const watch = box.spawn([COMMAND, "status", "--watch", "--output=json", ...box.place]);
    await until("a whole object", () => watch.lines.includes("}"));
    expect(JSON.parse(watch.lines.slice(0, watch.lines.indexOf("}") + 1).join(""))).toMatchObject({ name: "web" });
    watch.child.stdout.destroy();
    save(box, box.pod({ flags: ["--note=new"] }));
    expect((await watch.ended).code).toBe(0);
  });
});
