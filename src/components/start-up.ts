/** How far etcd or kube-apiserver got, by what it logs as it starts. */
import { API_SERVER, ETCD } from "../manifest/pod.ts";
import type { Program } from "./program.ts";

/**
 * - `unknown`: nothing shows that the program would have said so, had it reached its data.
 * - `starting`: it logs its steps, and has not got there yet.
 * - `stuck`: it has given up, or waits for something, short of its data.
 * - `past`: it is beyond the steps that prove anything.
 * - `reached`: etcd has opened its data, or kube-apiserver has served.
 */
type Stage = "unknown" | "starting" | "stuck" | "past" | "reached";

const VERSION = /(?:"etcd-version":\s*"|etcd Version: |(?:\] |"msg":\s*")Version: v)(\d+\.\d+)/;
const PANIC = /^(panic|fatal error): /;

/** etcd binds its peer and client ports, then prints its settings, and only then opens its data. */
const ETCD_STARTS = /configuring peer listeners|etcd Version: /;
const ETCD_PRINTS_SETTINGS = /starting an etcd server|embed: name = /;
const ETCD_OPENS_DATA = /opened backend db|^raft\d|"logger":\s*"raft"|starting (local )?member|serv(e|ing) client/;
const ETCD_GIVES_UP = /"level":\s*"fatal"| C \| /;
const ETCD_FAILS_BEFORE_DATA =
  /creating peer listener failed|(cannot access|failed to list) data directory|error listing data dir/;

/** kube-apiserver stores nothing of its own accord either until it serves: its hooks go through its own port. */
const API_STARTS = /(\] |"msg":\s*")(Version: v\d|external host was not specified)/;
const API_WAITS_FOR_ETCD = /createTransport failed to connect(?!.*canceled)|Using reconciler: /;
const API_SERVES = /Serving securely on/;
const API_GIVES_UP = /^Error: |^F\d{4} |"command failed"/;
/** In the JSON format, only an error has no verbosity. */
const INFO_OR_WARNING = /^[IW]\d{4} |^\{.*"v":\s*\d/;
const ERROR = /^E\d{4} |^\{/;
const SERVES_IN_OTHER_WORDS = /\b(serving|listening)\b/i;
const REDIRECTED = /kube-apiserver\s[^\n;]*((?<!\|)\|(?!\|)|>(?!&))|\bexec\s+\d?>(?!&)/;

export class StartUp {
  version: string | undefined;
  #stage: Stage = "unknown";
  /** What it logged before it announced itself. */
  #preamble = { errors: false, lesserLevels: false, serving: false };

  constructor(private readonly program: Program) {}

  add(line: string): void {
    if (this.#stage === "reached") return;
    this.version ??= line.match(VERSION)?.[1];
    if (this.#stage === "starting" && PANIC.test(line)) this.#stage = "stuck";
    if (this.program.name === ETCD) this.#stage = this.#etcdStage(line);
    if (this.program.name === API_SERVER) this.#stage = this.#apiServerStage(line);
  }

  /** Only a log that was read `whole` can prove that something did not happen. */
  reachedData({ whole, ended }: { whole: boolean; ended: boolean }): boolean | undefined {
    if (this.#stage === "reached") return true;
    if (buffersInfo(this.program)) return undefined;
    return whole && (this.#stage === "stuck" || (this.#stage === "starting" && ended)) ? false : undefined;
  }

  #etcdStage(line: string): Stage {
    if (ETCD_OPENS_DATA.test(line)) return "reached";
    if (ETCD_FAILS_BEFORE_DATA.test(line)) return "stuck";
    if (ETCD_PRINTS_SETTINGS.test(line) || this.#stage === "past") return "past";
    if (ETCD_STARTS.test(line)) return "starting";
    const givesUp = this.#stage === "starting" && ETCD_GIVES_UP.test(line);
    return givesUp || this.#cannotBindEtcdPort(line) ? "stuck" : this.#stage;
  }

  /** This holds at any log level. The metrics port does not count, since it is bound after the data is opened. */
  #cannotBindEtcdPort(line: string): boolean {
    const port = line.match(/listen tcp \S*:(\d+): bind: /)?.[1];
    const { settings } = this.program;
    const urls = `${settings.get("listen-peer-urls") ?? ":2380"},${settings.get("listen-client-urls") ?? ":2379"}`;
    const hasPort = (list = ""): boolean => list.split(",").some((url) => url.endsWith(`:${port}`));
    return hasPort(urls) && !hasPort(settings.get("listen-metrics-urls"));
  }

  #apiServerStage(line: string): Stage {
    if (API_SERVES.test(line)) return "reached";
    if (this.#stage === "unknown" && !API_STARTS.test(line)) return this.#stageBeforeStart(line);
    if (API_GIVES_UP.test(line) || API_WAITS_FOR_ETCD.test(line)) return "stuck";
    // Any other line of its own shows that it has moved on. Usage text and stack traces are not such lines.
    return API_STARTS.test(line) || /^([IWE]\d{4} |\{)/.test(line) ? "starting" : this.#stage;
  }

  /** It announces itself long before it serves, so to give up sooner is proof, if the announcement would have shown. */
  #stageBeforeStart(line: string): Stage {
    const seen = this.#preamble;
    if (API_GIVES_UP.test(line) || PANIC.test(line)) {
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
