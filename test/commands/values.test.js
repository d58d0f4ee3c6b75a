import { expect, test } from "vitest";
import { positiveDuration, resourceRef } from "../../src/commands/values.ts";

test.for([
  ["300s", 300_000],
  ["1m30s", 90_000],
  ["1.5h", 5_400_000],
  [".5s", 500],
  ["1500µs", 1.5],
])("%s is %d ms", ([text, ms]) => {
  expect(positiveDuration(text)).toBe(ms);
});

test.for(["", "0", "0s", "300", "-5s", "5 s", "1d", "5sx", "9999999h"])("%j is no timeout", (text) => {
  expect(() => positiveDuration(text)).toThrow("must be");
});

test("a resource may have a namespace", () => {
  expect(resourceRef("things.v1.a.b/x.y")).toEqual({ apiVersion: "a.b/v1", resource: "things", name: "x.y" });
  expect(resourceRef("things.v1.a.b/n/x")).toMatchObject({ namespace: "n", name: "x" });
  expect(() => resourceRef("things.v1.a.b/..")).toThrow("RESOURCE");
});
