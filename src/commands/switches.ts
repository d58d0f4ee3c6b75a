/** A switch is a flag that is on when it stands alone. As in Go, only `=` gives it a value. */
import { type Flag, UsageError } from "./command.ts";

/** yargs would give a switch the next word. Its own booleans still take `true` and `false`, and read `=1` as off. */
export function withSwitchValues(words: string[], flags: Flag<unknown>[]): string[] {
  const switches = new Set(flags.filter(isSwitch).map(({ name }) => `--${name}`));
  // `--files` is a switch of one command, and takes a folder in another.
  for (const each of flags) if (!isSwitch(each)) switches.delete(`--${each.name}`);
  const longForms = new Map<string, string>(
    flags.flatMap(({ name, short }) => (short ? [[`-${short}`, `--${name}`] as const] : [])),
  );
  return words.map((typed, index) => {
    const [word, next = ""] = [longForms.get(typed) ?? typed, words[index + 1]];
    if (!switches.has(word)) return word;
    // It would be taken for the name of a pod or a file.
    if (/^(true|false|yes|no|on|off|0|1)$/i.test(next))
      throw new UsageError(`${word} takes a value only after =, not ${next}`);
    return `${word}=true`;
  });
}

function isSwitch({ parse }: Flag<unknown>): boolean {
  try {
    return parse("") === true;
  } catch {
    return false;
  }
}
