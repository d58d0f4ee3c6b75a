/** What may have been written is remembered, whatever comes after it. */
import { describe } from "vitest";
import { stringify } from "yaml";
import { until } from "../../demo/until.ts";
import { test } from "../support/fixture.js";
import { expectVerdicts, GuardedPods, PATIENCE_MS } from "../support/guarded-pods.js";

const API = { run: "kube-apiserver --etcd-servers=https://etcd.example.com:2379" };
const STARTS = "I0105 09:30:12.1 1 server.go:150] Version: v1.34.3";
const NO_ETCD = "W0105 09:30:12.1 1 logging.go:55] grpc: addrConn.createTransport failed to connect to {}";
const UNSAFE = /^Failed FallbackUnsafe/;

const withFlags = (pod, ...flags) => ({ ...pod, flags });

function encrypted(box, ...providers) {
  const key = { aescbc: { keys: [{ name: "one", secret: "c2VjcmV0IGtleSBvZiAxNg==" }] } };
  const resources = [{ resources: ["secrets"], providers: [key, ...providers] }];
  const name = `${providers.length}.yaml`;
  box.write(`keys/${name}`, stringify({ kind: "EncryptionConfiguration", resources }));
  return { run: `${API.run} --encryption-provider-config=/keys/${name}`, mounts: { "/keys": box.path("keys") } };
}

const untilPodRuns = (node, word) =>
  new Promise((resolve) => node.kubelet.on("start", (pod) => JSON.stringify(pod).includes(word) && resolve()));

describe.concurrent("going back is unsafe", { timeout: 2 * PATIENCE_MS }, () => {
  test("past an edit that came and went, logs and all, while guard was stopped", async ({ box, expect }) => {
    const node = await GuardedPods.start(box, { typo: API, garbled: API, ordinary: API });
    await node.guard.stop();
    for (const name of ["typo", "garbled"]) {
      node.save(name, withFlags(encrypted(box), `--note=${name}`));
      await untilPodRuns(node, `--note=${name}`);
    }
    box.write("manifests/garbled.yaml", "kind: [");
    node.save("ordinary", withFlags(API, "--wrong"));
    node.save("typo", withFlags(encrypted(box), "--wrong"));
    await until("the old logs to go", () => !box.list("logs").some((folder) => folder.includes("garbled")));

    node.guard = box.guard();
    expect(await Promise.all(["typo", "garbled", "ordinary"].map((name) => node.reached(name, 2)))).toEqual(
      [UNSAFE, UNSAFE, /^FellBack/].map((verdict) => expect.stringMatching(verdict)),
    );
    // The save that fixes the file is the only clue to what ran before it.
    node.save("garbled", withFlags(encrypted(box), "--wrong"));
    expect(await node.reached("garbled", 3)).toMatch(UNSAFE);
  });

  test("past a revision that served, after more saves than the history holds", async ({ box, expect }) => {
    const node = await GuardedPods.start(box, { web: API });
    node.save("web", withFlags(encrypted(box), "--status=500"));
    await node.reached("web", 2, /answered 500/);
    for (let revision = 3; revision < 26; revision++) {
      node.save("web", { ...withFlags(encrypted(box), `--note=${revision}`), image: "absent" });
      await node.reached("web", revision, /^Trial/);
    }
    node.save("web", withFlags(encrypted(box), "--wrong"));
    expect(await node.reached("web", 26)).toMatch(UNSAFE);
  });

  test("past a revision that served, after the record is lost", async ({ box, expect }) => {
    const node = await GuardedPods.start(box, { web: API });
    node.save("web", withFlags(encrypted(box), "--status=500"));
    await node.reached("web", 2, /answered 500/);
    await node.guard.stop();
    box.write("resources/web-startup-monitor/state.json", "{");
    node.save("web", withFlags(API, "--wrong"));
    node.guard = box.guard();
    expect(await node.reached("web", 3)).toMatch(UNSAFE);
  });

  test("by `retry`, which takes the encryption off only with --force", async ({ box, expect }) => {
    const node = await GuardedPods.start(box, { web: API });
    await node.edit({ web: withFlags(API, "--wrong") });
    const live = node.save("web", encrypted(box, { identity: {} }));
    expect(await node.reached("web", 3)).toBe("Healthy");
    expect(await box.run("retry")).toMatchObject({ code: 1, stderr: expect.stringMatching(/FallbackUnsafe.*--force/) });
    expect(box.read("manifests/web.yaml")).toBe(live);
    expect((await box.run("retry", "--force")).code).toBe(0);
    expect(await node.reached("web", 4)).toMatch(/^FellBack/);
  });
});

describe.concurrent("the question has a direction", { timeout: 2 * PATIENCE_MS }, () => {
  test("for encryption, and for etcd's address", async ({ box, expect }) => {
    const elsewhere = { run: "kube-apiserver --etcd-servers=https://other.example.com:2379" };
    const warning = "W0105 09:30:12.1 1 feature_gate.go:352] Setting GA feature gate A=true. It will be removed.";
    const dies = (pod, ...prints) => ({ ...withFlags(pod, "--exit=1"), prints });
    await expectVerdicts(
      { box, expect },
      {
        dropped: [
          encrypted(box, { identity: {} }),
          withFlags(API, "--status=500"),
          /^FellBack .*lacks an encryption key/,
        ],
        "no-identity": [encrypted(box), withFlags(API, "--status=401"), UNSAFE],
        "other-etcd": [API, withFlags(elsewhere, "--status=401"), /^Failed FallbackUnsafe.*--etcd-servers/],
        "no-etcd": [API, dies(elsewhere, STARTS, NO_ETCD, "F0105 09:30:32.1 1 instance.go:1] bad"), /^FellBack/],
        warned: [
          API,
          dies(encrypted(box), warning, 'E0105 09:30:12.1 1 run.go:72] "command failed" err="bad"'),
          /^FellBack/,
        ],
      },
    );
  });

  test("for a program that we do not know, by what its new image has written", async ({ box, expect }) => {
    const stored = (name, image, ...flags) => {
      box.write(`${name}/table`, "rows");
      // The stand-in kubelet has one image, so the one that changes is a sidecar's.
      const sidecar = { name: "db", image, volumeMounts: [{ name: "v0", mountPath: "/data" }] };
      const change = ({ spec }) => void spec.containers.push(sidecar);
      return { mounts: { "/data": box.path(name) }, flags, change };
    };
    const row = (name, file, verdict) => [
      stored(name, "mysql:8.0"),
      stored(name, "mysql:8.4", `--write-file=${box.path(name, file)}`, "--status=401"),
      verdict,
    ];
    const table = { upgraded: row("upgraded", "table", UNSAFE), logged: row("logged", "error.log", /^FellBack/) };
    await expectVerdicts({ box, expect }, table, "--host-root=/");
  });
});
