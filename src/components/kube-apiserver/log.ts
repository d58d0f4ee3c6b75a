/** What kube-apiserver logs on its way to serving. */
import type { Program } from "../program.ts";
import { type LogRules, PANIC, type Stage } from "../start-up.ts";

const VERSION = /(?:\] |"msg":\s*")Version: v(\d+\.\d+)/;

/** kube-apiserver stores nothing of its own accord either until it serves: its hooks go through its own port. */
const STARTS = /(\] |"msg":\s*")(Version: v\d|external host was not specified)/;
const WAITS_FOR_ETCD = /createTransport failed to connect(?!.*canceled)|Using reconciler: /;
const SERVES = /Serving securely on/;
const GIVES_UP = /^Error: |^F\d{4} |"command failed"/;
/** In the JSON format, only an error has no verbosity. */
const INFO_OR_WARNING = /^[IW]\d{4} |^\{.*"v":\s*\d/;
const ERROR = /^E\d{4} |^\{/;
const SERVES_IN_OTHER_WORDS = /\b(serving|listening)\b/i;
const REDIRECTED = /kube-apiserver\s[^\n;]*((?<!\|)\|(?!\|)|>(?!&))|\bexec\s+\d?>(?!&)/;

export class ApiServerLog implements LogRules {
  readonly version = VERSION;
  readonly mayLoseLines: boolean;
  /** What it logged before it announced itself. */
  readonly #preamble = { errors: false, lesserLevels: false, serving: false };

  constructor(private readonly program: Program) {
    this.mayLoseLines = buffersInfo(program);
  }

  stageAfter(line: string, stage: Stage): Stage {
    if (SERVES.test(line)) return "reached";
    if (stage === "unknown" && !STARTS.test(line)) return this.#stageBeforeStart(line);
    if (GIVES_UP.test(line) || WAITS_FOR_ETCD.test(line)) return "stuck";
    // Any other line of its own shows that it has moved on. Usage text and stack traces are not such lines.
    return STARTS.test(line) || /^([IWE]\d{4} |\{)/.test(line) ? "starting" : stage;
  }

  /** It announces itself long before it serves, so to give up sooner is proof, if the announcement would have shown. */
  #stageBeforeStart(line: string): Stage {
    const seen = this.#preamble;
    if (GIVES_UP.test(line) || PANIC.test(line)) {
      const showsOnlyErrors = seen.errors && !seen.lesserLevels;
      return showsOnlyErrors || seen.serving || mayHideInfo(this.program) ? "unknown" : "stuck";
    }
    if (INFO_OR_WARNING.test(line)) seen.lesserLevels = true;
    else if (ERROR.test(line)) seen.errors = true;
    else seen.serving ||= SERVES_IN_OTHER_WORDS.test(line);
    return "unknown";
  }
}

/** "Serving securely" is at the info level, which flags and scripts can send elsewhere. */
function mayHideInfo({ settings, otherSources, container }: Program): boolean {
  const logsToFiles = /^(false|f|0)$/i.test(settings.get("logtostderr") ?? "");
  const words = [...(container.command ?? []), ...(container.args ?? [])];
  const isRedirected = words.some((word) => REDIRECTED.test(String(word).replaceAll("\\\n", " ")));
  return logsToFiles || Number(settings.get("v")) < 0 || isRedirected || otherSources.length > 0;
}

/** A crash loses what is in the buffer. */
function buffersInfo({ settings }: Program): boolean {
  return ["json", "text"].some((format) => (settings.get(`log-${format}-info-buffer-size`) ?? "0") !== "0");
}
