import { messageOf } from "../text.ts";

/** The command line is wrong, as opposed to the node. It ends the program with exit code 2. */
export class UsageError extends Error {}

export interface Flag<T> {
  name: string;
  help: string;
  parse(text: string): T;
  /** As it would be typed. */
  fallback?: string;
  /** Its one-letter form. */
  short?: string;
}

/** What follows a command's name with no dashes, such as a file. */
export interface Operand<T = unknown> extends Flag<T> {
  /** What help calls it, where it is another way to give a flag. It may then be left out. */
  label?: string;
  repeats?: boolean;
}

export function flag<T>(name: string, help: string, parse: (text: string) => T, fallback?: string): Flag<T> {
  return { name, help, parse, fallback };
}

export interface Command {
  name: string;
  operand?: Operand;
  summary: string;
  example: string;
  flags: Flag<unknown>[];
  /** Gives the exit code. */
  run(args: Args): Promise<number>;
}

/** The command line as it was typed. A value becomes a checked one only through its flag. */
export class Args {
  constructor(
    private readonly given: Record<string, unknown>,
    private readonly inherited: Record<string, string[]> = {},
  ) {}

  /** Each time that the flag was given. */
  typed({ name }: Flag<unknown>): string[] {
    return [this.given[name] ?? []].flat().map(String);
  }

  /** What was typed, or else what guard was given. */
  values(wanted: Flag<unknown>): string[] {
    const typed = this.typed(wanted);
    return typed.length > 0 ? typed : (this.inherited[wanted.name] ?? []);
  }

  /** The last one wins, as in Go. */
  get<T>(wanted: Flag<T>): T | undefined {
    const text = this.values(wanted).at(-1) ?? wanted.fallback;
    return text === undefined ? undefined : parsed(wanted, text);
  }

  /** For a flag that may be repeated. */
  all<T>(wanted: Flag<T>): T[] {
    return this.values(wanted).map((text) => parsed(wanted, text));
  }

  need<T>(wanted: Operand<T>): T {
    const value = this.get(wanted);
    if (value === undefined) throw new UsageError(`${calledBy(wanted)} is required`);
    return value;
  }
}

function parsed<T>(wanted: Flag<T>, text: string): T {
  try {
    return wanted.parse(text);
  } catch (error) {
    throw new UsageError(`${calledBy(wanted)} ${messageOf(error)}`);
  }
}

function calledBy({ name, label }: Operand): string {
  return label ? label.toUpperCase() : `--${name}`;
}
