import { expect, test } from "vitest";
import { harmOf } from "../../src/monitor/unsafe.ts";

function pod(name, { image = "image:3.5.21-0", flags = [], data = "/var/lib/etcd", env } = {}) {
  const container = {
    name,
    image,
    env,
    command: ["sh", "-c"],
    args: [`exec ${name} --data-dir /data/db ${flags.join(" ")}`],
    volumeMounts: [{ name: "data", mountPath: "/data" }],
  };
  return {
    metadata: { name },
    spec: { containers: [container], volumes: [{ name: "data", hostPath: { path: data } }] },
  };
}

const ran = (run) => ({ started: [{ container: "etcd", runs: [run] }] });
const saying = (message) => ({ answer: { kind: "unhealthy", contact: "answered", cause: { message } } });
const NEWER = { image: "localhost:5000/image:v3.10.0@sha256:abc" };

test.for([
  ["etcd", "a higher minor version", NEWER, {}, /migrated/],
  ["etcd", "a higher version in its start-up line", {}, { evidence: ran({ version: "3.6" }) }, /migrated/],
  ["etcd", "an image of unknown version", { image: "image@sha256:abc" }, {}, /migrated/],
  ["etcd", "a higher version and no logs", NEWER, { evidence: "unknown" }, /migrated/],
  ["etcd", "another volume for its data", { data: "/restored" }, {}, /data directory/],
  ["etcd", "other membership flags", { flags: ["--initial-cluster-state=existing"] }, {}, /membership/],
  ["etcd", "other membership in its environment", { env: [{ name: "ETCD_NAME", value: "b" }] }, {}, /membership/],
  ["etcd", "no leader", {}, saying('503: {"health":"false","reason":"RAFT NO LEADER"}'), /quorum/],
  ["etcd", "no linearizable read", {}, saying("503: [-]linearizable_read failed"), /quorum/],
  [
    "etcd",
    "a way back that forces a new cluster",
    {},
    { from: undefined, to: { pod: pod("etcd", { flags: ["--force-new-cluster"] }) } },
    /force-new/,
  ],
  ["kube-apiserver", "a higher version that was ready", NEWER, { wasReady: true }, /newer/],
  [
    "kube-apiserver",
    "encryption that was ready",
    { flags: ["--encryption-provider-config=/a"] },
    { wasReady: true },
    /encryption/,
  ],
])("going back is unsafe for %s with %s", ([name, , change, facts, harm]) => {
  expect(harmOf({ name, from: pod(name, change), to: { pod: pod(name) }, evidence: ran({}), ...facts })).toMatch(harm);
});

test.for([
  ["etcd", "a patch release", { image: "image:3.5.22-0" }, {}],
  ["etcd", "another flag", { flags: ["--snapshot-count=5"] }, {}],
  ["etcd", "an upgrade that stopped at its flags", NEWER, { evidence: ran({ lastError: { kind: "usage" } }) }],
  ["etcd", "an upgrade that never started", NEWER, { evidence: undefined }],
  ["etcd", "more wrong than its quorum", {}, saying("503: [-]data_corruption failed; [-]linearizable_read failed")],
  ["kube-apiserver", "an upgrade that was never ready", NEWER, {}],
  ["kube-scheduler", "an upgrade that was ready", NEWER, { wasReady: true }],
])("going back is safe for %s with %s", ([name, , change, facts]) => {
  expect(
    harmOf({ name, from: pod(name, change), to: { pod: pod(name) }, evidence: ran({}), ...facts }),
  ).toBeUndefined();
});
