import { isUtf8 } from "node:buffer";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { messageOf } from "../text.ts";
import { goValueOf, MAX_DEPTH, TOO_DEEP, YamlError } from "./go-values.ts";
import { parseAsGo } from "./go-yaml.ts";

const FORBIDDEN_CHARACTER = /(?![\t\n\r\x85])[\p{Cc}\uFFFE\uFFFF]/u;

export function decode(bytes: Buffer): string {
  return legacyHookDecode(bytes);
}

/** Reads YAML or JSON as Kubernetes does. An error names the line and never quotes it: it may hold a secret. */
export function readYaml(bytes: Buffer): unknown {
  const text = decode(bytes);
  // Kubernetes takes a file that opens with a brace for JSON, and has no second try as YAML.
  const isJson = /^\s*\{/.test(bytes.toString("latin1", 0, 4096));
  if (!isJson && !isUtf8(bytes) && text.includes("\uFFFD")) {
    throw problemAt(text, text.indexOf("\uFFFD"), "not UTF-8: save the file in that encoding");
  }
  const value = isJson ? fromJson(text) : fromYaml(text);
  if (value === undefined || value === null) throw new Error("the file is empty");
  if (isDeeperThan(value, MAX_DEPTH)) throw new Error(TOO_DEEP);
  return value;
}

function fromJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const [, what = "unexpected text", position] = messageOf(error).match(/^([^"]*) JSON at position (\d+)/) ?? [];
    const offset = position ? Number(position) : (parseAsGo(text).error?.pos[0] ?? text.length);
    throw problemAt(text, offset, `not valid JSON, which a file that opens with a brace must be: ${what}`);
  }
}

function fromYaml(text: string): unknown {
  const forbidden = text.search(FORBIDDEN_CHARACTER);
  if (forbidden >= 0) throw problemAt(text, forbidden, "a control character, which YAML does not allow");
  const { text: parsed, document, error } = parseAsGo(text);
  if (error?.code === "RESOURCE_EXHAUSTION") throw new Error(TOO_DEEP);
  if (error)
    throw problemAt(
      parsed,
      error.pos[0],
      slipIn(parsed.slice(...error.pos)) ?? error.message.replace(/(?<=\S): .*/s, ""),
    );
  try {
    return goValueOf(document?.contents ?? null);
  } catch (problem) {
    throw problem instanceof YamlError ? problemAt(parsed, problem.offset, problem.message) : problem;
  }
}

/** What pasting leaves behind, for which the parser has only "Implicit keys need to be on a single line". */
function slipIn(refused: string): string | undefined {
  if (refused.includes("\u00A0")) return "a no-break space (U+00A0) where a space belongs";
  if (refused.startsWith("```")) return "a Markdown fence";
  return refused.startsWith("//") ? "a comment begins with # in YAML, and JSON has none" : undefined;
}

function problemAt(text: string, offset: number, what: string): Error {
  return new Error(`line ${text.slice(0, offset).split("\n").length}: ${what}`);
}

function isDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((child) => isDeeperThan(child, levels - 1));
}

/** Go reads `key:` with no value as an absent key. */
export function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).filter(([, child]) => child !== null);
  return Object.fromEntries(entries.map(([key, child]) => [key, withoutNulls(child)]));
}
