import * as fs from "node:fs";
import { expect } from "vitest";
import { until } from "../../demo/until.ts";
import { redacted } from "../../src/probe/last-error.ts";
import { PodLogs } from "../../src/probe/pod-logs.ts";
import { test } from "../support/fixture.js";

const POD = { metadata: { name: "etcd", namespace: "demo" } };
const USAGE = [
  "Usage:",
  ...Array(900).fill(
    "      --request-timeout duration   An error is given if it is invalid, or when the connection refused it",
  ),
];
const reader = (box) => new PodLogs(box.path("logs"), "node1", () => {});
const runsOf = (logs) => logs.read(POD)[0].containers.etcd;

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
  ["passing", "F0105 09:30:12.1 1 instance.go:2] Error creating leases: context deadline exceeded", [], []],
])("finds the %s line %s", ([kind, line, before, after], { box }) => {
  box.logRun({ name: "etcd", lines: [...before, line, ...after] });
  expect(runsOf(reader(box))[0].lastError).toEqual({ kind, line });
});

test("an ordinary log has no ending, and may tell etcd's version", ({ box }) => {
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
  expect(runsOf(logs)[0].startedAt).toBe(logs.read(POD)[0].createdAt);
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

test("remembers a run whose log the kubelet has deleted", ({ box }) => {
  const logs = reader(box);
  const first = box.logRun({ name: "etcd", lines: ["Error: first"] });
  runsOf(logs);
  fs.rmSync(first);
  box.logRun({ name: "etcd", restart: 1, lines: ["Error: second"] });
  expect(runsOf(logs).map(({ ending }) => ending.line)).toEqual(["Error: first", "Error: second"]);
});

test.for([
  "dial https://user:s3cret99@host/",
  "Authorization: Bearer s3cret99",
  "--token=s3cret99",
  '{"password": "s3cret99"}',
])("keeps the credential in %s out of a message", (line) =>
  expect(redacted(line)).toMatch(/^(?!.*s3cret).*\[redacted\]/),
);
