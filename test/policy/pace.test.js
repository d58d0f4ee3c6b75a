import { expect, test } from "vitest";
import { PACE_MS, paceOf } from "../../src/policy/pace.ts";

const healthy = { answer: { kind: "healthy" } };
const refused = { answer: { kind: "unhealthy", contact: "refused" } };
const unready = { answer: { kind: "unhealthy", contact: "answered" } };
const previous = { running: { kind: "previous" } };
const exited = { status: { kind: "exited" } };
const started = (starts, ...runs) => ({
  now: { ms: 1000 },
  running: { kind: "new", containers: [{ starts, runs: runs.map((run) => ({ startedAt: 0, ...run })) }] },
});

test.for([
  ["resting", "a healthy pod", "Healthy", healthy],
  ["resting", "a fallback that has answered", "FellBack", healthy],
  ["usual", "a healthy pod that has missed a probe", "Healthy", refused],
  ["usual", "a failed pod", "Failed", { ...refused, ...previous }],
  ["hurried", "a fallback under way", "FallingBack", healthy],
  ["usual", "a previous pod that serves", "Trial", { ...healthy, ...previous }],
  ["hurried", "a previous pod that is stopping", "Trial", { ...refused, ...previous }],
  ["usual", "a kubelet that is down", "Trial", { ...refused, ...previous, kubelet: "down" }],
  ["hurried", "a first refused command line", "Trial", started(1, { lastError: { kind: "usage" } })],
  ["hurried", "a first exit", "Trial", started(1, exited)],
  ["hurried", "the start after it", "Trial", started(2, exited, {})],
  ["usual", "a container in its back-off", "Trial", { ...started(2, exited), now: { ms: 6000 } }],
  ["usual", "an unready pod that has just started", "Trial", unready],
  ["patient", "an unready pod that has been up for a while", "Trial", { ...unready, now: { ms: 6000 } }],
  ["patient", "an unready pod that no list shows", "Trial", { ...unready, running: { kind: "unknown" } }],
])("the pace is %s for %s", ([pace, , phase, facts]) => {
  expect(paceOf({ phase }, { pods: [], monotonic: Number, kubelet: "up", ...started(1, {}), ...facts })).toBe(
    PACE_MS[pace],
  );
});
