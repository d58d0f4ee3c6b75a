/** Bounds on the time and memory that reading a manifest can cost. Real ones have 2 to 40 KiB. */
import { CST, Lexer } from "yaml";
import { PREFIX } from "./annotations.ts";

export const MAX_BYTES = 512 * 1024;
/** Words, punctuation, indents and line ends. A usual line has six. */
export const MAX_TOKENS = 15_000;

/** The file is past one of our limits, which says nothing of what the kubelet makes of it. */
export class TooLargeError extends Error {
  constructor(what: string) {
    super(`${what}, which is more than startup-monitor reads`);
  }
}

export function checkSize(bytes: number, text: string): void {
  // The fallback to a manifest that is just within the limits is a little larger, and must be read too.
  const allowance = text.includes(PREFIX) ? 1.25 : 1;
  if (bytes > MAX_BYTES * allowance) throw new TooLargeError(`the file has over ${MAX_BYTES / 1024} KiB`);
  if (countTokens(text, MAX_TOKENS * allowance) > MAX_TOKENS * allowance) {
    throw new TooLargeError(`the file has over ${MAX_TOKENS} YAML tokens (about 2500 lines)`);
  }
}

/** Stops once it is past `max`. The parser pays for each line and escape inside a value as it does for a token. */
export function countTokens(text: string, max: number): number {
  let count = 0;
  for (const token of new Lexer().lex(text)) {
    if (token !== CST.SCALAR) count += token.length > 1 ? token.split(/[\r\n\\]/, max + 1).length : 1;
    if (count > max) break;
  }
  return count;
}
