import { closeSync, openSync, readSync } from "node:fs";
import { messageOf } from "../text.ts";
import { errorCode } from "./files.ts";

/** In place of a path, as kubectl has it. */
export const STDIN = "-";
export const STDIN_PATH = "/dev/stdin";
const CHUNK_BYTES = 64 * 1024;
const RETRY_MS = 10;

/** Reads what a user has named: a file, a pipe or stdin. It need not have a size, nor even an end. */
export function readInput(path: string, maxBytes: number): Buffer {
  // A socket on stdin cannot be opened by its name.
  const isStdin = path === STDIN || path === STDIN_PATH;
  let fd: number | undefined;
  try {
    fd = isStdin ? 0 : openSync(path, "r");
    const chunks: Buffer[] = [];
    for (let length = 0; length <= maxBytes; ) {
      const chunk = readChunk(fd);
      if (chunk.length === 0) return Buffer.concat(chunks);
      chunks.push(chunk);
      length += chunk.length;
    }
    throw new Error(`it is larger than ${maxBytes / 2 ** 20} MiB`);
  } catch (error) {
    const problem = `cannot read ${isStdin ? "stdin" : path}: ${messageOf(error)}`;
    throw Object.assign(new Error(problem), { code: errorCode(error) });
  } finally {
    if (fd !== undefined && !isStdin) closeSync(fd);
  }
}

function readChunk(fd: number): Buffer {
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  for (;;) {
    try {
      return Buffer.from(buffer.subarray(0, readSync(fd, buffer)));
    } catch (error) {
      // Another process may have left stdin in non-blocking mode.
      if (errorCode(error) !== "EAGAIN") throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_MS);
    }
  }
}
