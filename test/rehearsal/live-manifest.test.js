/** A check that the manifest of a working pod fails too says nothing about a change. */
import { describe } from "vitest";
import { parse, stringify } from "yaml";
import { until } from "../../demo/until.ts";
import { HostFiles } from "../../src/fs/host-files.ts";
import { validate } from "../../src/manifest/validate.ts";
import { rehearse } from "../../src/rehearsal/rehearse.ts";
import { test } from "../support/fixture.js";
import { MockRuntime } from "../support/mock-runtime.js";

function scheduler(words = [], spec = {}) {
  const command = ["kube-scheduler", "--master=https://127.0.0.1:1", "--secure-port=0", ...words];
  const containers = [
    { name: "main", image: "operand:1", command, volumeMounts: [{ name: "conf", mountPath: "/conf" }] },
  ];
  const volumes = [{ name: "conf", hostPath: { path: "/conf" } }];
  const metadata = { name: "scheduler", namespace: "demo" };
  return { apiVersion: "v1", kind: "Pod", metadata, spec: { hostNetwork: true, containers, volumes, ...spec } };
}

/** A node whose live pod started after its files were written, and on which each copy exits with `lastWords(text)`. */
async function nodeWith(box, live, lastWords = () => "Error: unknown flag: --reached-the-copy") {
  const runtime = await MockRuntime.start(box);
  runtime.images.add("operand:1");
  box.write("host/conf/nested/policy", "good");
  box.write("manifests/scheduler.yaml", stringify(live));
  const startedAt = Date.now() + 20;
  const container = runtime.addContainer(runtime.addSandbox({ name: "scheduler" }), { name: "main", at: startedAt });
  await until("the live pod to be older than any later write", () => Date.now() > startedAt + 20);
  const copies = [];
  const kubelet = setInterval(() => {
    const file = box.list("manifests").find((name) => name.startsWith("startup-monitor") && !copies.includes(name));
    if (!file) return;
    copies.push(file);
    const text = box.read(`manifests/${file}`);
    const copy = { ...parse(text).metadata, uid: String(copies.length).repeat(32) };
    box.logRun({ ...copy, container: "kube-scheduler", lines: [lastWords(text)] });
    const sandbox = Object.assign(runtime.addSandbox(copy), { state: "SANDBOX_NOTREADY" });
    runtime.addContainer(sandbox, { name: "kube-scheduler", exit: { exitCode: 1 } });
  }, 20);
  box.onEnd(() => clearInterval(kubelet));
  const node = {
    name: "node1",
    manifestsDir: box.path("manifests"),
    podLogsDir: box.path("logs"),
    host: new HostFiles(box.path("host")),
    kubelet: { state: async () => "up" },
    runtime: runtime.client(),
  };
  return {
    copies,
    crash: () => runtime.exit(container, { exitCode: 1 }),
    async check(pod) {
      const { kind, cause, why } = await rehearse(Buffer.from(JSON.stringify(pod)), node);
      return `${kind}: ${cause?.message ?? why}`;
    },
  };
}

describe.concurrent("a fault that the live manifest has too", () => {
  test("in validation does not count, and any other does", async ({ box, expect }) => {
    const tolerations = [{ operator: "Newer" }];
    const { check } = await nodeWith(box, scheduler([], { tolerations }));
    expect(await check(scheduler([], { tolerations: [{}, ...tolerations] }))).toMatch(/--reached-the-copy/);
    expect(await check(scheduler([], { tolerations, volumes: [] }))).toMatch(/^failed: .*not in spec.volumes/);
  });

  test("in validation counts where the kubelet has made no pod of it", async ({ box, expect }) => {
    const refused = { ...scheduler([], { volumes: [] }), metadata: { name: "refused", namespace: "demo" } };
    const { check } = await nodeWith(box, scheduler());
    box.logRun({ name: "scheduler", lines: [] });
    box.write("manifests/refused.yaml", stringify(refused));
    expect(await check(refused)).toMatch(/^failed: .*not in spec.volumes/);
  });

  test("allows any reference to the API, if it is one", ({ expect }) => {
    const pulling = scheduler([], { imagePullSecrets: [{ name: "registry" }] });
    expect(validate(pulling, "v1.34.3", scheduler())).toMatch(/imagePullSecrets/);
    expect(validate(pulling, "v1.34.3", scheduler([], { serviceAccountName: "scheduler" }))).toBeUndefined();
  });

  test("in an address does not count while its pod works", async ({ box, expect }) => {
    const { check, crash } = await nodeWith(box, scheduler(["--secure-port=0x2813"]));
    expect(await check(scheduler(["--secure-port=0x2813", "--v=2"]))).toMatch(/--reached-the-copy/);
    expect(await check(scheduler(["--secure-port=abc"]))).toMatch(/^failed: --secure-port must be a port/);
    crash();
    expect(await check(scheduler(["--secure-port=0x2813"]))).toMatch(/^failed: --secure-port must be a port/);
  });

  test("in a file does not count, unless the files have changed since its pod started", async ({ box, expect }) => {
    const words = ["--root-ca-file=/conf/absent"];
    const { check } = await nodeWith(box, scheduler(words));
    expect(await check(scheduler(words))).toMatch(/--reached-the-copy/);
    expect(await check(scheduler([...words, "--cluster-signing-key-file=/conf/new"]))).toMatch(/^failed: .*conf.new/);
    box.write("host/conf/nested/policy", "changed");
    expect(await check(scheduler(words))).toMatch(/^failed: .*absent leads to no file/);
  });

  test("in a copy is no verdict, unless the files have changed since its pod started", async ({ box, expect }) => {
    const { check } = await nodeWith(box, scheduler(), () => `Error: cannot start at ${performance.now()}`);
    expect(await check(scheduler(["--v=2"]))).toMatch(/^notRehearsed: a copy of the live manifest/);
    box.write("host/conf/nested/policy", "broken");
    expect(await check(scheduler())).toMatch(/^failed: .*cannot start/);
    expect(await check(scheduler(["--v=2"]))).toMatch(/^failed: .*cannot start/);
  });

  test("in a copy hides no other, and is not looked for where the error names the change", async ({ box, expect }) => {
    const { check, copies } = await nodeWith(box, scheduler(), (copy) => {
      if (copy.includes("--typo")) return "Error: unknown flag: --typo";
      return copy.includes("--v=2") ? "Error: one thing" : "Error: another";
    });
    expect(await check(scheduler(["--typo"]))).toMatch(/^failed: .*--typo/);
    expect(copies).toHaveLength(1);
    expect(await check(scheduler(["--v=2"]))).toMatch(/^failed: .*one thing/);
  });

  test("counts if a certificate has expired, since the next start would fail", async ({ box, expect }) => {
    const { check } = await nodeWith(box, scheduler(), () => "Error: x509: certificate has expired");
    expect(await check(scheduler())).toMatch(/^failed: .*expired/);
  });
});
