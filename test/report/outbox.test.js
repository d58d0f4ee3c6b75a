import { expect, test } from "vitest";
import { until } from "../../demo/until.ts";
import { HttpError } from "../../src/kube/api.ts";
import { Outbox } from "../../src/report/outbox.ts";

test.concurrent.for([
  ["latest", 503, ["Trial", "FellBack"]],
  ["each", 429, ["Trial", "Trial", "FallingBack", "FellBack"]],
  ["each", 409, ["Trial", "Trial", "FallingBack", "FellBack"]],
  ["each", 403, ["Trial", "FallingBack", "FellBack"]],
])("a reporter that wants %s and first answers %i is offered %j", async ([wants, status, offered]) => {
  const seen = [];
  const deliver = async (transition) => {
    if (seen.push(transition.status.phase) === 1) throw new HttpError(status, "no");
  };
  const outbox = new Outbox({ name: "test", wants, deliver }, { debug() {}, info() {}, warn() {} });
  for (const phase of ["Trial", "FallingBack", "FellBack"]) outbox.post({ status: { phase } });
  await until("delivery", () => outbox.isEmpty);
  expect(seen).toEqual(offered);
});
