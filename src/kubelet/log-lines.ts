import { readRange } from "../fs/files.ts";
import { withoutEscapeSequences } from "../text.ts";

/** Enough for the error that comes before, or after, some hundreds of lines of usage text. */
const END_BYTES = 64 * 1024;
const MAX_LINE_LENGTH = 4096;

export interface LogPart {
  /** Whole lines. */
  text: string;
  /** Where the next line begins. */
  end: number;
  /** The middle was left out. */
  skipped: boolean;
}

/** A log from `start` on: all of it, or both ends where it is large. */
export function readEnds(path: string, start: number, size: number): LogPart {
  const skipped = size - start > 2 * END_BYTES;
  const head = skipped ? wholeLines(readRange(path, start, END_BYTES)).toString() : "";
  const tailStart = skipped ? size - END_BYTES : start;
  const tail = wholeLines(readRange(path, tailStart, size - tailStart));
  const text = head + tail.toString("utf8", skipped ? tail.indexOf("\n") + 1 : 0);
  return { text, end: tailStart + tail.length, skipped };
}

function wholeLines(bytes: Buffer): Buffer {
  return bytes.subarray(0, bytes.lastIndexOf("\n") + 1);
}

interface Entry {
  stream: string;
  text: string;
  /** The program's line goes on in the next entry of this stream. */
  partial: boolean;
}

/** The CRI's `<time> <stream> <F|P> <text>`, or Docker's JSON. */
function entryOf(line: string): Entry | undefined {
  const [, stream, tag, text = ""] = line.match(/^\S+ (stdout|stderr) ([FP]) ?(.*)/s) ?? [];
  if (stream) return { stream, text, partial: tag === "P" };
  if (!line.startsWith("{")) return undefined;
  try {
    const { stream, log } = JSON.parse(line);
    return { stream: stream === "stdout" ? stream : "stderr", text: log, partial: !log.endsWith("\n") };
  } catch {
    return undefined;
  }
}

/** Turns a log's entries into the program's own lines, without colours. */
export class ProgramLines {
  readonly #unfinished = new Map<string, string>();

  constructor(private readonly maxLength = MAX_LINE_LENGTH) {}

  add(log: string): string[] {
    return log.split("\n").flatMap((raw) => {
      const entry = entryOf(raw);
      if (!entry) return [];
      const line = ((this.#unfinished.get(entry.stream) ?? "") + entry.text).slice(0, this.maxLength);
      this.#unfinished.delete(entry.stream);
      if (entry.partial) this.#unfinished.set(entry.stream, line);
      return entry.partial ? [] : [cleaned(line)];
    });
  }

  /** A program's last words may lack their newline. */
  get unfinished(): string[] {
    return [...this.#unfinished.values()].map(cleaned);
  }
}

function cleaned(line: string): string {
  return withoutEscapeSequences(line).trimEnd();
}

/** The time of the log's first line, if it has one. Docker's format puts it last, and has a link to go by instead. */
export function firstLineTime(path: string): number | undefined {
  const [time = ""] =
    readRange(path, 0, 40)
      .toString()
      .match(/^\d{4}-\S+/) ?? [];
  // Date drops the nanoseconds; rounding up keeps a start from seeming older than its manifest.
  return Date.parse(time) + 1 || undefined;
}
