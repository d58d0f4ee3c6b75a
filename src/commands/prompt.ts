import { createInterface } from "node:readline";

const [YES, NO] = [/^y(es)?$/i, /^no?$/i];

/** Gives false where there is nobody to ask, or the input ends. */
export async function confirm(question: string, byDefault: boolean): Promise<boolean> {
  const answer = await ask(`${question} ${byDefault ? "[Y/n]" : "[y/N]"}`);
  return answer === "" ? byDefault : YES.test(answer ?? "");
}

/** A stray Enter is no answer. Gives nothing where there is nobody to ask, or the terminal is lost. */
export async function insistOnAnswer(question: string, signal: AbortSignal): Promise<boolean | undefined> {
  for (;;) {
    const answer = await ask(`${question} [y/n]`, signal);
    if (answer === undefined) return undefined;
    if (YES.test(answer)) return true;
    if (NO.test(answer)) return false;
  }
}

async function ask(question: string, signal?: AbortSignal): Promise<string | undefined> {
  if (!process.stdin.isTTY) return undefined;
  process.stderr.write(`${question} `);
  // The terminal's own line editing is enough, and keeps Ctrl-C a signal.
  const lines = createInterface({ input: process.stdin, terminal: false, signal });
  const answer = await new Promise<string | undefined>((resolve) => {
    lines.once("line", (line) => resolve(line.trim()));
    for (const ending of ["close", "error"]) lines.on(ending, () => resolve(undefined));
  });
  lines.close();
  if (answer === undefined) process.stderr.write("\n");
  return answer;
}
