import { describe, expect } from "vitest";
import { freePort } from "../../demo/free-port.ts";
import { knownComponentOf } from "../../src/components/component-of.ts";
import { dataSettingsOf } from "../../src/components/data.ts";
import { dialledHost } from "../../src/components/listeners.ts";
import { checkSurge } from "../../src/doctor/surge-checks.ts";
import { HostFiles } from "../../src/fs/host-files.ts";
import { validate } from "../../src/manifest/validate.ts";
import { whyUnsafeForData } from "../../src/policy/surge.ts";
import { runManifestProbes } from "../../src/probe/manifest-probes.ts";
import { surgeManifest } from "../../src/surge/manifest.ts";
import { whyCannotRunTwice, whyCannotServeBeside } from "../../src/surge/obstacles.ts";
import { surgeMemory, surgeMillicores } from "../../src/surge/resources.ts";
import { restoreEndpoints } from "../../src/surge/service-endpoints.ts";
import { test } from "../support/fixture.js";
import { kubeadmPod, mounting } from "../support/kubeadm.js";
import { serve } from "../support/servers.js";

const MIB = 2 ** 20;
const NO_HOST = new HostFiles(undefined);
const PROBES = ["startupProbe", "livenessProbe", "readinessProbe"];
const sharing = (words = [], change = () => {}) =>
  kubeadmPod("kube-apiserver", ["--permit-port-sharing=true", ...words], (container, pod) => {
    container.securityContext = { runAsUser: process.geteuid() };
    change(container, pod);
  });
const server = (...args) => knownComponentOf(sharing(...args));
const revisionOf = (pod, context) => ({ number: 1, pod, settings: dataSettingsOf(pod, context) });

describe("the manifest", () => {
  const SPEC = {
    port: 6443,
    sparePort: 20_001,
    ownerPort: 40_000,
    memory: 600 * MIB,
    millicores: 250,
    lifetimeMs: 9000,
  };
  const AUDIT = "--audit-log-path=/var/log/api/audit.log";

  test("has the real etcd, and nothing by which the cluster would take it for the real server", () => {
    const real = server(["--shutdown-delay-duration", "15s", "--endpoint-reconciler-type=lease"]);
    const pod = surgeManifest(real, SPEC);
    const { settings, container } = knownComponentOf(pod);
    expect(validate(pod)).toBeUndefined();
    expect(Object.fromEntries(settings)).toMatchObject({
      "etcd-servers": real.settings.get("etcd-servers"),
      "bind-address": "127.0.0.1",
      "secure-port": "20001",
      "endpoint-reconciler-type": "none",
      "external-hostname": `${real.settings.get("advertise-address")}:6443`,
    });
    expect(container.command.join(" ")).not.toMatch(/shutdown-delay|15s|port-sharing|lease/);
    expect(pod.metadata).toEqual({
      name: expect.stringMatching(/^startup-monitor-surge-/),
      namespace: "startup-monitor-surge",
    });
    expect(pod.spec).toMatchObject({ restartPolicy: "Never", activeDeadlineSeconds: 9 });
    expect(container.livenessProbe.tcpSocket).toEqual({ host: "127.0.0.1", port: 40_000 });
  });

  test.for([
    ["in a folder", "/var/log/api", []],
    ["as a single file", "/var/log/api/audit.log", [{ path: "/var/log/api/audit.surge.log", type: "FileOrCreate" }]],
  ])("has an audit log of its own on the node, where the real one is mounted %s", ([, mounted, added]) => {
    const real = server([AUDIT], mounting(mounted));
    const pod = surgeManifest(real, SPEC);
    expect(knownComponentOf(pod).settings.get("audit-log-path")).toBe("/var/log/api/audit.surge.log");
    expect(pod.spec.volumes.slice(real.pod.spec.volumes.length).map(({ hostPath }) => hostPath)).toEqual(added);
  });

  test("audits to its output where the real server does", () => {
    expect(surgeManifest(server(["--audit-log-path=-"]), SPEC).spec.containers[0].command).toContain(
      "--audit-log-path=-",
    );
  });
});

describe("there is none", () => {
  const beside = (pod) => whyCannotServeBeside(revisionOf(sharing()), revisionOf(pod), NO_HOST);
  const withProbe = (probe) => sharing([], (container) => Object.assign(container, { livenessProbe: probe }));

  test.for([
    [/does not listen on all addresses/, sharing(["--permit-port-sharing=false"])],
    [/does not listen on all addresses/, sharing(["--bind-address=10.0.0.1"])],
    [/does not listen on all addresses/, sharing([], (_, pod) => delete pod.spec.hostNetwork)],
    [/another port/, sharing(["--secure-port=8443"])],
    [/runs as user 12345/, sharing([], (container) => Object.assign(container.securityContext, { runAsUser: 12_345 }))],
    [/has a probe/, withProbe({ exec: { command: ["curl", "https://localhost:6443"] } })],
    [/has a probe/, withProbe({ httpGet: { port: 8443 } })],
    [/has a probe/, withProbe({ tcpSocket: { host: "api.example", port: 6443 } })],
    [/data setting \(--etcd-prefix\)/, sharing(["--etcd-prefix=/other"])],
    [/data setting \(encryption\)/, sharing(["--encryption-provider-config=/etc/kubernetes/pki/keys.yaml"])],
    [/data setting \(--etcd-servers-overrides\)/, sharing(["--etcd-servers-overrides=/events#https://127.0.0.1:1"])],
    [
      /data setting \(the minor version\)/,
      sharing([], (container) => Object.assign(container, { image: "kube-apiserver:v1.99.0" })),
    ],
  ])("beside a manifest of which %s holds", async ([why, pod]) => {
    expect(await beside(pod)).toMatch(why);
  });

  test("unless the change is an ordinary one, good or bad", async () => {
    const misspelt = sharing([], ({ command }) => command.splice(0, 1, "kube-apisever"));
    expect(await Promise.all([sharing(["--no-such-flag"]), misspelt].map(beside))).toEqual([undefined, undefined]);
  });

  test("for another etcd, once that accepts a connection", async ({ box }) => {
    const at = (port) =>
      sharing([], (container) => {
        container.command = container.command.map((word) =>
          word.replace(/^(--etcd-servers=).*/, `$1https://127.0.0.1:${port}`),
        );
      });
    expect(await beside(at(await freePort()))).toBeUndefined();
    expect(await beside(at(await serve(box, () => {})))).toMatch(/data setting \(--etcd-servers\)/);
  });

  test("after the keys in the encryption configuration have changed, or where they cannot be read", () => {
    const pod = sharing(["--encryption-provider-config=/etc/kubernetes/pki/keys.yaml"]);
    const withKeys = (...names) => {
      const providers = [{ aescbc: { keys: names.map((name) => ({ name, secret: name })) } }];
      return revisionOf(pod, {
        readHostFile: () => Buffer.from(JSON.stringify({ resources: [{ resources: ["secrets"], providers }] })),
      });
    };
    const mark = { used: [{ revision: 1, settings: withKeys("old", "new").settings }] };
    expect(whyUnsafeForData(withKeys("old", "new"), mark)).toBeUndefined();
    expect(whyUnsafeForData(withKeys("new", "old"), mark)).toMatch(/data setting \(encryption\)/);
    expect(
      whyUnsafeForData(withKeys("old"), {
        used: [{ revision: 2, settings: dataSettingsOf(sharing(["--etcd-prefix=/other"])) }],
      }),
    ).toMatch(/may not be able to read/);
    expect(whyUnsafeForData(revisionOf(pod), mark)).toMatch(/cannot be read/);
  });

  test("of a server that picks its certificate by address", () => {
    expect(whyCannotRunTwice(server(["--tls-sni-cert-key=a.crt,a.key:api.example"]), NO_HOST)).toBeUndefined();
    expect(whyCannotRunTwice(server(["--tls-sni-cert-key", "a.crt,a.key:api.example,10.0.0.1"]), NO_HOST)).toMatch(
      /by address/,
    );
  });

  test("where the node cannot spare as much memory as the live server has", ({ box }) => {
    box.write("host/proc/7/status", "Name:\tkube-apiserver\nVmRSS:\t 2097152 kB\n");
    box.write("host/proc/8/status", "Name:\tdatabase\nVmRSS:\t 9097152 kB\n");
    const limitWith = (spareMib) => surgeMemory(server(), new HostFiles(box.path("host")), spareMib * MIB) / MIB;
    expect([3000, 9000].map(limitWith)).toEqual([3000, 4096]);
    expect(() => limitWith(2000)).toThrow("2048 MiB for a second kube-apiserver");
  });
});

test("it requests at most half of the CPU that is left, and none where that is not known", async () => {
  const api = (cpu) => ({
    get: async () => ({ status: { allocatable: { cpu: "2" } } }),
    list: async () => [{ spec: { containers: [{ resources: { requests: { cpu } } }] } }],
  });
  const down = { ...api("0"), list: () => Promise.reject(new Error("refused")) };
  const all = [api("1"), api("1550m"), api("1900m"), down, undefined];
  expect(await Promise.all(all.map((each) => surgeMillicores(server(), sharing(), "node1", each)))).toEqual([
    250, 100, 0, 0, 0,
  ]);
});

test("the Service gets its address back only where it lists no server", async () => {
  const stored = { endpointslices: { endpoints: null }, endpoints: { subsets: [{ addresses: [{ ip: "10.0.0.2" }] }] } };
  const patches = [];
  const api = {
    get: async ({ resource }) => ({ metadata: { resourceVersion: "7" }, ...stored[resource] }),
    patch: async ({ resource }, patch) => patches.push({ resource, ...patch }),
  };
  await restoreEndpoints(api, "10.0.0.1", 6443);
  expect(patches).toMatchObject([
    { resource: "endpointslices", metadata: { resourceVersion: "7" }, endpoints: [{ addresses: ["10.0.0.1"] }] },
  ]);
});

test("no probe is answered at an address that may be forwarded", async ({ box }) => {
  const port = await serve(box, (_, response) => response.end());
  await serve(box, (_, response) => response.writeHead(500).end(), { host: "127.0.0.2", port });
  const answer = async (host, flag = "--permit-port-sharing") => {
    const pod = sharing([`--secure-port=${port}`, flag], (container) => {
      for (const kind of PROBES) container[kind] = { httpGet: { host, port } };
    });
    return (await runManifestProbes(pod, { timeoutMs: 4000, addresses: async () => ["127.0.0.1"] })).status;
  };
  expect(await Promise.all(["127.0.0.1", "localhost", undefined].map((host) => answer(host)))).toEqual([500, 500, 500]);
  expect(await answer("127.0.0.1", "--permit-port-sharing=false")).toBeUndefined();
});

test("a copy of a server that shares its port is asked where the copy listens", () => {
  const { apiListener } = server();
  expect([apiListener, { ...apiListener, host: "127.0.0.1" }].map(dialledHost)).toEqual(["127.0.0.2", "127.0.0.1"]);
});

test("doctor suggests the flags that are missing, and finds no problem in that", () => {
  const pods = [
    kubeadmPod("kube-apiserver"),
    sharing(),
    sharing(["--shutdown-delay-duration=15s"]),
    kubeadmPod("etcd"),
  ];
  const results = checkSurge(
    { host: NO_HOST },
    { pods: pods.map((pod) => ({ pod, layout: { name: pod.metadata.name } })) },
  );
  expect(
    results.map(({ status, message }) => [status, ...(message.match(/--(permit|shutdown)[\w-]+/g) ?? [])]),
  ).toEqual([
    ["skipped", "--permit-port-sharing", "--shutdown-delay-duration"],
    ["skipped", "--shutdown-delay-duration"],
    ["ok"],
  ]);
});
