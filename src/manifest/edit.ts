import { isDeepStrictEqual } from "node:util";
import { isMap, isScalar, type Pair, type ParsedNode, type YAMLMap } from "yaml";
import { parseAsGo } from "./go-yaml.ts";
import { decode, readYaml, withoutNulls } from "./yaml.ts";

/** Sets the text at a path, or with no value removes it, and the map too if that leaves it empty. */
export interface Edit {
  path: string[];
  value?: string;
}

type Entry = Pair<ParsedNode, ParsedNode | null>;
type Tree = Record<string, unknown>;

/**
 * Changes a manifest by splicing its text, so that comments, layout and every other scalar stay as they were written.
 * The result is read back. Where a splice would change more, as under an anchor, the pod is written as JSON instead.
 */
export function edited(bytes: Buffer, edits: Edit[]): Buffer {
  const original = treeOf(bytes);
  const needed = edits.filter(({ path, value }) => !isDeepStrictEqual(assigned(original, path, value), original));
  if (needed.length === 0) return bytes;
  const intended = needed.reduce((tree, { path, value }) => assigned(tree, path, value), original);
  try {
    const spliced = Buffer.from(needed.reduce(splice, decode(bytes)));
    if (isDeepStrictEqual(treeOf(spliced), intended)) return spliced;
  } catch {
    // The splice broke the syntax, which is one more way not to match.
  }
  return Buffer.from(`${JSON.stringify(intended, null, 2)}\n`);
}

function treeOf(bytes: Buffer): Tree {
  return withoutNulls(readYaml(bytes)) as Tree;
}

function assigned(tree: Tree, [key = "", ...rest]: string[], value: string | undefined): Tree {
  const { [key]: old, ...others } = tree;
  const child = rest.length > 0 ? assigned((old ?? {}) as Tree, rest, value) : value;
  const emptied = typeof child === "object" && Object.keys(child).length === 0;
  if (emptied && Object.keys(old ?? {}).length === 0) return tree;
  return child === undefined || emptied ? others : { ...tree, [key]: child };
}

function splice(given: string, { path, value }: Edit): string {
  const { text, document } = parseAsGo(given);
  let map = document?.contents as YAMLMap.Parsed;
  let parent: Entry | undefined;
  for (const [depth, key] of path.entries()) {
    const entry = map.items.findLast((item) => isScalar(item.key) && item.key.value === key);
    const rest = path.slice(depth + 1);
    if (!entry) return value === undefined ? text : inserted(text, map, parent, path.slice(depth), value);
    if (rest.length > 0 && isMap(entry.value)) {
      [map, parent] = [entry.value, entry];
    } else if (value === undefined) {
      if (rest.length > 0) return text;
      return map.items.length === 1 ? splice(text, { path: path.slice(0, depth) }) : removed(text, map, entry);
    } else if (rest.length === 0 && isInline(entry.value)) {
      return replaced(text, entry.value.range[0], entry.value.range[1], JSON.stringify(value));
    } else {
      return splice(removed(text, map, entry), { path, value });
    }
  }
  return text;
}

function isInline(node: ParsedNode | null): node is ParsedNode {
  return isScalar(node) && node.range[1] > node.range[0] && !node.type?.startsWith("BLOCK");
}

/** Every value is double-quoted, as JSON quotes it, or a revision number would be read as a number. */
function inserted(text: string, map: YAMLMap.Parsed, parent: Entry | undefined, path: string[], value: string): string {
  const start = map.range[0];
  if (map.flow) {
    const keys = path.map((key) => `${JSON.stringify(key)}:`).join("{");
    const entry = `${keys}${JSON.stringify(value)}${"}".repeat(path.length - 1)}${map.items.length > 0 ? "," : ""}`;
    return replaced(text, start + 1, start + 1, entry);
  }
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  const column = start - lineStart(text, start);
  const lines = path.map((key, depth) => `${" ".repeat(column + 2 * depth)}${key}:`).join(newline);
  // Straight under the parent's key, which parts no comment from the line that it is about.
  const at = nextLine(text, parent?.key.range[1] ?? 0);
  return replaced(text, at, at, `${lines} ${JSON.stringify(value)}${newline}`);
}

function removed(text: string, map: YAMLMap.Parsed, entry: Entry): string {
  const end = (item: Entry): number => (item.value ?? item.key).range[1];
  if (!map.flow) return replaced(text, lineStart(text, entry.key.range[0]), nextLine(text, end(entry) - 1), "");
  const index = map.items.indexOf(entry);
  const [before, after] = [map.items[index - 1], map.items[index + 1]];
  if (after) return replaced(text, entry.key.range[0], text.indexOf(",", end(entry)) + 1, "");
  return replaced(text, before ? end(before) : entry.key.range[0], end(entry), "");
}

function lineStart(text: string, offset: number): number {
  return text.lastIndexOf("\n", offset - 1) + 1;
}

function nextLine(text: string, offset: number): number {
  return text.indexOf("\n", offset) + 1 || text.length;
}

function replaced(text: string, start: number, end: number, insertion: string): string {
  return text.slice(0, start) + insertion + text.slice(end);
}
