import { expect, test } from "vitest";
import { paceOf } from "../../src/monitor/pace.ts";

const healthy = { kind: "healthy" };
const unhealthy = (contact) => ({ kind: "unhealthy", contact });
const mistyped = { started: [{ starts: 1, runs: [{ lastError: { kind: "usage" } }] }] };

test.for([
  ["a trial that answers", { kind: "trying" }, { answer: healthy }, 1000],
  ["a trial whose logs may show a crash", { kind: "trying" }, { answer: unhealthy("answered"), logs: [] }, 1000],
  ["a trial with no logs, whose server says no", { kind: "trying" }, { answer: unhealthy("answered") }, 2000],
  ["a trial with no logs, whose port is closed", { kind: "trying" }, { answer: unhealthy("refused") }, 1000],
  ["a trial after a usage error", { kind: "trying" }, { logs: [], evidence: mistyped }, 250],
  ["a fallback", { kind: "returning" }, { answer: unhealthy("answered") }, 250],
  ["an overdue fallback", { kind: "returning", overdue: {} }, { answer: unhealthy("answered") }, 1000],
  ["a guarded pod that is well", { kind: "accepted" }, { answer: healthy, resident: true }, 3000],
  ["a guarded pod that has stopped", { kind: "accepted" }, { answer: unhealthy("refused"), resident: true }, 1000],
])("the pace of %s", ([, state, { evidence, resident, ...facts }, ms]) => {
  expect(paceOf({ trial: { state }, facts, policy: { resident }, evidence })).toBe(ms);
});
