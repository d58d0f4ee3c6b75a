import { styleText } from "node:util";
import { plainText } from "../text.ts";

type Colour = "green" | "yellow" | "red";
type Cell = string | number | undefined;

const PHASE_COLOURS: Record<string, Colour> = {
  Healthy: "green",
  Trial: "yellow",
  FallingBack: "yellow",
  FellBack: "red",
  Failed: "red",
};

/** Names, messages and diffs come from logs and files, and must not be able to drive the terminal. */
function inert(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

export function print(text: string): void {
  process.stdout.write(`${inert(text)}\n`);
}

export function printJson(value: object): void {
  // JSON.stringify escapes only the first 32 control characters.
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  process.stdout.write(`${JSON.stringify(value, null, 2).replace(/[\x7f-\x9f]/g, escaped)}\n`);
}

export function warn(text: string): void {
  process.stderr.write(`startup-monitor: ${plainText(text)}\n`);
}

export function printTable(rows: Cell[][], indent = ""): void {
  const texts = rows.map((row) => row.map((cell) => plainText(String(cell ?? "-"))));
  const width = (column: number): number => Math.max(...texts.map((row) => row[column]?.length ?? 0));
  for (const row of texts) {
    const cells = row.map(
      (text, column) => coloured(text, PHASE_COLOURS[text]) + " ".repeat(width(column) - text.length),
    );
    process.stdout.write(`${indent}${cells.join("  ").trimEnd()}\n`);
  }
}

export function printDiff(diff: string): void {
  const colours: Record<string, Colour> = { "+": "green", "-": "red" };
  for (const line of inert(diff).split("\n")) process.stdout.write(`${coloured(line, colours[line.charAt(0)])}\n`);
}

/** One line that is rewritten in place. Elsewhere than on a terminal it shows nothing. */
export function showProgress(text: string): void {
  if (process.stdout.isTTY) {
    process.stdout.write(`\r\x1b[K${plainText(text).slice(0, (process.stdout.columns || 80) - 1)}`);
  }
}

function coloured(text: string, colour: Colour | undefined): string {
  return typeof colour === "string" && process.stdout.isTTY && process.stdout.hasColors()
    ? styleText(colour, text)
    : text;
}
