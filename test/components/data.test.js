import { expect, test } from "vitest";
import {
  dataFolders,
  dataSettingsOf,
  hasOnlyCommandLine,
  onceAccepted,
  storesData,
  whyCannotRead,
  whyKeepFile,
  whyNeverRestore,
} from "../../src/components/data.ts";
import { defaultMinReadyMs, kubeletWaitsFor } from "../../src/components/traits.ts";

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

/** As they are once they have been stored. */
function settingsOf({ pod, version }, context) {
  return JSON.parse(JSON.stringify({ ...dataSettingsOf(pod, context), ...(version && { version }) }));
}

function riskOf(program, both, change) {
  const target = revision(program, both);
  return whyCannotRead(settingsOf(target), settingsOf(revision(program, { ...both, ...change }), { like: target.pod }));
}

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

test.for(["etcd", "kube-apiserver", "kube-scheduler", "mysqld"])(
  "an ordinary flag is no data setting of %s",
  (name) => {
    expect(dataSettingsOf(revision(name, { flags: "--v=2" }).pod)).toStrictEqual(settingsOf(revision(name)));
  },
);

test("no value is stored or shown", () => {
  const flags = "--encryption-provider-config=/s3cret --etcd-servers=https://s3cret --etcd-prefix=/s3cret";
  expect(JSON.stringify(settingsOf(revision("kube-apiserver", { flags })))).not.toContain("s3cret");
  expect(riskOf("kube-apiserver", {}, { flags })).toMatch(/^(?!.*s3cret).*encryption/);
});

test.for([
  ["https://a:2379", "https://b:2379", /--etcd-servers\)/],
  ["https://127.0.0.1:2379", "https://127.0.0.1:2479", /--etcd-servers\)/],
  ["https://a:2379", "https://a:2379 --etcd-servers-overrides=/events#https://b:2379", /overrides/],
  ["a:1 --etcd-servers-overrides=/events#b:1", "a:1", /overrides/],
  ["a:1 --etcd-servers-overrides=/events#b:1", "a:1 --etcd-servers-overrides=/pods#b:1", /overrides/],
  ["https://a:2379,https://b:2379", "https://b:2379,https://a:2379"],
  ["https://a:2379,https://b:2379", "https://b:2379/,https://c:2379"],
  ["https://127.0.0.1:2379", "http://localhost:2379"],
  ["a:1", "a:1 --etcd-servers-overrides=/events#a:1"],
  ["a:1 --etcd-servers-overrides='/events#b:1;c:1'", "a:1 --etcd-servers-overrides=/events#c:1"],
])("--etcd-servers=%s, after %s", ([before, after, risk]) => {
  const [both, change] = [before, after].map((servers) => ({ flags: `--etcd-servers=${servers}` }));
  expect(riskOf("kube-apiserver", both, change)).toEqual(risk && expect.stringMatching(risk));
});

const key = (name, secret = `c2VjcmV0${name}`) => ({ aescbc: { keys: [{ name, secret }] } });
const kms = (name, apiVersion) => ({ kms: { name, apiVersion, endpoint: "unix:///kms.sock" } });
const PLAIN = { identity: {} };
const [A, B] = [key("a"), key("b")];

/** `file` is a text, or the providers of each resource. With none, there is no flag. */
function encrypted(path, file) {
  const resources = Object.entries(file ?? {}).map(([name, providers]) => ({ resources: [name], providers }));
  const bytes = Buffer.from(typeof file === "string" ? file : JSON.stringify({ resources }));
  const flags = file === undefined ? "" : `--encryption-provider-config=/conf/${path}`;
  const readHostFile = (asked) => (asked === `/etc/conf/${path}` ? bytes : undefined);
  return settingsOf(revision("kube-apiserver", { flags }), { readHostFile });
}

const AS_SAVED = `\uFEFF---
kind: EncryptionConfiguration # rotated in May
resources:
- resources: [secrets, configmaps]
  providers:
  - aescbc:
      keys:
      - name: a
        secret: |
          c2VjcmV0a
  - identity: {}
`.replaceAll("\n", "\r\n");

test.for([
  ["a dropped flag, with identity", { secrets: [A, PLAIN] }, undefined],
  ["a dropped flag, with no identity", { secrets: [A] }, undefined, /add `identity: \{\}`/],
  ["a new flag", undefined, { secrets: [A, PLAIN] }, /keep the setting/],
  ["a new key that only reads", undefined, { secrets: [PLAIN, A] }],
  ["a key that it has", { secrets: [A, B] }, { secrets: [B] }],
  ["a key that it lacks", { secrets: [A] }, { secrets: [B, A] }, /keep the setting/],
  ["another key of the same name", { secrets: [A] }, { secrets: [key("a", "b3RoZXI=")] }, /keep/],
  ["another provider", { secrets: [A] }, { secrets: [{ aesgcm: A.aescbc }] }, /keep/],
  ["another resource", { secrets: [A, PLAIN] }, { secrets: [A], configmaps: [A] }, /keep/],
  ["a wildcard", { secrets: [A, PLAIN] }, { "*.": [A] }, /keep/],
  ["less than its wildcard", { "*.*": [A, PLAIN] }, { secrets: [A], "*.apps": [A] }],
  ["less than its wildcard, with no identity", { "*.*": [A] }, { secrets: [A] }, /identity/],
  ["no exception to its wildcard", { events: [PLAIN], "*.*": [A, PLAIN] }, { "*.*": [A] }, /keep/],
  ["another group", { "*.": [A, PLAIN] }, { "deployments.apps": [A] }, /keep/],
  ["the same kms", { secrets: [kms("k", "v1")] }, { secrets: [kms("k")] }],
  ["a newer kms", { secrets: [kms("k")] }, { secrets: [kms("k", "v2")] }, /keep/],
  ["a file from an editor", AS_SAVED, { secrets: [A] }],
  ["a file that is not YAML", { secrets: [A, PLAIN] }, "a: [", /keep/],
  ["a file of another kind", "kind: Policy", undefined, /keep/],
])("encryption, going back after %s", ([, target, written, risk]) => {
  const why = whyCannotRead(encrypted("a.yaml", target), encrypted("b.yaml", written));
  expect(why).toEqual(risk && expect.stringMatching(risk));
});

test("what an accepted revision can read may be in storage, and no key is stored", () => {
  const reading = encrypted("a.yaml", { secrets: [PLAIN, A] });
  expect(whyCannotRead(encrypted(), onceAccepted(reading))).toMatch(/encryption/);
  expect(JSON.stringify(reading)).not.toContain("c2VjcmV0");
});

test("an unknown program's new image is a risk only where it can write to a host folder", () => {
  const [old, upgraded] = [{ image: "mysql:8.0" }, { image: "mysql:8.4" }];
  const noData = { mounts: { "/data": "/var/log/mysql", "/conf": "/run/mysqld", "/a": "", "/b": "/srv/a.sock" } };
  const readOnly = { volumeMounts: [{ name: "v0", mountPath: "/data", readOnly: true }] };
  expect(riskOf("mysqld", old, upgraded)).toMatch(/new image .* has written to a host folder/);
  expect(riskOf("mysqld", old, { flags: "--wrong" })).toBeUndefined();
  expect(riskOf("mysqld", { ...old, ...noData }, upgraded)).toBeUndefined();
  expect(riskOf("mysqld", { ...old, ...readOnly }, upgraded)).toBeUndefined();
  expect(riskOf("mysqld", { ...old, ...noData }, { mounts: {} })).toBeUndefined();

  const migrating = revision("mysqld", old);
  migrating.pod.spec.initContainers = [{ ...migrating.pod.spec.containers[0], name: "migrate", ...upgraded }];
  expect(whyCannotRead(settingsOf(revision("mysqld", old)), settingsOf(migrating))).toMatch(/container migrate/);

  expect(dataFolders(revision("mysqld").pod)).toEqual(["/var/lib/etcd", "/etc/conf"]);
  expect(dataFolders(revision("mysqld", noData).pod)).toEqual([]);
  expect(dataFolders(revision("launch").pod, revision("kube-apiserver").pod)).toBeUndefined();
});

test("no other program reads what a server stored", () => {
  const [etcd, scheduler] = ["etcd", "kube-scheduler"].map((name) => settingsOf(revision(name)));
  expect(whyCannotRead(scheduler, etcd)).toMatch(/another program/);
  expect(whyCannotRead(etcd, scheduler)).toBeUndefined();
});

test.for([
  ["etcd", true, 10_000, true],
  ["kube-apiserver", true, 10_000, true],
  ["kube-scheduler", false, 60_000, false],
  ["kube-controller-manager", false, 60_000, false],
  ["mysqld", true, 10_000, false],
])("the traits of %s", ([name, ...traits]) => {
  expect([storesData, defaultMinReadyMs, kubeletWaitsFor].map((of) => of(revision(name).pod))).toEqual(traits);
});

test("a target that forces a new cluster is never restored", () => {
  expect(whyNeverRestore(revision("etcd", { env: { ETCD_FORCE_NEW_CLUSTER: "1" } }).pod)).toMatch(
    /--force-new-cluster/,
  );
  expect(whyNeverRestore(revision("etcd").pod)).toBeUndefined();
});

test("etcd's config file has a say in its data", () => {
  const { pod } = revision("etcd", CONFIGURED);
  expect(whyKeepFile(pod, { path: "/a", names: ["--config-file"] })).toMatch(/a changed \/a/);
  expect(whyKeepFile(pod, { path: "/a", names: ["--cert-file"] })).toBeUndefined();
  expect([pod, revision("etcd").pod].map(hasOnlyCommandLine)).toEqual([false, true]);
});

test("a manifest that the kubelet would refuse still has data settings", () => {
  const { pod } = revision("mysqld");
  pod.spec.volumes[0].hostPath.type = 5;
  expect(dataFolders(pod)).toContain("/var/lib/etcd");
});
