import * as fs from "node:fs";

/** `node:fs` with a simulated clock's times. A rename or link, by which each write commits, fails unless `takesWrite`. */
export function simulatedFs(clock, takesWrite) {
  const changedAt = new Map();
  const touch = (path) => changedAt.set(fs.lstatSync(path).ino, ++clock.wall);
  const dated = (stat) => (path, options) => {
    const stats = stat(path, options);
    return stats && Object.assign(stats, { ctimeMs: changedAt.get(stats.ino) ?? 0, mtimeMs: 0 });
  };
  const committing = (commit) => (from, to) => {
    if (!takesWrite(to)) throw new Error("no space left on device");
    commit(from, to);
    touch(to);
  };
  return {
    ...fs,
    touch,
    statSync: dated(fs.statSync),
    lstatSync: dated(fs.lstatSync),
    renameSync: committing(fs.renameSync),
    linkSync: committing(fs.linkSync),
    fsyncSync() {},
  };
}
