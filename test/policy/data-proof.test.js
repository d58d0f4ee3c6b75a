import { expect, test } from "vitest";
import { isProvenHarmless, mayHaveWritten, withStarts } from "../../src/policy/data-proof.ts";

const etcd = (...flags) => ({
  metadata: { name: "etcd" },
  spec: { containers: [{ name: "main", command: ["etcd", ...flags] }] },
});
const [PLAIN, CONFIGURED] = [etcd(), etcd("--config-file=/etcd.yaml")];
const EARLY = { reachedData: false };
const USAGE = { lastError: { kind: "usage", line: "" } };

function factsWith(byRestart, changes) {
  const runs = Object.entries(byRestart).map(([restart, run]) => ({ restart: Number(restart), ...run }));
  const containers = [
    { name: "sidecar", runs: [{ restart: 0 }] },
    { name: "main", runs },
  ];
  return { now: { boot: "first" }, pods: [], running: { kind: "new", uid: "pod", containers }, ...changes };
}

/** What a watcher makes of these turns, one after the other. */
function outcomeOf(pod, ...turns) {
  let unproven = { boot: "first", harmlessStarts: 0 };
  for (const facts of turns) {
    if (mayHaveWritten(unproven, pod, facts)) return "used";
    unproven = withStarts(unproven, pod, facts);
  }
  return isProvenHarmless(unproven, pod, turns.at(-1)) ? "harmless" : "unproven";
}

test.for([
  ["harmless", "it never started", {}],
  ["harmless", "each run died early", { 0: EARLY, 1: { status: { kind: "exited", neverRan: true } } }],
  ["harmless", "its flags are refused", { 7: USAGE, 8: {} }],
  ["unproven", "its config file is refused, and earlier runs are gone", { 7: USAGE }, CONFIGURED],
  ["harmless", "its config file was always refused", { 0: USAGE }, CONFIGURED],
  ["used", "a run got there before its flags were refused", { 0: { reachedData: true }, 1: USAGE }],
  ["unproven", "a run says nothing", { 0: EARLY, 1: {} }],
  ["unproven", "the first run is gone", { 1: EARLY, 2: EARLY }],
  ["unproven", "a run is missing", { 0: EARLY, 2: EARLY }],
])("a revision is %s where %s", ([outcome, , byRestart, pod = PLAIN]) => {
  expect(outcomeOf(pod, factsWith(byRestart))).toBe(outcome);
});

test.for([
  ["harmless", "the kubelet deletes the logs that proved it", { 2: EARLY, 3: EARLY }],
  ["unproven", "a start comes and goes unseen", { 4: EARLY, 5: EARLY }],
  ["used", "its pod is made again, and counts from zero", { 0: EARLY }],
  ["used", "its pod has gone", {}],
  ["used", "the node reboots", { 2: EARLY, 3: EARLY }, { now: { boot: "second" } }],
  ["used", "it answers", { 2: EARLY, 3: {} }, { answer: { kind: "unhealthy", contact: "answered" } }],
])("after three early ends it is %s where %s", ([outcome, , byRestart, changes]) => {
  expect(outcomeOf(PLAIN, factsWith({ 0: EARLY, 1: EARLY, 2: EARLY }), factsWith(byRestart, changes))).toBe(outcome);
});
