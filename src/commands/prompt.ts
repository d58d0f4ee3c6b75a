import { createInterface } from "node:readline";

/** Gives false where there is nobody to ask, or the input ends. */
export function confirm(question: string, byDefault: boolean): Promise<boolean> {
  if (!process.stdin.isTTY) return Promise.resolve(false);
  process.stderr.write(`${question} ${byDefault ? "[Y/n]" : "[y/N]"} `);
  // The terminal's own line editing does, and keeps Ctrl-C a signal.
  const lines = createInterface({ input: process.stdin, terminal: false });
  return new Promise<boolean>((resolve) => {
    lines.once("line", (line) => resolve(line.trim() === "" ? byDefault : /^y(es)?$/i.test(line.trim())));
    lines.once("close", () => resolve(false));
  }).finally(() => lines.close());
}
