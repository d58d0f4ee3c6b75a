import { expect, test } from "vitest";
import { programOf } from "../../src/components/program.ts";
import { flagsOf } from "../../src/manifest/command-line.ts";
import { hostPathOf } from "../../src/manifest/mounts.ts";
import { isResolved } from "../../src/manifest/unresolved.ts";

const pod = (container, name = "server") => ({
  metadata: { name },
  spec: { containers: [container].flat().map((each) => ({ name: "main", image: "base@sha256:abc", ...each })) },
});
const line = (text) => ({ command: text.split(" ") });
const script = (text, rest) => ({ command: ["/bin/bash", "-ec"], args: [text], ...rest });
const env = (variables) => ({ env: Object.entries(variables).map(([name, value]) => ({ name, value })) });
const dataDir = (container) => programOf(pod(container)).settings.get("data-dir");

test.for([
  ["etcd", line("etcd --name=a")],
  ["etcd", line("/opt/etcd-v3.5/etcd")],
  ["etcd", line("/usr/local/bin/etcd-3.5.1 --name=a")],
  ["etcd", line("/docker-entrypoint.sh etcd --name=a")],
  ["etcd", script("etcdctl member list || true\nexec nice -n -19 ionice -c2 -n0 etcd \\\n  --name=a")],
  ["etcd", { image: "index.docker.io/rancher/hardened-etcd:v3.5.9-k3s1", args: ["--config-file=/a"] }],
  ["etcd", { image: "localhost:5000/etcd-arm64@sha256:abc", command: ["/start"] }],
  ["etcd", { name: "etcd", image: "operand" }],
  ["kube-apiserver", line("/go-runner --log-file=/var/log/a /usr/local/bin/kube-apiserver --v=2")],
  ["kube-apiserver", line("/hyperkube apiserver --v=2")],
  ["kube-apiserver", script("exec watch-termination --kubeconfig=/a -- hyperkube kube-apiserver -v=2")],
  ["kube-apiserver", script("mkfifo /tmp/pipe; (tee -a /log < /tmp/pipe & ) ; exec kube-apiserver > /tmp/pipe 2>&1")],
  ["kube-controller-manager", { image: "registry.k8s.io/kube-controller-manager:v1.34.3" }],
  ["kube-scheduler", { name: "etcd", image: "rancher/hardened-kubernetes:v1.30.1", args: ["kube-scheduler"] }],
  ["kube-scheduler", line("/usr/bin/timeout 105 /bin/sh -c kube-scheduler")],
  [undefined, { name: "etcd", image: "example.com/etcd-backup:1" }],
  [undefined, { image: "etcd:3.5", ...script("while true; do etcdctl snapshot save /b/etcd; sleep 60; done") }],
  [undefined, { image: "etcd:3.5", ...script("exec nice -n -18 etcd grpc-proxy start") }],
  [undefined, line("nice tar czf /b.tgz /var/lib/etcd")],
  [undefined, line("haproxy --backend kube-apiserver --verbose")],
  [undefined, script("# etcd --name=a\necho 'a; etcd'\ncat <<EOF >/a\netcd --name=a\nEOF\nnginx")],
])("knows %s in %j", ([name, container]) => expect(programOf(pod(container))?.name).toBe(name));

test("finds the program among sidecars, and by the pod's name only where nothing else tells", () => {
  const sidecar = { name: "etcd", image: "etcd:3.5", ...line("sleep infinity") };
  expect(programOf(pod([sidecar, line("etcd")])).container.name).toBe("main");
  expect(programOf(pod({ image: "operand" }, "kube-apiserver")).name).toBe("kube-apiserver");
  expect(programOf(pod(line("etcd"), "kube-apiserver")).name).toBe("etcd");
});

test.for([
  line("etcd --data-dir=/a/b"),
  line("etcd -data-dir /a/b --debug"),
  line("etcd --data-dir=/old --debug --data-dir /a/b"),
  { ...line("etcd --data-dir=$(DATA)"), ...env({ ROOT: "/a", DATA: "$(ROOT)/b" }) },
  { ...line("etcd"), ...env({ ETCD_DATA_DIR: "/a/b" }) },
  line("env ETCD_DATA_DIR=/a/b etcd"),
  script(`etcd --version; exec etcd "--data-dir"='/a'/b; echo --data-dir=/c`),
  script("exec etcd --name a\\\n  --data-dir \\\n  /a/b # --data-dir=/c"),
  script(`D=$ROOT/b\nexec etcd --data-dir="\${D}" 2>&1 | tee /log`, env({ ROOT: "/a" })),
  script(`exec etcd --data-dir=\${D:-/a/b}`),
  script(`exec etcd --data-dir=\${D:?not set}`, env({ D: "/a/b" })),
  script("exec etcd $FLAGS", env({ FLAGS: "--name=a  --data-dir /a/b" })),
  script("export ETCD_DATA_DIR=/a/b && exec etcd"),
  script("ETCD_DATA_DIR=/a/b etcd"),
  script(`sh -c "etcd --data-dir '/a/b'"`),
  { command: ["sh", "-c", 'exec etcd "$@"', "--"], args: ["--data-dir", "/a/b"] },
])("reads the setting in %j", (container) => expect(dataDir(container)).toBe("/a/b"));

test.for([
  (x) => ({ ...line("etcd --data-dir=$(D)"), env: [{ name: "D", valueFrom: { fieldRef: { fieldPath: x } } }] }),
  (x) => ({ ...line("etcd --data-dir=$(D)"), envFrom: [{ configMapRef: { name: x } }] }),
  (x) => script(`etcd --data-dir="$(cat "/${x}")"`),
  (x) => script("etcd --data-dir=`dirname $D`", env({ D: x })),
  (x) => script(`etcd --data-dir=\${D%/}`, env({ D: x })),
  (x) => script(`. /${x}.env; etcd --data-dir=$D`),
  (x) => script(`if [ -d /r ]; then D=/${x}; else D=/c; fi; etcd --data-dir=$D`),
  (x) => script(`D=/c; [ -d /${x} ] && D=/r; etcd --data-dir=$D`),
  (x) => script(`if [ -d /r ]; then etcd --data-dir=/${x}; else etcd --data-dir=/c; fi`),
])("a setting that cannot be resolved differs when its source does (%#)", (container) => {
  expect(isResolved(dataDir(container("a")))).toBe(false);
  expect(dataDir(container("a"))).toBe(dataDir(container("a")));
  expect(dataDir(container("a"))).not.toBe(dataDir(container("b")));
});

test("reads flags as Kubernetes does", () => {
  const flags = flagsOf(line("x --etcd_servers=a --etcd-servers b --profiling --max -1 --y=$$(A) --z=$(A)"));
  expect(Object.fromEntries(flags)).toEqual({
    "etcd-servers": "a,b",
    profiling: "true",
    max: "-1",
    y: "$(A)",
    z: "$(A)",
  });
});

test.for([
  ["/data", "/host/data"],
  ["/data//x/../db/", "/host/data/db"],
  ["db", "/host/data/db"],
  ["/data/inner/a", "/host/data/sub/a"],
  ["/expr/a", "/host/data/one/a"],
  ["/database", undefined],
  ["/scratch/a", undefined],
])("follows %s to %s on the host", ([path, onHost]) => {
  const volumeMounts = [
    { name: "data", mountPath: "/data/" },
    { name: "data", mountPath: "/data/inner", subPath: "sub" },
    { name: "data", mountPath: "/expr", subPathExpr: "$(N)" },
    { name: "scratch", mountPath: "/scratch" },
  ];
  const volumes = [
    { name: "data", hostPath: { path: "/host/data/" } },
    { name: "scratch", emptyDir: {} },
  ];
  expect(hostPathOf({ spec: { volumes } }, { workingDir: "/data", volumeMounts, ...env({ N: "one" }) }, path)).toBe(
    onHost,
  );
});
