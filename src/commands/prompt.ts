import { createInterface } from "node:readline";

/** Gives false where there is nobody to ask, or the input ends. */
export async function confirm(question: string, byDefault: boolean): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  process.stderr.write(`${question} ${byDefault ? "[Y/n]" : "[y/N]"} `);
  // The terminal's own line editing is enough, and keeps Ctrl-C a signal.
  const lines = createInterface({ input: process.stdin, terminal: false });
  const answer = await new Promise<string | undefined>((resolve) => {
    lines.once("line", (line) => resolve(line.trim())).once("close", () => resolve(undefined));
  });
  lines.close();
  if (answer === undefined) process.stderr.write("\n");
  return answer === "" ? byDefault : /^y(es)?$/i.test(answer ?? "");
}
