import { appendFileSync, closeSync, constants, openSync, renameSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { ensureFolder, PRIVATE_FILE } from "./atomic.ts";
import { unlessAbsent } from "./files.ts";

const MAX_BYTES = 5 * 1024 * 1024;
/** The path may be a pipe that nobody reads. */
const APPEND = constants.O_WRONLY | constants.O_APPEND | constants.O_CREAT | constants.O_NONBLOCK;

/** Appends a line, keeping two backups. The write is synchronous, so that a kill loses none. */
export function appendRotating(path: string, line: string): void {
  ensureFolder(dirname(path), 0o755);
  const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  if (size + Buffer.byteLength(line) > MAX_BYTES) {
    unlessAbsent(() => renameSync(`${path}.1`, `${path}.2`));
    renameSync(path, `${path}.1`);
  }
  const fd = openSync(path, APPEND, PRIVATE_FILE);
  try {
    appendFileSync(fd, line);
  } finally {
    closeSync(fd);
  }
}
