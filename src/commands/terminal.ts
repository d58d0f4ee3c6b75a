import colours from "picocolors";
import { plainText } from "../text.ts";

export type Colour = "green" | "yellow" | "red" | "bold";
type Cell = string | number | undefined;

/** For output that goes to a file or a pipe. */
const USUAL_COLUMNS = 120;
const COLUMN_GAP = "  ";
/** A command between backticks stays on one line, so that it can be copied. */
const WORD = /(?:`[^`]*`|\S)+/g;

const PHASE_COLOURS: Record<string, Colour> = {
  Healthy: "green",
  Trial: "yellow",
  FallingBack: "yellow",
  Gone: "yellow",
  FellBack: "red",
  Failed: "red",
};

/** Names, messages and diffs come from logs and files, and must not be able to drive the terminal. */
function inert(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

export function print(text: string, colour?: Colour): void {
  process.stdout.write(`${coloured(inert(text), colour)}\n`);
}

export function printHeading(text: string): void {
  print(text, "bold");
}

/** Prints sentences after `lead`. On a terminal, the lines that they need are indented as far. */
export function printParagraph(text: string, lead = "", colour?: Colour): void {
  print(process.stdout.isTTY ? wrapped(plainText(text), lead) : lead + plainText(text), colour);
}

export function wrapped(text: string, lead: string): string {
  const room = columns() - lead.length;
  const lines: string[] = [];
  for (const [word] of text.matchAll(WORD)) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + word.length < room) lines.splice(-1, 1, `${last} ${word}`);
    else lines.push(word);
  }
  return lead + lines.join(`\n${" ".repeat(lead.length)}`);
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
  const texts = textsOf(rows);
  const widths = widthsOf(texts);
  for (const row of texts) {
    const cells = row.map(
      (text, column) => coloured(text, PHASE_COLOURS[text]) + " ".repeat((widths[column] ?? 0) - text.length),
    );
    process.stdout.write(`${indent}${cells.join(COLUMN_GAP).trimEnd()}\n`);
  }
}

/** Cuts the widest columns short until each row fits on one line. */
export function printFittedTable(rows: Cell[][]): void {
  const texts = textsOf(rows);
  const widths = widthsOf(texts);
  const room = columns() - COLUMN_GAP.length * (widths.length - 1);
  let limit = Math.max(...widths);
  while (limit > 1 && widths.reduce((sum, width) => sum + Math.min(width, limit), 0) > room) limit--;
  const cut = (text: string): string => (text.length > limit ? `${text.slice(0, limit - 1)}…` : text);
  printTable(texts.map((row) => row.map(cut)));
}

function textsOf(rows: Cell[][]): string[][] {
  return rows.map((row) => row.map((cell) => plainText(String(cell ?? "-"))));
}

function widthsOf(texts: string[][]): number[] {
  return (texts[0] ?? []).map((_, column) => Math.max(...texts.map((row) => row[column]?.length ?? 0)));
}

export function printDiff(diff: string): void {
  const byFirstCharacter: Record<string, Colour> = { "+": "green", "-": "red" };
  for (const line of diff.split("\n")) print(line, byFirstCharacter[line.charAt(0)]);
}

/** One line that is rewritten in place. Elsewhere than on a terminal it shows nothing. */
export function showProgress(text: string): void {
  if (process.stdout.isTTY) process.stdout.write(`\r\x1b[K${plainText(text).slice(0, columns() - 1)}`);
}

export function columns(): number {
  return process.stdout.columns || Number(process.env.COLUMNS) || (process.stdout.isTTY ? 80 : USUAL_COLUMNS);
}

/** The library honours NO_COLOR, but would also colour a pipe wherever CI is set. */
function coloured(text: string, colour: Colour | undefined): string {
  return typeof colour === "string" && process.stdout.isTTY ? colours[colour](text) : text;
}
