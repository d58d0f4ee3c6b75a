import { expect } from "vitest";
import { GuardedTarget } from "../../src/guard/guarded-target.ts";
import { layoutOf } from "../../src/store/layout.ts";
import { test } from "../support/fixture.js";

test("a save that comes between the last look and the rename is kept", ({ box }) => {
  const layout = layoutOf({ manifests: box.path("manifests"), resources: box.path("resources") }, "web");
  const target = new GuardedTarget(layout, { file: "web.yaml" }, { warn() {} });
  box.write("manifests/web.yaml", "judged");
  target.read();
  target.replaceLive(Buffer.from("restored"));
  expect(box.has("resources/web-startup-monitor/overwritten")).toBe(false);

  box.write("manifests/web.yaml", "saved at the last moment");
  target.replaceLive(Buffer.from("restored"));
  expect(Object.values(box.snapshot()).filter(Boolean)).toEqual(["restored", "saved at the last moment"]);
});
