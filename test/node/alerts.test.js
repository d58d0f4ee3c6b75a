import { expect, test } from "vitest";
import { run } from "./support/tools.js";

test("the alert rules are valid, and fire when they should and only then", async () => {
  expect(await run(["promtool", "check", "rules", "manifests/prometheus-rules.yaml"])).toContain("SUCCESS");
  expect(await run(["promtool", "test", "rules", "test/node/alerts.yaml"])).toContain("SUCCESS");
});
