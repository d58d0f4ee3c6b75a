/** A command line as a diff shows it: the names of its flags, and the values of a component's own. */
import { isOwnFlag } from "../components/harmless.ts";
import type { Program } from "../components/program.ts";
import { invocationsOf } from "../manifest/command-line.ts";
import { flagAt, isName } from "../manifest/names.ts";
import type { Container } from "../manifest/pod.ts";
import { isResolved } from "../manifest/unresolved.ts";
import { isPath, namesCredential } from "../redact.ts";
import type { SecretHider } from "./hide-secrets.ts";

type CommandLine = Pick<Container, "command" | "args">;

/** `program` is the component that this command line starts, if it starts one. */
export function shownCommand(line: CommandLine, hider: SecretHider, program?: Program): CommandLine {
  const { command = [], args = [] } = line;
  const words = [...command, ...args].map((word) => (typeof word === "string" ? word : JSON.stringify(word)));
  const shown = shownWords(words, command.length > 0, hider, program);
  return {
    ...(line.command && { command: shown.slice(0, command.length) }),
    ...(line.args && { args: shown.slice(command.length) }),
  };
}

/** A script's lines are all hidden. These are the flags that it passes, each as one word. */
export function flagsInScript(container: Container, hider: SecretHider, program?: Program): string[] {
  const [invocations, written] = [invocationsOf(container), [...(container.command ?? []), ...(container.args ?? [])]];
  const isPlain = invocations.length === 1 && invocations[0]?.argv.length === written.length;
  if (isPlain && invocations[0]?.argv[0] === written[0]) return [];
  return invocations.flatMap(({ argv }) => {
    const shown = shownWords(argv, false, hider, startOf(program, argv) >= 0 ? program : undefined);
    return shown.flatMap((word, index) => {
      if (!word.startsWith("--")) return [];
      const next = shown[index + 1] ?? "-";
      return word.includes("=") || next.startsWith("-") ? word : `${word} ${next}`;
    });
  });
}

/** For a setting of a component, which is named as a flag without its dashes. */
export function shownSetting(program: Program, name: string, value: string, hider: SecretHider): string {
  const isHarmless = isOwnFlag(program.name, name) && (!namesCredential(name) || value.split(/[,:]/, 2).every(isPath));
  // After a space comes something else, such as a line that lost its dash.
  return isHarmless && isResolved(value) && !/\s/.test(value) ? hider.show(value, name) : hider.hide(value);
}

/** A folder such as /var/lib/etcd is no program. */
function startOf(program: Program | undefined, words: string[]): number {
  return words.findIndex((word, index) => {
    const isRun = index === 0 || words[index - 1] === "exec";
    return word.replace(isRun ? /^[\w./-]*\// : /^([\w./-]*\/s?bin|\.)?\//, "") === program?.name;
  });
}

function shownWords(words: string[], startsWithProgram: boolean, hider: SecretHider, program?: Program): string[] {
  // The words before it are a wrapper's.
  const start = startOf(program, words);
  const ownFlagAt = (index: number): [flag: string, name: string] | undefined => {
    const [flag, written = ""] = words[index]?.match(/^--?([a-z][\w.-]*)(?=$|[=\s])/) ?? [];
    const name = written.replaceAll("_", "-");
    return flag && program && index > start && isOwnFlag(program.name, name) ? [flag, name] : undefined;
  };
  return words.map((word, index) => {
    if (index === start || (index === 0 && startsWithProgram)) {
      return isName(word.replace(/^\.?\//, "")) ? word : hider.hide(word);
    }
    const [own, before] = [ownFlagAt(index), ownFlagAt(index - 1)];
    const flag = own?.[0] ?? flagAt(words, index);
    if (flag) {
      const [separator, value] = [word.charAt(flag.length), word.slice(flag.length + 1)];
      return flag + separator + (own && program ? shownSetting(program, own[1], value, hider) : hider.hide(value));
    }
    const isValue = before && program && before[0] === words[index - 1] && !word.startsWith("-");
    return isValue ? shownSetting(program, before[1], word, hider) : hider.hide(word);
  });
}
