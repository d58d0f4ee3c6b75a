/** What etcd logs on its way to its data. */
import type { Program } from "../program.ts";
import type { LogRules, Stage } from "../start-up.ts";

const VERSION = /(?:"etcd-version":\s*"|etcd Version: )(\d+\.\d+)/;

/** etcd binds its peer and client ports, then prints its settings, and only then opens its data. */
const STARTS = /configuring peer listeners|etcd Version: /;
const PRINTS_SETTINGS = /starting an etcd server|embed: name = /;
const OPENS_DATA = /opened backend db|^raft\d|"logger":\s*"raft"|starting (local )?member|serv(e|ing) client/;
const GIVES_UP = /"level":\s*"fatal"| C \| /;
const FAILS_BEFORE_DATA =
  /creating peer listener failed|(cannot access|failed to list) data directory|error listing data dir/;

export function etcdLog(program: Program): LogRules {
  return { version: VERSION, stageAfter: (line, stage) => stageAfter(program, line, stage) };
}

function stageAfter(program: Program, line: string, stage: Stage): Stage {
  if (OPENS_DATA.test(line)) return "reached";
  if (FAILS_BEFORE_DATA.test(line)) return "stuck";
  if (PRINTS_SETTINGS.test(line) || stage === "past") return "past";
  if (STARTS.test(line)) return "starting";
  const givesUp = stage === "starting" && GIVES_UP.test(line);
  return givesUp || cannotBindPort(program, line) ? "stuck" : stage;
}

/** This holds at any log level. The metrics port does not count, since it is bound after the data is opened. */
function cannotBindPort({ settings }: Program, line: string): boolean {
  const port = line.match(/listen tcp \S*:(\d+): bind: /)?.[1];
  const urls = `${settings.get("listen-peer-urls") ?? ":2380"},${settings.get("listen-client-urls") ?? ":2379"}`;
  const hasPort = (list = ""): boolean => list.split(",").some((url) => url.endsWith(`:${port}`));
  return hasPort(urls) && !hasPort(settings.get("listen-metrics-urls"));
}
