/** Reads the shell scripts that manifests start their programs with. What it cannot follow, it leaves unresolved. */
import { unresolved } from "./unresolved.ts";

export type Variables = ReadonlyMap<string, string>;

/** A program's name and arguments, with the variables that it inherits. */
export interface Invocation {
  argv: string[];
  env: Variables;
}

const SUBSTITUTION = String.raw`\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\x60[^\x60]*\x60`;
const EXPANSION = String.raw`${SUBSTITUTION}|\$\{(?:[^{}]|\{[^{}]*\})*\}|\$(?:[A-Za-z_]\w*|[\d@*])`;
const QUOTED = String.raw`'[^']*'|"(?:\\[^]|\$\([^()]*\)|[^"\\$]|\$(?!\([^()]*\)))*"`;
const WORD = String.raw`(?:\\[^]|${QUOTED}|${EXPANSION}|[^\s;&|()<>])+`;
const REDIRECTION = String.raw`(?:\d*|&)[<>]+&?[ \t]*${WORD}`;
const TOKEN = new RegExp(String.raw`\\\n|#.*|${REDIRECTION}|(?<end>&&|\|\||[\n;&|()])|(?<word>${WORD})`, "g");
const WORD_PART = new RegExp(String.raw`\\[^]|${QUOTED}|${EXPANSION}|[^]`, "g");
const IN_DOUBLE_QUOTES = new RegExp(String.raw`\\[\n"$\x60\\]|${EXPANSION}`, "g");
const HERE_DOCUMENT = /(?<!<)<<-?[ \t]*(['"]?)([A-Za-z_]\w*)\1(.*)\n(?:.*\n)*?\t*\2$/gm;

export const ASSIGNMENT = /^([A-Za-z_]\w*)(\+?)=(.*)$/s;
const OPENS_BLOCK = ["if", "while", "until", "for", "case"];
const CLOSES_BLOCK = ["fi", "done", "esac"];
const KEYWORDS = [...OPENS_BLOCK, ...CLOSES_BLOCK, "then", "elif", "else", "do", "!", "{", "}"];
const DECLARATIONS = ["export", "readonly", "local", "declare"];

/** Every simple command of a script, in order. `parameters` are `$0`, `$1` and so on. */
export function scriptInvocations(script: string, env: Variables, parameters: string[]): Invocation[] {
  const shell = new Shell(env, parameters);
  return simpleCommands(script).flatMap((command) => shell.run(command));
}

interface SimpleCommand {
  words: string[];
  /** The commands that decide whether this one runs. */
  conditions: string[];
}

function simpleCommands(script: string): SimpleCommand[] {
  const commands: SimpleCommand[] = [];
  const blocks: string[] = [];
  let words: string[] = [];
  let test: string[] = [];
  for (const { groups: { word, end } = {} } of `${script.replace(HERE_DOCUMENT, "$3")}\n`.matchAll(TOKEN)) {
    if (word && words.length === 0 && KEYWORDS.includes(word)) {
      if (OPENS_BLOCK.includes(word)) blocks.push("");
      if (CLOSES_BLOCK.includes(word)) blocks.pop();
    } else if (word) {
      words.push(word);
    } else if (end && words.length > 0) {
      const text = words.join(" ");
      if (blocks.at(-1) === "") blocks.splice(-1, 1, text);
      commands.push({ words, conditions: [...blocks, ...test] });
      test = end === "||" || (end === "&&" && /^(\[|test )/.test(text)) ? [text] : [];
      words = [];
    }
  }
  return commands;
}

class Shell {
  /** Replaced and never changed, since invocations keep it. A variable counts whether or not it is exported. */
  #env: Variables;
  /** Any variable may come from these. */
  #sourced: string[] = [];

  constructor(
    env: Variables,
    private readonly parameters: string[],
  ) {
    this.#env = env;
  }

  run({ words, conditions }: SimpleCommand): Invocation[] {
    const rest = DECLARATIONS.includes(words[0] ?? "") ? words.filter((word) => ASSIGNMENT.test(word)) : words;
    const start = rest.findIndex((word) => !ASSIGNMENT.test(word));
    if (start < 0) {
      for (const word of rest) this.#env = this.#assign(this.#env, word, conditions);
      return [];
    }
    const env = rest.slice(0, start).reduce((before, word) => this.#assign(before, word, []), this.#env);
    const argv = rest.slice(start).flatMap((word) => this.#fields(word));
    if (isSourcing(argv)) this.#sourced.push(argv.join(" "));
    return [{ argv, env }];
  }

  #assign(env: Variables, word: string, conditions: string[]): Variables {
    const [, name = "", append, text = ""] = word.match(ASSIGNMENT) ?? [];
    const value = (append ? (env.get(name) ?? "") : "") + this.#fields(text).join(" ");
    return new Map(env).set(name, conditions.length > 0 ? unresolved(conditions, value, env.get(name)) : value);
  }

  /** Removes quotes, expands variables, and splits at the spaces that unquoted variables hold. */
  #fields(word: string): string[] {
    if (/^"\$(@|\{@\})"$/.test(word)) return this.parameters.slice(1);
    const text = word.replace(WORD_PART, (part) => {
      if (part.length === 1) return part;
      if (part.startsWith("'")) return part.slice(1, -1);
      if (part.startsWith('"')) return part.slice(1, -1).replace(IN_DOUBLE_QUOTES, (inner) => this.#expand(inner));
      return part.startsWith("\\") ? this.#expand(part) : this.#expand(part).replace(/\s+/g, "\0");
    });
    return text === "" && /^['"]/.test(word) ? [""] : text.split("\0").filter(Boolean);
  }

  #expand(part: string): string {
    if (part.startsWith("\\")) return part.slice(1).replace("\n", "");
    const [, name = "", operator = "", fallback = ""] = part.match(/^\$\{?(\w+|[@*])(?:(:?[-=?])(.*))?\}?$/s) ?? [];
    const value = this.#valueOf(name);
    if (value || (value === "" && !operator.startsWith(":"))) return value;
    if (/[-=]/.test(operator) && this.#sourced.length === 0) return this.#fields(fallback.slice(0, -1)).join(" ");
    const used = [...part.matchAll(/\w+/g)].map(([each]) => this.#valueOf(each));
    return unresolved(part, used, this.#sourced);
  }

  #valueOf(name: string): string | undefined {
    if (name === "@" || name === "*") return this.parameters.slice(1).join(" ");
    return /^\d+$/.test(name) ? this.parameters[Number(name)] : this.#env.get(name);
  }
}

export function isSourcing([program]: string[]): boolean {
  return program === "." || program === "source";
}
