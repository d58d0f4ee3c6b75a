import type { LastError } from "../policy/evidence.ts";
import { plainText } from "../text.ts";

const MAX_LINE_LENGTH = 1500;

/** How pflag, Go's flag package and etcd refuse a command line. No wait can mend that. */
const USAGE_ERROR =
  /(^|^[Ee]rror: |\berr=")(unknown (shorthand )?flag: |invalid argument \\?".*" for \\?".*" flag|flag needs an argument|bad flag syntax|flag provided but not defined|invalid (boolean )?value \\?".*" for (flag )?-)|error verifying flags|failed to verify flags/;

/** A program's last words, which usage text or a stack trace may follow. */
const FATAL = /^(error|fatal( error)?|panic):|^F\d{4} |"command failed"|"level":\s*"(fatal|panic)"|^[\d :.-]+ C \| /i;

/** Counts only as the very last line. */
const COMPLAINT =
  /^E\d{4} |\b(error|fatal|failed|cannot|can't|unable|invalid|denied|lost|refused|no such|not found)\b/i;

/** Trouble outside the revision, which can end by itself. */
const PASSING =
  /address already in use|address in use|cannot assign requested address|connection (refused|reset)|(?<![-\w])time(d )?out\b|deadline ?exceeded|context canceled|leader ?election lost|no route to host|network is unreachable|no such host|server misbehaving|temporar|unavailable|unable to handle the request|too many requests|already locked|\bE(CONN|ADDR|TIMEDOUT|AI_AGAIN|NOTFOUND|HOSTUNREACH)|\bEOF\b/i;

/** Picks the line that names a run's error, from the lines at both ends of its log. */
export function lastErrorOf(lines: string[]): LastError | undefined {
  const said = statements(lines);
  const usage = said.find((line) => USAGE_ERROR.test(line));
  if (usage) return { kind: "usage", line: redacted(usage) };
  const last = said.at(-1) ?? "";
  const fatal = said.findLast((line) => FATAL.test(line));
  const complaint = COMPLAINT.test(last) || PASSING.test(last) ? last : undefined;
  // When in doubt, wait: passing trouble in the last line outweighs an earlier fatal one.
  const line = complaint && PASSING.test(complaint) ? complaint : (fatal ?? complaint);
  return line ? { kind: PASSING.test(line) ? "passing" : "fatal", line: redacted(line) } : undefined;
}

export function lastLineOf(lines: string[]): string | undefined {
  return redacted(statements(lines).at(-1) ?? "") || undefined;
}

/** Usage text and stack traces are indented. */
function statements(lines: string[]): string[] {
  return lines.filter((line) => /^\S/.test(line)).map((line) => line.slice(0, MAX_LINE_LENGTH));
}

/** The line goes into annotations and reports, so what looks like a credential stays out. */
export function redacted(text: string): string {
  return plainText(text)
    .replace(/(\/\/[^\s/:@]+:)[^\s/@]+@/g, "$1[redacted]@")
    .replace(/\b(Bearer )[\w.~+/=-]{8,}/g, "$1[redacted]")
    .replace(/((?:token|password|secret)\\?"?(?:=|: ?\\?")\\?"?)[^\s"\\&,]+/gi, "$1[redacted]")
    .replace(/\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*/g, "[redacted]")
    .replace(/-----BEGIN [A-Z ]*PRIVATE KEY-----.*/, "[redacted]");
}

export function etcdVersionIn(lines: string[]): string | undefined {
  return lines.join("\n").match(/(?:"etcd-version":\s*"|etcd Version: )(\d+\.\d+)/)?.[1];
}
