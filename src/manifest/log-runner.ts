/** Kubernetes' own wrapper, which sends a program's output to a file. Its images have it as /go-runner. */
import { posix } from "node:path";
import type { Container } from "./pod.ts";

const NAMES = ["go-runner", "kube-log-runner"];
const SWITCHES = ["also-stdout", "redirect-stderr"];
const VALUE_FLAGS = ["log-file", "log-file-size", "log-file-age", "flush-interval"];

export interface LogRunner {
  name: string;
  /** Its path in the container. */
  logFile?: string;
  unknownFlags: string[];
  /** What it runs. */
  command: string[];
}

/** As Go's flag package reads them, its flags end at the first other word. */
export function logRunnerOf({ command = [], args = [] }: Container): LogRunner | undefined {
  const [program = "", ...words] = [...command, ...args].map(String);
  const name = posix.basename(program);
  if (command.length === 0 || !NAMES.includes(name)) return undefined;
  const flags = new Map<string, string | undefined>();
  while (words[0]?.startsWith("-")) {
    const [, flag = "", value] = words.shift()?.match(/^--?([^=]*)(?:=(.*))?$/s) ?? [];
    if (flag === "") break;
    flags.set(flag, value ?? (VALUE_FLAGS.includes(flag) ? words.shift() : undefined));
  }
  const unknownFlags = [...flags.keys()].filter((flag) => ![...SWITCHES, ...VALUE_FLAGS].includes(flag));
  return { name, logFile: flags.get("log-file"), unknownFlags, command: words };
}
