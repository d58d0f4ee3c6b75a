import { fs, vol } from "memfs";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { linkAtomically, makeFolderAtomically, writeAtomically, writeFlushed } from "../../src/fs/atomic.ts";
import { failAt } from "../support/failing-disk.js";

vi.mock("node:fs", async () => (await import("../support/failing-disk.js")).failingFs);

const LIVE = "/manifests/web.yaml";
const OLD = { [LIVE]: "old" };

function reset() {
  failAt(undefined);
  vol.reset();
  vol.fromJSON(OLD);
  fs.chownSync(LIVE, 990, 991);
}
beforeEach(reset);

describe.for(["ENOSPC", "EROFS", "EIO"])("%s at any call", (code) => {
  /** Runs `write` with its first call failing, then its second, and so on. Gives what each run threw and left. */
  function outcomes(write, { lasting }) {
    const all = [];
    for (let call = 0; ; call++) {
      reset();
      const fault = failAt({ call, code, lasting });
      let thrown;
      try {
        write();
      } catch (error) {
        thrown = error.code;
      }
      if (!fault.failed) return all;
      const left = vol.toJSON();
      failAt(undefined);
      all.push({ at: fault.failed, thrown, left });
    }
  }

  test("leaves the old file or the new one, nothing else, and is reported", () => {
    const all = outcomes(() => writeAtomically(LIVE, "new", 0o600), { lasting: false });
    const commit = all.findIndex(({ at }) => at === "renameSync");
    expect(all.map(({ at }) => at)).toEqual(expect.arrayContaining(["writeFileSync", "fsyncSync", "renameSync"]));
    for (const [call, { at, thrown, left }] of all.entries()) {
      // Only the owner depends on these two.
      const isOptional = at === "statSync" || at === "fchownSync";
      expect(thrown, at).toBe(isOptional ? undefined : code);
      expect(left, at).toEqual(isOptional || call > commit ? { [LIVE]: "new" } : OLD);
    }
  });

  test("and at every later one leaves nothing that the kubelet would read", () => {
    for (const { at, thrown, left } of outcomes(() => writeAtomically(LIVE, "new", 0o600), { lasting: true })) {
      expect(thrown, at).toBe(code);
      expect(
        Object.keys(left).filter((path) => !path.includes("/.")),
        at,
      ).toEqual([LIVE]);
      expect(["old", "new"], at).toContain(left[LIVE]);
    }
  });

  test("leaves a whole folder or none", () => {
    const fill = (folder) => {
      for (const name of ["a", "b"]) writeFlushed(`${folder}/${name}`, name, 0o600);
    };
    const whole = { ...OLD, "/manifests/7/a": "a", "/manifests/7/b": "b" };
    for (const { at, thrown, left } of outcomes(() => makeFolderAtomically("/manifests/7", fill), { lasting: false })) {
      expect(thrown, at).toBe(code);
      expect([OLD, whole], at).toContainEqual(left);
    }
  });
});

test("a link that cannot be made leaves the file that it was to replace", () => {
  failAt({ call: 1, code: "ENOSPC" });
  expect(() => linkAtomically(LIVE, "/elsewhere")).toThrow("symlinkSync");
  expect(vol.toJSON()).toEqual(OLD);
});

test("a write clears what a kill has left, and keeps the owner unless it is given one", () => {
  vol.fromJSON({ "/manifests/.web.yaml.tmp": "ha" });
  writeAtomically(LIVE, "new", 0o640);
  expect(vol.toJSON()).toEqual({ [LIVE]: "new" });
  expect(fs.statSync(LIVE)).toMatchObject({ uid: 990, gid: 991, mode: 0o100640 });
  fs.rmSync(LIVE);
  writeAtomically(LIVE, "new", { mode: 0o644, owner: { uid: 5, gid: 6 } });
  expect(fs.statSync(LIVE)).toMatchObject({ uid: 5, gid: 6, mode: 0o100644 });
});
