import { readRange } from "../fs/files.ts";

/** Enough for the error that comes before, or after, some hundreds of lines of usage text. */
export const END_BYTES = 64 * 1024;

/** The first and the last part of a container's log, in whole lines, however large the file is. */
export function readEnds(path: string, size: number): string {
  if (size <= 2 * END_BYTES) return readRange(path, 0, size).toString();
  const head = readRange(path, 0, END_BYTES).toString();
  const tail = readRange(path, size - END_BYTES, END_BYTES).toString();
  return head.slice(0, head.lastIndexOf("\n") + 1) + tail.slice(tail.indexOf("\n") + 1);
}

/** The program's own lines. The runtime writes `<time> <stream> <F|P> <text>`, where P continues on the next. */
export function programLines(log: string): string[] {
  const lines: string[] = [];
  const unfinished = new Map<string, string>();
  for (const [, stream = "", tag, text = ""] of log.matchAll(/^\S+ (stdout|stderr) ([FP]) ?([^\n]*)/gm)) {
    const line = (unfinished.get(stream) ?? "") + text;
    unfinished.delete(stream);
    if (tag === "P") unfinished.set(stream, line);
    else lines.push(line);
  }
  return [...lines, ...unfinished.values()];
}

/** The time of the log's first line, if it has one. */
export function firstLineTime(path: string): number | undefined {
  const [time = ""] = readRange(path, 0, 40).toString().split(" ");
  // Date drops the nanoseconds; rounding up keeps a start from seeming older than its manifest.
  return Date.parse(time) + 1 || undefined;
}
