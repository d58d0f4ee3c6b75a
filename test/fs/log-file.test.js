import { expect } from "vitest";
import { appendRotating } from "../../src/fs/log-file.ts";
import { test } from "../support/fixture.js";

test("the log is rotated at 5 MB, with two backups", ({ box }) => {
  for (const letter of "abcdefg") appendRotating(box.path("log/m.log"), letter.repeat(2 * 2 ** 20));
  const letters = box.list("log").map((name) => `${name} ${[...new Set(box.read(`log/${name}`))].join("")}`);
  expect(letters).toEqual(["m.log g", "m.log.1 ef", "m.log.2 cd"]);
});
