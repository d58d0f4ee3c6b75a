/** Finds the line of a log that names why a program failed, in the formats that programs commonly use. */
import type { LastError } from "../policy/evidence.ts";
import { redacted } from "../redact.ts";

/** How many of a log's last statements `lastErrorOf` wants. */
export const STATEMENTS_KEPT = 100;
const MAX_QUOTE_LENGTH = 1500;
/** A program that says this much after an error has outlived it. */
const LINES_AFTER_AN_ERROR = 10;
const REPEATS = 3;

/** How pflag, Go's flag package and etcd refuse a command line. Waiting cannot fix that. */
const USAGE_ERROR =
  /(^|^[Ee]rror: |\berr=")(unknown (shorthand )?flag: |invalid argument \\?".*" for \\?".*" flag|flag needs an argument|bad flag syntax|flag provided but not defined|invalid (boolean )?value \\?".*" for (flag )?-)|error verifying flags|failed to verify flags/;

/** Last words that carry no level, or too low a one. */
const LAST_WORDS =
  /^(error|fatal( error)?|panic|caused by|[\w.]+(error|exception))( \[\w+\])?:|^Exception in thread|^thread '.*' panicked|"command failed"|"failed to start"/i;

/** klog, etcd 3.4, JSON, logfmt, and a word in brackets or capitals near the start. */
const LEVEL =
  /^([IWEF])\d{4} |^[\d :.-]+ ([DINWEC]) \| |"(?:level|severity)":\s*"(\w+)"|\blevel="?(\w+)|^.{0,50}?(?:\[(debug|info|notice|warn(?:ing)?|error|crit(?:ical)?|alert|emerg)\]|\b(DEBUG?|INFO|NOTICE|WARN(?:ING)?|ERROR?|CRITICAL|ALERT|FATAL?|PANIC)\b)/;

const COMPLAINT =
  /\b(error|fatal|fail(ed|ure)|cannot|can't|could not|couldn't|unable|invalid|illegal|unknown|unrecognized|missing|required|denied|not permitted|lost|refused|no such|not found|bad certificate|segmentation fault|out of memory)\b/i;

/** What a program says on its way out, after the cause. */
const EPILOGUE =
  /fatal errors found|error\(s\) found|still could not bind|test failed|some protocols failed|^.{0,80}\b(exiting|shutting down|exit status \d+|exited with (code|status) \d+)[.!"}]*$/i;

/** Trouble outside the revision, which can end by itself. */
const PASSING =
  /address (already )?in use|cannot assign requested address|address not available|cannot bind socket \[|connection (refused|reset)|connect: no such file|broken pipe|leader ?election lost|no route to host|(network|host) is unreachable|no such host|host not found|name or service not known|could not (resolve|translate host)|server misbehaving|temporary failure|temporarily unavailable|unable to handle the request|too many requests|no leader\b|is starting up|already locked|no space left on device|\bE(CONN(REFUSED|RESET)|ADDR(INUSE|NOTAVAIL)|TIMEDOUT|AI_AGAIN|NOTFOUND|(HOST|NET)UNREACH)\b/i;

/** Says that something did not answer, and not why. A setting called timeout is not meant. */
const NO_ANSWER =
  /timed out|(i\/o|handshake|connect(ion)?|read|dial|request|gateway|client)[ .]timeout\b(?![-_=])|(?<![-\w])timeout (exceeded|expired|waiting|while|after)|: timeout"?$|timeout(error|exception)|deadline ?exceeded|context canceled|unavailable|\bEOF\b/i;

const BAD_CERTIFICATE =
  /x509: (?!certificate has expired or is not yet valid: current time \S+ is before)|tls: (bad|unknown|expired|failed to verify) certificate|tls: certificate required/;
const BAD_SYNTAX =
  /\b(unknown (directive|keyword|field|option)|syntax error|pars(e|ing)|unmarshal\w*|decod(e|ing)|yaml:|invalid)(?!\w)/i;

/** Healthy servers log these all day: a load balancer's check, and a connection that was not needed after all. */
const NOISE = /operation was canceled|context canceled|\bEOF\b|connection reset by peer/;
const FROM_A_CLIENT = /TLS handshake error from|rejected connection/;

/** Leaves out usage text and stack traces, which are indented or have a form of their own. */
export function isStatement(line: string): boolean {
  return /^\S/.test(line) && !/^(goroutine \d+ |created by |\[signal |[\w./*()[\]-]+\(.*\)$|[})\]]$)/.test(line);
}

/** Takes a run's last statements. A log that ends harmlessly, as when the program was killed, gives nothing. */
export function lastErrorOf(statements: string[]): LastError | undefined {
  const lines = statements.map((line) => line.replace(/,\s*"stacktrace":.*/, "}").slice(0, MAX_QUOTE_LENGTH));
  const ending = endingOf(lines);
  const usage = ending.find((line) => USAGE_ERROR.test(line));
  if (usage) return { kind: "usage", line: redacted(usage) };
  const line = causeIn(ending, repeatedComplaint(lines));
  return line ? { kind: isPassing(line) ? "passing" : "fatal", line: redacted(line) } : undefined;
}

function endingOf(lines: string[]): string[] {
  const ordinary = lines.flatMap((line, index) => (levelOf(line) === "info" ? [index] : []));
  return lines.slice(ordinary.at(-LINES_AFTER_AN_ERROR) ?? 0);
}

function causeIn(ending: string[], repeated: string | undefined): string | undefined {
  const said = ending.filter((line) => !EPILOGUE.test(line) || isPassing(line));
  const last = said.slice(-1).find(isComplaint);
  // When in doubt, wait: passing trouble in the last line outweighs an earlier fatal one.
  const line = last && isPassing(last) ? last : (said.findLast(isFatal) ?? last);
  if (!line) return repeated ?? ending.slice(-1).find(isComplaint);
  // kube-apiserver ends on a timeout when etcd has refused its certificate all along.
  const explained = repeated && NO_ANSWER.test(line) && BAD_CERTIFICATE.test(repeated) && !FROM_A_CLIENT.test(repeated);
  return explained ? repeated : line;
}

/** The same complaint again and again, up to the end of the log. Servers log a failed handshake at any level. */
function repeatedComplaint(lines: string[]): string | undefined {
  const complaints = lines.filter((line) => (isComplaint(line) || BAD_CERTIFICATE.test(line)) && !NOISE.test(line));
  const recent = lines.slice(-LINES_AFTER_AN_ERROR);
  const shapes = complaints.map((line) => line.replace(/\d+/g, ""));
  return complaints.findLast(
    (line, index) => recent.includes(line) && shapes.filter((shape) => shape === shapes[index]).length >= REPEATS,
  );
}

function levelOf(line: string): "info" | "warning" | "error" | "fatal" | undefined {
  const word = line.match(LEVEL)?.slice(1).find(Boolean);
  if (!word) return undefined;
  if (/^(emerg|[acfp])/i.test(word)) return "fatal";
  if (/^e/i.test(word)) return "error";
  return /^w/i.test(word) ? "warning" : "info";
}

function isFatal(line: string): boolean {
  return LAST_WORDS.test(line) || levelOf(line) === "fatal";
}

function isComplaint(line: string): boolean {
  const level = levelOf(line);
  if (level === "error" || isFatal(line)) return true;
  if (level === "info") return PASSING.test(line) && !NOISE.test(line);
  if (level === "warning") return !NOISE.test(line) && (/\b(err(or)?|failed)\b/i.test(line) || isPassing(line));
  return (COMPLAINT.test(line) && !/\b(no|0|without) (error|fail)/i.test(line)) || isPassing(line);
}

function isPassing(line: string): boolean {
  return PASSING.test(line) || (NO_ANSWER.test(line) && !BAD_SYNTAX.test(line) && !BAD_CERTIFICATE.test(line));
}
