import * as fs from "node:fs";
import { expect } from "vitest";
import { until } from "../../demo/until.ts";
import { PodLogs } from "../../src/kubelet/pod-logs.ts";
import { redacted } from "../../src/redact.ts";
import { test } from "../support/fixture.js";

const podOf = (name) => ({ metadata: { name, namespace: "demo" }, spec: { containers: [{ name }] } });
const POD = podOf("etcd");
const USAGE = [
  "Usage:",
  ...Array(900).fill(
    "      --request-timeout duration   An error is given if it is invalid, or when the connection refused it",
  ),
];
const reader = (box, problems = []) => new PodLogs(box.path("logs"), "node1", (problem) => problems.push(problem));
const runsOf = (logs, name = "etcd") => logs.read(podOf(name))[0].containers[name];
const info = (text) => `I0105 09:30:12.1 1 server.go:150] ${text}`;
const zap = (level, msg, rest) => JSON.stringify({ level, msg, ...rest });
const times = (count, line) => Array(count).fill(line);
const dial = (error) =>
  `W0105 09:30:12.1 1 logging.go:55] grpc: addrConn.createTransport failed to connect. Err: ${error}`;
const NO_LEASES = "F0105 09:30:12.1 1 instance.go:2] Error creating leases: context deadline exceeded";
const BAD_CERTIFICATE = "remote error: tls: bad certificate";
const cannotBind = (port) => `listen tcp 192.0.2.9:${port}: bind: cannot assign requested address`;

test.for([
  ["usage", "Error: unknown flag: --x", USAGE, []],
  ["usage", 'Error: invalid argument "abc" for "--request-timeout" flag: bad duration', [], USAGE],
  ["usage", "flag provided but not defined: -x", [], USAGE],
  ["usage", 'invalid value "abc" for flag -x: parse error', [], USAGE],
  [
    "fatal",
    'E0105 09:30:12.1 1 run.go:72] "command failed" err="open /a: no such file or directory"',
    ["I0105 starting"],
    [],
  ],
  ["fatal", "panic: nil map", [], ["", "goroutine 1 [running]:", "main.main()", "\t/src/main.go:1"]],
  ["fatal", "sh: can't open '/start.sh'", [], []],
  ["passing", "Error: connect ECONNREFUSED 127.0.0.1:5432", [], []],
  ["passing", "Error: listen tcp :6443: bind: address already in use", [], []],
  ["passing", 'E0105 09:30:12.1 1 server.go:3] "Leaderelection lost"', ["Error: an earlier one"], []],
  ["passing", NO_LEASES, times(5, dial("connect: connection refused")), []],
  ["passing", NO_LEASES, times(5, info(`http: TLS handshake error from 10.0.0.1:1: ${BAD_CERTIFICATE}`)), []],
  ["fatal", dial(BAD_CERTIFICATE), times(5, dial(BAD_CERTIFICATE)), [NO_LEASES]],
  ["fatal", info(BAD_CERTIFICATE), times(2, info(BAD_CERTIFICATE)), [info("compacted")]],
  ["fatal", 'nginx: [emerg] unknown directive "upstrem" in /etc/nginx/nginx.conf:3', [], []],
  ["fatal", '2026/01/05 09:30:12 [emerg] 1#1: unknown directive "timeout" in /a.conf:3', [], []],
  [
    "fatal",
    "[ALERT] (1) : parsing [/a.cfg:4] : 'connect timeout' expects a value",
    [],
    ["[ALERT] (1) : Error(s) found in configuration file", "[ALERT] (1) : Fatal errors found in configuration."],
  ],
  ["fatal", "KeyError: 'port'", ["Traceback (most recent call last):", '  File "a.py", line 1'], []],
  ["fatal", "TypeError: x is not a function", [], ["    at main (a.js:1:1)", "", "Node.js v20.20.0"]],
  ["fatal", 'time="2026-01-05T09:30:12Z" level=fatal msg="no interface eth9"', [], []],
  ["fatal", "2026/01/05 09:30:12 ERROR no features are enabled", [], ["2026/01/05 09:30:12 INFO shutting down"]],
  ["fatal", "Error: parsing /a.json: unexpected EOF", [], []],
  ["fatal", "Error: cannot create temporary file: permission denied", [], []],
  ["fatal", "Error: --timeout must be positive", [], []],
  [
    "passing",
    "nginx: [emerg] bind() to 0.0.0.0:80 failed (98: Address already in use)",
    [],
    ["nginx: [emerg] still could not bind()"],
  ],
  ["passing", 'nginx: [emerg] host not found in upstream "api:6443"', [], []],
  ["passing", zap("fatal", "discovery failed", { error: cannotBind(2380) }), [], [zap("info", "closed")]],
  ["passing", 'Error: Get "https://10.0.0.1:6443/": dial tcp 10.0.0.1:6443: i/o timeout', [], []],
  ["passing", "Error: dial unix /run/kms.sock: connect: no such file or directory", [], []],
])("finds the %s line %s", ([kind, line, before, after], { box }) => {
  box.logRun({ name: "etcd", lines: [...before, line, ...after] });
  expect(runsOf(reader(box))[0].lastError).toEqual({ kind, line });
});

test.for([
  [[]],
  [["listening on :80"]],
  [[info("no error so far; the request timeout is 60s")]],
  [["[WARNING] the flag --x is deprecated and cannot be used in 2.0"]],
  [["Error: one request failed", ...times(20, info("serving"))]],
  [times(5, dial("dial tcp 127.0.0.1:2379: operation was canceled"))],
  [times(5, info("http: TLS handshake error from 10.0.0.1:1: EOF"))],
])("quotes nothing from a log that ends harmlessly (%#)", ([lines], { box }) => {
  box.logRun({ name: "etcd", lines });
  expect(runsOf(reader(box))[0].lastError).toBeUndefined();
});

test("reads through colours", ({ box }) => {
  box.logRun({ name: "etcd", lines: ["\x1b[31mFATA\x1b[0m[0000] no interface"] });
  expect(runsOf(reader(box))[0].lastError).toEqual({ kind: "fatal", line: "FATA[0000] no interface" });
});

const PEERS = zap("info", "configuring peer listeners");
const SETTINGS = zap("info", "starting an etcd server", { "etcd-version": "3.6.5" });
const etcdFails = (error) => zap("fatal", "discovery failed", { error });
const old = (level, text) => `2026-01-05 09:30:12.209002 ${level} | ${text}`;
const VERSION = info("Version: v1.34.3");
const FAILED = 'E0105 09:30:12.1 1 run.go:72] "command failed" err="open /a: no such file or directory"';
const SERVING = info("Serving securely on [::]:6443");

test.for([
  ["etcd", false, [PEERS, etcdFails("open /a: no such file or directory")]],
  ["etcd", false, [etcdFails(cannotBind(2380))]],
  ["etcd", false, [old("I", "etcdmain: etcd Version: 3.4.23"), old("C", "etcdmain: open /a: no such file")]],
  ["etcd", false, [PEERS, SETTINGS, etcdFails("cannot access data directory: permission denied")]],
  ["etcd", true, [PEERS, SETTINGS, zap("info", "opened backend db"), etcdFails(cannotBind(2380))]],
  ["etcd", undefined, [PEERS, SETTINGS, etcdFails("walpb: crc mismatch")]],
  ["etcd", undefined, [etcdFails(cannotBind(2381))]],
  ["etcd", undefined, [PEERS]],
  ["etcd", undefined, []],
  ["kube-apiserver", false, [VERSION, FAILED]],
  ["kube-apiserver", false, ["Flag --x has been deprecated", FAILED]],
  ["kube-apiserver", false, [VERSION, dial("connect: connection refused")]],
  ["kube-apiserver", false, [VERSION, NO_LEASES, "goroutine 1 [running]:"]],
  ["kube-apiserver", true, [VERSION, SERVING, dial("connect: connection refused"), FAILED]],
  ["kube-apiserver", undefined, [VERSION, dial("connect: connection refused"), info("Adding GroupVersion v1")]],
  ["kube-apiserver", undefined, [VERSION]],
  ["kube-apiserver", undefined, ["E0105 09:30:12.1 1 a.go:1] only errors are logged here", FAILED]],
  ["kube-apiserver", undefined, [VERSION, ...times(2000, info("a")), SERVING, ...times(2000, info("b")), FAILED]],
])("whether %s reached its data is %s (%#)", ([name, reachedData, lines], { box }) => {
  box.logRun({ name, lines });
  expect(runsOf(reader(box), name)[0].reachedData).toBe(reachedData);
});

test("follows kube-apiserver as it starts, and is killed, and starts again", ({ box }) => {
  const [logs, name] = [reader(box), "kube-apiserver"];
  box.logRun({ name, lines: [VERSION] });
  expect(runsOf(logs, name)).toMatchObject([{ version: "1.34", reachedData: undefined }]);
  const path = box.logRun({ name, restart: 1, lines: [VERSION, dial("connection refused")] });
  expect(runsOf(logs, name)).toMatchObject([{ reachedData: false }, { reachedData: false }]);
  fs.appendFileSync(path, "2026-01-05T09:30:12.2Z stderr F I0105 Serving sec");
  expect(runsOf(logs, name)[1].reachedData).toBeUndefined();
  fs.appendFileSync(path, "urely on [::]:6443\n");
  expect(runsOf(logs, name)[1].reachedData).toBe(true);
});

test("a log that was rotated proves nothing", ({ box }) => {
  const path = box.logRun({ name: "kube-apiserver", lines: [FAILED] });
  fs.writeFileSync(`${path}.20260105-093012`, "");
  expect(runsOf(reader(box), "kube-apiserver")[0].reachedData).toBeUndefined();
});

test("counts a start behind a link that dangles, and reads Docker's JSON once it can be reached", ({ box }) => {
  const path = box.logRun({ name: "etcd", restart: 2, lines: [] });
  fs.rmSync(path);
  fs.symlinkSync(box.path("docker.log"), path);
  const problems = [];
  const logs = reader(box, problems);
  const [run] = runsOf(logs);
  expect(run).toEqual({ restart: 2, startedAt: expect.closeTo(fs.lstatSync(path).mtimeMs, -2) });

  const entries = ["Error: unknown ", "flag: --x\n"].map((log) => JSON.stringify({ log, stream: "stderr" }));
  box.write("docker.log", `${entries.join("\n")}\n`);
  expect(runsOf(logs)).toEqual([{ ...run, lastError: { kind: "usage", line: "Error: unknown flag: --x" } }]);
  expect(problems).toEqual([expect.stringContaining("cri-dockerd"), undefined]);
});

test("a folder with no pod in it is no evidence either way", ({ box }) => {
  box.write("logs/syslog", "");
  const problems = [];
  expect(reader(box, problems).read(POD)).toBeUndefined();
  expect(problems).toEqual([expect.stringContaining("--pod-logs-dir")]);
  box.logRun({ name: "web", lines: [] });
  expect(reader(box).read(POD)).toEqual([]);
});

test("an ordinary log has no last error, and may tell etcd's version", ({ box }) => {
  box.logRun({
    name: "etcd",
    lines: ['{"msg":"starting","etcd-version":"3.6.5"}', "E0105 an error in passing", "I0105 serving"],
  });
  expect(runsOf(reader(box))).toMatchObject([{ lastError: undefined, version: "3.6" }]);
});

test("joins partial lines, and reads only the ends of a 1 GiB log", ({ box }) => {
  const path = box.logRun({ name: "etcd", lines: ["starting"] });
  fs.truncateSync(path, 2 ** 30);
  fs.appendFileSync(
    path,
    "\n2026-01-05T09:30:12.123456789Z stderr P Error: unknown \n2026-01-05T09:30:12.2Z stderr F flag: --x\n",
  );
  const logs = reader(box);
  expect(runsOf(logs)[0].lastError.line).toBe("Error: unknown flag: --x");
  expect(logs.excerpts(POD, "uid").get("etcd.0.log").length).toBeLessThan(200);
});

test("logs under another node's name are no evidence either way", ({ box }) => {
  box.logRun({ name: "etcd", lines: ["serving"] });
  const problems = [];
  expect(new PodLogs(box.path("logs"), "host", (problem) => problems.push(problem)).read(POD)).toBeUndefined();
  expect(problems).toEqual([expect.stringContaining("--node-name")]);
});

test("a run's start does not move when it first speaks, or when its log is rotated", ({ box }) => {
  const path = box.logRun({ name: "etcd", lines: [] });
  const logs = reader(box);
  const [{ startedAt }] = runsOf(logs);
  const speak = () => box.logRun({ name: "etcd", lines: ["draining"], at: new Date(Date.now() + 60_000) });
  speak();
  expect([runsOf(logs), runsOf(reader(box))]).toMatchObject([[{ startedAt }], [{ startedAt }]]);

  fs.renameSync(path, `${path}.20260105-093012`);
  speak();
  expect(runsOf(logs)[0].startedAt).toBe(startedAt);
  expect(runsOf(reader(box))[0].startedAt).toBe(logs.read(POD)[0].createdAt);
});

test("a log that is made anew is another run, whatever its inode", async ({ box }) => {
  const logs = reader(box);
  const path = box.logRun({ name: "etcd", lines: ["serving"] });
  const [{ startedAt }] = runsOf(logs);
  const { birthtimeMs } = fs.statSync(path);
  await until("the kernel's clock to tick", () => {
    fs.rmSync(path);
    return fs.statSync(box.logRun({ name: "etcd", lines: ["serving"] })).birthtimeMs > birthtimeMs;
  });
  expect(runsOf(logs)[0].startedAt).toBeGreaterThan(startedAt);
});

test("remembers the last 20 runs, whose logs the kubelet has deleted", ({ box }) => {
  const logs = reader(box);
  const errors = Array.from({ length: 22 }, (_, restart) => `Error: number ${restart}`);
  for (const [restart, line] of errors.entries()) {
    const path = box.logRun({ name: "etcd", restart, lines: [line] });
    runsOf(logs);
    fs.rmSync(path);
  }
  expect(runsOf(logs).map(({ lastError }) => lastError.line)).toEqual(errors.slice(2));
});

test.for([
  "dial https://user:s3cret99@host/",
  "Authorization: Bearer s3cret99",
  "--token=s3cret99",
  '{"password": "s3cret99"}',
])("keeps the credential in %s out of a message", (line) =>
  expect(redacted(line)).toMatch(/^(?!.*s3cret).*\[redacted\]/),
);
