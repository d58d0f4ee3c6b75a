/** Which words of a manifest are names, and so may be shown where values may not. */
import { namesCredential } from "../redact.ts";

const NAME = /^\w[\w./-]{0,320}$/;
/** A long run of letters and digits is a word only if it has few digits. */
export const LONG_RUN = /[A-Za-z0-9+]{16,}=*/g;
const LONG_FLAG = /^--[A-Za-z][\w.-]*(?=$|[=\s])/;

/** What stands in a name's place may be a slip, such as `PASSWORD=x` for a variable's name, or a pasted token. */
export function isName(text: string): boolean {
  return NAME.test(text) && !text.match(LONG_RUN)?.some(isGenerated);
}

/** The flag that a word of any program's command line begins with. `-pabc` has none, since `abc` may be its value. */
export function flagAt(words: string[], index: number): string | undefined {
  const [word = "", previous = ""] = [words[index], words[index - 1]];
  const flag = word.match(LONG_FLAG)?.[0] ?? word.match(/^-[A-Za-z](?=$|=)/)?.[0];
  // A password may begin with dashes.
  const mayBeValue = /^-[\w.-]+$/.test(previous) && namesCredential(previous) && !word.includes("=");
  return flag && !mayBeValue && isName(flag.replace(/^-+/, "")) ? flag : undefined;
}

export function isGenerated(run: string): boolean {
  return /[A-Za-z]/.test(run) && /(\d\D*){3}/.test(run);
}
