import * as fs from "node:fs";
import { expect } from "vitest";
import { differencesFrom, restore } from "../../src/tracked/restore.ts";
import { copyPath, entryFor, readCopy, readSnapshot, record } from "../../src/tracked/snapshot.ts";
import { test } from "../support/fixture.js";
import { inventoryIn, podReading } from "../support/tracked.js";

/** Records the named files of `etc` as revision 1. Revision 2 is the one that fails. */
function recorded(box, ...names) {
  const inventory = inventoryIn(box);
  const pod = podReading(
    box,
    names.map((name) => `--file=/conf/${name}`),
  );
  const [good, rejected] = [1, 2].map((revision) => {
    box.store(revision, "");
    return () => readSnapshot(box.path(`resources/web-pod-${revision}`));
  });
  record(good(), inventory.filesOf(pod));
  const differences = () => differencesFrom(good(), inventory.filesOf(pod), inventory, () => undefined);
  return {
    good,
    differences,
    obstacles: () => differences().map(({ obstacle }) => obstacle),
    restore: (planned = differences()) => restore(planned, good(), rejected(), inventory),
    kept: (name) => String(readCopy(rejected().folder, entryFor(rejected(), box.path(`etc/${name}`)))),
  };
}

test("a restore keeps the rejected contents, the mode and the owner, and can be repeated", ({ box }) => {
  const path = box.write("etc/a", "good\r\n");
  box.write("etc/b", "same");
  const files = recorded(box, "a", "b");
  box.write("etc/a", "bad");
  fs.chmodSync(path, 0o640);
  if (process.getuid() === 0) fs.chownSync(path, 1234, 5678);
  const { mode, uid, gid } = fs.statSync(path);
  const untouched = fs.statSync(box.path("etc/b")).ino;
  for (const _ of [1, 2]) {
    expect([files.restore(), box.read("etc/a"), files.kept("a")]).toEqual([[], "good\r\n", "bad"]);
  }
  expect(fs.statSync(path)).toMatchObject({ mode, uid, gid });
  expect([fs.statSync(box.path("etc/b")).ino, box.list("etc")]).toEqual([untouched, ["a", "b"]]);
});

test("a file that was removed comes back with its mode, also behind a link", ({ box }) => {
  const path = box.write("etc/real", "good", 0o644);
  fs.symlinkSync("real", box.path("etc/a"));
  const files = recorded(box, "a");
  fs.rmSync(path);
  files.restore();
  expect([box.read("etc/a"), fs.readlinkSync(box.path("etc/a")), fs.statSync(path).mode]).toEqual([
    "good",
    "real",
    0o100644,
  ]);
});

test("nothing is written through a link that was made later, to the file or to its folder", ({ box }) => {
  for (const name of ["etc/a", "etc/sub/b"]) box.write(name, "good");
  const files = recorded(box, "a", "sub/b");
  box.write("etc/other/b", "theirs");
  for (const [link, destination] of [
    ["etc/a", "other/b"],
    ["etc/sub", "other"],
  ]) {
    fs.rmSync(box.path(link), { recursive: true });
    fs.symlinkSync(destination, box.path(link));
  }
  expect(files.obstacles()).toEqual(Array(2).fill(`it now leads to ${box.path("etc/other/b")}`));
  files.restore();
  expect([box.read("etc/other/b"), box.read("etc/a")]).toEqual(["theirs", "theirs"]);
});

test("a secret is neither copied nor restored, whichever version holds it", ({ box }) => {
  box.write("etc/was", "token: s3cret-one");
  box.write("etc/becomes", "plain");
  const files = recorded(box, "was", "becomes");
  box.write("etc/was", "plain");
  box.write("etc/becomes", "token: s3cret-two");
  expect(files.obstacles()).toEqual(Array(2).fill("secrets are never restored"));
  files.restore();
  expect([box.read("etc/was"), box.read("etc/becomes")]).toEqual(["plain", "token: s3cret-two"]);
  expect(JSON.stringify(box.snapshot())).not.toContain("s3cret");
});

test("a damaged copy is not restored", ({ box }) => {
  box.write("etc/a", "good");
  const files = recorded(box, "a");
  fs.writeFileSync(copyPath(files.good().folder, files.good().entries[0]), "go");
  box.write("etc/a", "bad");
  expect(files.obstacles()).toEqual(["its copy is missing or damaged"]);
});

test("a save that comes after the decision is left alone, and the other files still go back", ({ box }) => {
  for (const name of ["etc/a", "etc/b"]) box.write(name, "good");
  const files = recorded(box, "a", "b");
  for (const name of ["etc/a", "etc/b"]) box.write(name, "bad");
  const planned = files.differences();
  box.write("etc/a", "fixed");
  expect(files.restore(planned)).toEqual([expect.stringContaining(box.path("etc/a"))]);
  expect([box.read("etc/a"), box.read("etc/b")]).toEqual(["fixed", "good"]);
});

test("contents that the resource folder cannot keep stay beside their file", ({ box }) => {
  box.write("etc/a", "good");
  const files = recorded(box, "a");
  box.write("etc/a", "bad");
  box.write("resources/web-pod-2/files", "in the way");
  const [, kept] = files.restore()[0].match(/it is in .*(etc\/\.a\.edit-\d+)$/);
  expect([box.read("etc/a"), box.read(kept)]).toEqual(["good", "bad"]);
});
