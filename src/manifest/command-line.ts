/** What a container runs, once the kubelet, a shell and any wrappers have had their turn. */
import { posix } from "node:path";
import type { Container } from "./pod.ts";
import { ASSIGNMENT, type Invocation, scriptInvocations, type Variables } from "./shell.ts";
import { unresolved } from "./unresolved.ts";

const SHELL = /^(ba|da|a|k|z)?sh$/;

/** Programs that run the rest of their command line. */
const WRAPPER =
  /^(exec|eval|command|env|nice|ionice|chrt|taskset|numactl|nohup|setsid|stdbuf|timeout|flock|setpriv|gosu|su-exec|sudo|chroot|nsenter|busybox|tini(-static)?|dumb-init|catatonit|go-runner|kube-log-runner|hyperkube|watch-termination|.*entrypoint.*|.*\.sh)$/;

/** Given twice, these add up. Of any other flag, the last counts. */
const LIST_FLAG =
  /^(etcd-servers(-overrides)?|emulated-version|feature-gates|runtime-config|.*-admission-plugins|controllers|authorization-mode|api-audiences|service-account-(issuer|key-file))$/;

/** The container's variables. One that the kubelet fills in is unresolved. */
export function environmentOf(container: Container): Variables {
  const env = new Map<string, string>();
  for (const { name = "", value, valueFrom } of container.env ?? []) {
    env.set(name, valueFrom && !value ? unresolved(valueFrom) : expandReferences(String(value ?? ""), env, container));
  }
  return env;
}

/** The kubelet's `$(NAME)`. It leaves an unknown name as it is, and `$$` is a dollar sign. */
export function expandReferences(text: string, env: Variables, { envFrom }: Container): string {
  return text.replace(/\$\$|\$\(([\w.-]+)\)/g, (reference, name?: string) => {
    if (name === undefined) return "$";
    return env.get(name) ?? (envFrom?.length ? unresolved(name, envFrom) : reference);
  });
}

/** One for a plain command line, and one for each command of a script. Without `command`, flags may come first. */
export function invocationsOf(container: Container): Invocation[] {
  const env = environmentOf(container);
  const words = [...(container.command ?? []), ...(container.args ?? [])];
  return throughShells({ argv: words.map((word) => expandReferences(String(word ?? ""), env, container)), env });
}

function throughShells(invocation: Invocation): Invocation[] {
  const { argv = [], env = invocation.env } = unwrap(invocation, (word) => SHELL.test(posix.basename(word))) ?? {};
  const option = argv.findIndex((word) => /^-[a-z]*c[a-z]*$/.test(word));
  const script = argv.findIndex((word, index) => index > option && !/^-/.test(word) && word !== "pipefail");
  if (option < 0 || script < 0) return [invocation];
  return scriptInvocations(argv[script] ?? "", env, argv.slice(script + 1)).flatMap(throughShells);
}

/** The invocation from the wanted program on, if it runs that program directly or through wrappers. */
export function unwrap({ argv, env }: Invocation, isWanted: (word: string) => boolean): Invocation | undefined {
  const wrapped = WRAPPER.test(posix.basename(argv[0] ?? ""));
  const start = argv.findIndex((word, index) => (index === 0 || wrapped || argv[index - 1] === "--") && isWanted(word));
  if (start < 0) return undefined;
  const assigned = argv.slice(0, start).flatMap((word) => {
    const [, name, , value = ""] = word.match(ASSIGNMENT) ?? [];
    return name ? [[name, value] as const] : [];
  });
  return { argv: argv.slice(start), env: new Map([...env, ...assigned]) };
}

/** Flags by name, without their dashes, and the words that are neither a flag nor its value. */
export function parseArguments(words: string[]): { flags: Map<string, string>; operands: string[] } {
  const flags = new Map<string, string>();
  const operands: string[] = [];
  for (let index = 0; index < words.length; index++) {
    const word = words[index] ?? "";
    const [, written, joined] = word.match(/^--?([a-z][\w.-]*)(?:=(.*))?$/is) ?? [];
    if (!written) {
      operands.push(word);
      continue;
    }
    const name = written.replaceAll("_", "-");
    const valueFollows = !/^--?[a-z]|^--$/i.test(words[index + 1] ?? "--");
    const value = joined ?? (valueFollows ? (words[++index] ?? "") : "true");
    flags.set(name, LIST_FLAG.test(name) && flags.has(name) ? `${flags.get(name)},${value}` : value);
  }
  return { flags, operands };
}

/** As Go reads a boolean flag. */
export function isFalse(value: string): boolean {
  return /^(false|f|0)$/i.test(value);
}

export function isTrue(value: string): boolean {
  return /^(true|t|1)$/i.test(value);
}

/** The flags of whatever the container runs, also inside a shell script. */
export function flagsOf(container: Container): Map<string, string> {
  return new Map(invocationsOf(container).flatMap(({ argv }) => [...parseArguments(argv).flags]));
}
