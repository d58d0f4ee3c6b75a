import { closeSync, openSync, readSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { ProgramLines } from "./log-lines.ts";

const CHUNK_BYTES = 256 * 1024;

/** Reads one run's log as it grows. The file stays open, since the kubelet deletes it with its pod. */
export class LogReader {
  readonly #fd: number;
  readonly #decoder = new StringDecoder();
  readonly #lines = new ProgramLines(Number.POSITIVE_INFINITY);
  #partialEntry = "";

  constructor(path: string) {
    this.#fd = openSync(path, "r");
  }

  /** The program's lines that have come since the last call. */
  read(): string[] {
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    const chunks: string[][] = [];
    for (let length = readSync(this.#fd, buffer); length > 0; length = readSync(this.#fd, buffer)) {
      const text = this.#partialEntry + this.#decoder.write(buffer.subarray(0, length));
      const end = text.lastIndexOf("\n") + 1;
      this.#partialEntry = text.slice(end);
      chunks.push(this.#lines.add(text.slice(0, end)));
    }
    return chunks.flat();
  }

  /** Gives the rest, with last words that lack their newline. */
  close(): string[] {
    const rest = [...this.read(), ...this.#lines.add(this.#partialEntry), ...this.#lines.unfinished];
    closeSync(this.#fd);
    return rest;
  }
}
