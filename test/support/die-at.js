// Loaded ahead of the real command by `node --import`. It kills the process just before its nth change to the disk.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

const CHANGES = [
  "writeFileSync",
  "fchmodSync",
  "fsyncSync",
  "renameSync",
  "symlinkSync",
  "linkSync",
  "unlinkSync",
  "rmSync",
  "mkdirSync",
];
const changesNothing = (name, path) =>
  (name === "rmSync" && !fs.existsSync(path)) || (name === "mkdirSync" && fs.existsSync(path));

let left = Number(process.env.DIE_AT);
for (const name of CHANGES) {
  const change = fs[name];
  fs[name] = (...args) => {
    if (!changesNothing(name, args[0]) && left-- === 0) process.kill(process.pid, "SIGKILL");
    return change(...args);
  };
}
syncBuiltinESMExports();
