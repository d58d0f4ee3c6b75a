import { expect, test } from "vitest";
import { dataRisk, harmlessStarts, neverReachedData } from "../../src/policy/data-risk.ts";

const IMAGES = { etcd: "example.com/base:3.5.21-0", "kube-apiserver": "example.com/base:v1.33.4" };

/** `mounts` maps a path in the container to one on the host. */
function revision(program, { flags = "", mounts, env = {}, version, ...container } = {}) {
  const paths = Object.entries({ "/data": "/var/lib/etcd", "/conf": "/etc/conf", ...mounts });
  const main = {
    name: "main",
    image: IMAGES[program],
    command: ["sh", "-c", `exec ${program} ${program === "etcd" ? "--data-dir /data/db" : ""} ${flags}`],
    env: Object.entries(env).map(([name, value]) => (value.fieldRef ? { name, valueFrom: value } : { name, value })),
    volumeMounts: paths.map(([mountPath], index) => ({ name: `v${index}`, mountPath })),
    ...container,
  };
  const volumes = paths.map(([, path], index) => ({
    name: `v${index}`,
    ...(path ? { hostPath: { path } } : { emptyDir: {} }),
  }));
  return { pod: { metadata: { name: `${program}-server` }, spec: { containers: [main], volumes } }, version };
}

const riskOf = (program, both, change) =>
  dataRisk(revision(program, both), [revision(program, { ...both, ...change })]);
const field = (fieldPath) => ({ fieldRef: { fieldPath } });
const ENCRYPTED = { flags: "--encryption-provider-config=/conf/keys.yaml" };
const CONFIGURED = { command: ["etcd", "--config-file=/conf/etcd.yaml"] };
const DIGEST = { image: "base@sha256:aaa" };
const OTHER_DIGEST = { image: "base@sha256:bbb" };

test.for([
  ["a higher minor version", {}, { image: "localhost:5000/base:v3.10.0@sha256:abc" }, /etcd 3.10, may have migrated/],
  ["a higher version in its log", {}, { version: "3.6" }, /migrated/],
  ["an image of unknown version", {}, DIGEST, /migrated/],
  ["another --data-dir", {}, { flags: "--data-dir=/data/restored" }, /--data-dir/],
  ["no --data-dir", {}, { command: ["etcd"] }, /--data-dir/],
  ["another volume", {}, { mounts: { "/data": "/restored" } }, /--data-dir/],
  ["an emptyDir", {}, { mounts: { "/data": "" } }, /--data-dir/],
  ["a subPath", {}, { volumeMounts: [{ name: "v0", mountPath: "/data", subPath: "new" }] }, /--data-dir/],
  ["a volume inside its data", {}, { mounts: { "/data/db/member/wal": "/fast" } }, /--wal-dir/],
  ["a --wal-dir", {}, { flags: "--wal-dir /data/wal" }, /--wal-dir/],
  ["ETCD_WAL_DIR", {}, { env: { ETCD_WAL_DIR: "/data/wal" } }, /--wal-dir/],
  ["another variable", { flags: "--data-dir=$(D)", env: { D: "/data/a" } }, { env: { D: "/data/b" } }, /--data-dir/],
  ["another valueFrom", { flags: "--data-dir=$(D)", env: { D: field("a") } }, { env: { D: field("b") } }, /--data-dir/],
  ["an unknown path's volume", { flags: "--data-dir=$(cat /a)" }, { mounts: { "/data": "/b" } }, /volume v0/],
  ["a --config-file", {}, CONFIGURED, /--config-file/],
  ["another volume for that file", CONFIGURED, { mounts: { "/conf": "/new" } }, /--config-file/],
  ["that file and another volume", CONFIGURED, { mounts: { "/data": "/new" } }, /volume v0/],
  ["another membership flag", {}, { flags: "--initial-cluster-state=existing" }, /--initial-cluster-state/],
  ["another ETCD_NAME", {}, { env: { ETCD_NAME: "b" } }, /--name/],
  ["--force-new-cluster", {}, { flags: "--force-new-cluster" }, /--force-new-cluster/],
  ["envFrom", {}, { envFrom: [{ configMapRef: { name: "a" } }] }, /envFrom/],
  ["flags from a file", {}, { flags: "$(cat /conf/flags)" }, /cannot be read/],
  ["a wrapper that hides it", {}, { command: ["/launch", "--data-dir=/data/b"] }, /--data-dir/],
])("going back is unsafe after etcd ran with %s", ([, both, change, risk]) => {
  expect(riskOf("etcd", both, change)).toMatch(risk);
});

test.for([
  ["a higher version", {}, { image: "base:v1.34.0" }, /1.34, may have stored what 1.33/],
  ["a higher version by digest", { ...DIGEST, version: "1.33" }, { ...OTHER_DIGEST, version: "1.34" }, /newer/],
  ["encryption", {}, ENCRYPTED, /--encryption-provider-config/],
  ["encryption, spelled otherwise", {}, { flags: "--encryption_provider_config '/conf/a'" }, /encryption/],
  ["no more encryption", ENCRYPTED, { flags: "" }, /encryption/],
  ["another volume for its keys", ENCRYPTED, { mounts: { "/conf": "/new" } }, /encryption/],
  ["a file mounted over its keys", ENCRYPTED, { mounts: { "/conf/keys.yaml": "/new.yaml" } }, /encryption/],
  ["keys in another image", { flags: "--encryption-provider-config=/keys" }, { image: "b:v1.33.5" }, /encryption/],
  ["an --emulated-version", {}, { flags: "--emulated-version=1.32" }, /--emulated-version/],
  ["an --etcd-prefix", {}, { flags: "--etcd-prefix=/other" }, /--etcd-prefix/],
])("going back is unsafe after kube-apiserver served with %s", ([, both, change, risk]) => {
  expect(riskOf("kube-apiserver", both, change)).toMatch(risk);
});

test.for([
  ["etcd", "a patch release", {}, { image: "base:3.5.22-0" }],
  ["etcd", "a digest of the same version", {}, { ...DIGEST, version: "3.5" }],
  ["etcd", "another flag and volume", {}, { flags: "--snapshot-count=5", mounts: { "/conf": "/new" } }],
  ["etcd", "defaults written out", {}, { flags: "--force-new-cluster=false --initial-cluster-state new" }],
  ["etcd", "the same data by another path", {}, { flags: "--data-dir=/b/", mounts: { "/b": "/var/lib/etcd/db" } }],
  ["etcd", "the same unknown path", { env: { D: field("a") }, flags: "--data-dir=$D" }, { flags: "--data-dir=$D -x" }],
  ["kube-apiserver", "digests and no versions", DIGEST, OTHER_DIGEST],
  ["kube-apiserver", "a vendor's tags", { image: "base:4.9" }, { image: "base:4.10" }],
  ["kube-apiserver", "a lower version", {}, { image: "base:v1.32.0" }],
  ["kube-apiserver", "the same keys", ENCRYPTED, { flags: `${ENCRYPTED.flags} --v=2`, image: "base:v1.33.5" }],
  ["kube-scheduler", "a higher version", { image: "base:v1.33.0" }, { image: "base:v1.34.0" }],
])("going back is safe for %s with %s", ([program, , both, change]) => {
  expect(riskOf(program, both, change)).toBeUndefined();
});

test("every revision since the target counts, and no value is shown", () => {
  const [plain, encrypted] = [{}, { flags: "--encryption-provider-config=/s3cret" }].map((each) =>
    revision("kube-apiserver", each),
  );
  expect(dataRisk(plain, [])).toBeUndefined();
  expect(dataRisk(plain, [encrypted, plain])).toMatch(/^(?!.*s3cret).*encryption/);
});

test("a target that forces a new cluster is never restored", () => {
  expect(dataRisk(revision("etcd", { env: { ETCD_FORCE_NEW_CLUSTER: "1" } }), [])).toMatch(/--force-new-cluster/);
});

test.for([
  [true, "answered", '503: {"health":"false","reason":"RAFT NO LEADER"}'],
  [true, "answered", "503: [-]linearizable_read failed"],
  [true, "hung", "no answer"],
  [false, "reset", "connection reset"],
  [false, "refused", "connection refused"],
  [false, "answered", "503: [-]data_corruption failed; [-]linearizable_read failed"],
])("a lost quorum is %s for %s: %s", ([lost, contact, message]) => {
  const answer = { kind: "unhealthy", contact, cause: { message } };
  expect(/quorum/.test(dataRisk(revision("etcd"), [], answer))).toBe(lost);
  expect(dataRisk(revision("kube-apiserver"), [], answer)).toBeUndefined();
});

const EARLY = { reachedData: false };
const USAGE = { lastError: { kind: "usage", line: "" } };

test.for([
  [true, "it never started", {}],
  [true, "each run died early", { 0: EARLY, 1: { status: { kind: "exited", reason: "StartError" } } }],
  [true, "its flags are refused", { 7: USAGE, 8: {} }],
  [false, "its config file is refused, and earlier runs are gone", { 7: USAGE }, CONFIGURED],
  [true, "its config file was always refused", { 0: USAGE }, CONFIGURED],
  [false, "a run got there before its flags were refused", { 0: { reachedData: true }, 1: USAGE }],
  [false, "a run says nothing", { 0: EARLY, 1: {} }],
  [false, "the first run is gone", { 1: EARLY, 2: EARLY }],
  [false, "a run is missing", { 0: EARLY, 2: EARLY }],
])("never reached its data is %s where %s", ([never, , byRestart, settings]) => {
  const main = Object.entries(byRestart).map(([restart, run]) => ({ restart: Number(restart), ...run }));
  expect(neverReachedData(revision("etcd", settings).pod, { main, sidecar: [{ restart: 0 }] })).toBe(never);
});

test.for([
  ["all but the latest", [0, 1, 2], 0, 2],
  ["on from those whose logs have gone", [3, 4], 3, 4],
  ["not across a start that nobody saw", [4, 5], 3, 3],
  ["anew where the kubelet does", [0, 1], 3, 1],
  ["as before while there is none to see", [], 3, 3],
])("harmless starts are counted %s", ([, restarts, known, count]) => {
  const runs = restarts.map((restart) => ({ restart, startedAt: 0, reachedData: false }));
  expect(harmlessStarts(runs, known)).toBe(count);
});
