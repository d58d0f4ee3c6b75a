/** The values that Kubernetes gets from a YAML document: go-yaml 2 decodes it, and the result is written as JSON. */
import { isAlias, isMap, isScalar, isSeq, type ParsedNode, type Scalar, type YAMLMap } from "yaml";
import { MAX_BYTES, TooLargeError } from "./limits.ts";

export const MAX_DEPTH = 100;
export const TOO_DEEP = `nested deeper than ${MAX_DEPTH} levels`;
const MAX_ALIASED_VALUES = 10_000;
const STANDARD_TAG = "tag:yaml.org,2002:";

/** A problem at an offset in the text. Its message quotes nothing, since the text may hold a secret. */
export class YamlError extends Error {
  readonly offset: number;

  constructor(offset: number, message: string) {
    super(message);
    this.offset = offset;
  }
}

export function goValueOf(root: ParsedNode | null): unknown {
  const anchors = new Map<string, ParsedNode>();
  const targets = new Map<ParsedNode, ParsedNode | undefined>();
  const count = { all: 0, aliased: 0, aliasedBytes: 0 };

  function convert(node: ParsedNode | null, depth: number, isAliased: boolean): unknown {
    if (!node) return null;
    if (depth > MAX_DEPTH) throw new Error(TOO_DEEP);
    count.all++;
    if (isAliased) countAliased(node);
    else if (node.anchor) anchors.set(node.anchor, node);

    if (isAlias(node)) {
      // An anchor's name may be used again, and an alias keeps the meaning that it has where it is written.
      if (!isAliased) targets.set(node, anchors.get(node.source));
      const target = targets.get(node);
      if (!target) throw at(node, "an alias with no anchor; a value that begins with * needs quotes");
      return convert(target, depth, true);
    }
    const child = (item: ParsedNode | null): unknown => convert(item, depth + 1, isAliased);
    if (isSeq(node)) return node.items.map(child);
    return isMap(node) ? mapOf(node, child) : scalarOf(node);
  }

  function countAliased(node: ParsedNode): void {
    count.aliased++;
    count.aliasedBytes += isScalar(node) ? node.source.length : 0;
    if (count.all > 1000 && count.aliased / count.all > 0.99) throw new Error("too many aliases for the kubelet");
    if (count.aliased > MAX_ALIASED_VALUES || count.aliasedBytes > MAX_BYTES) {
      throw new TooLargeError(`its aliases stand for over ${MAX_ALIASED_VALUES} values or ${MAX_BYTES / 1024} KiB`);
    }
  }

  return convert(root, 0, false);
}

function at(node: ParsedNode, message: string): YamlError {
  return new YamlError(node.range[0], message);
}

/** The last of two equal keys wins. Unlike in the standard, that holds for the keys of a `<<` merge too. */
function mapOf(map: YAMLMap.Parsed, convert: (node: ParsedNode | null) => unknown): unknown {
  const entries = map.items.flatMap(({ key, value }): [string, unknown][] => {
    const name = convert(key);
    if (typeof name === "object") throw at(key ?? map, "a key that is empty, a list or a map, as in {{ template }}");
    const converted = convert(value);
    if (name !== "<<" || !isScalar(key) || key.type !== "PLAIN") return [[String(name), converted]];
    return (isSeq(value) ? (converted as unknown[]).toReversed() : [converted]).flatMap((source) => {
      if (typeof source !== "object" || !source || Array.isArray(source)) throw at(key, "<< must merge a map");
      return Object.entries(source);
    });
  });
  return Object.fromEntries(entries);
}

function scalarOf(node: Scalar.Parsed): unknown {
  const { source: text, type } = node;
  const tag = node.tag?.replace(STANDARD_TAG, "!!");
  if (tag === "!!binary") return Buffer.from(text, "base64").toString();
  const expected = tag && { "!!int": "number", "!!float": "number", "!!bool": "boolean", "!!null": "object" }[tag];
  if (!expected && (tag || type !== "PLAIN")) return text;
  const value = plainValueOf(text);
  if (expected && typeof value !== expected) throw at(node, "a value that does not fit its tag");
  if (Number.isNaN(value)) throw at(node, "a number that JSON cannot hold; put quotes around it");
  return value;
}

/** `0640` and `0o640` are octal and `yes` is true. Dates, `1:30` and numbers that overflow stay text. */
function plainValueOf(text: string): unknown {
  if (/^(|~|null|Null|NULL)$/.test(text)) return null;
  if (/^(y|Y|[yY]es|YES|[tT]rue|TRUE|[oO]n|ON)$/.test(text)) return true;
  if (/^(n|N|[nN]o|NO|[fF]alse|FALSE|[oO]ff|OFF)$/.test(text)) return false;
  if (/^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/.test(text)) return Number.NaN;
  if (!/^([-+\d]|\.\d)/.test(text)) return text;

  const digits = text.replaceAll("_", "");
  const [, sign, prefixed] = digits.match(/^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+)$/i) ?? [];
  const integer = Number(prefixed?.replace(/^0(?=\d)/, "0o"));
  if (integer <= 2 ** (sign ? 63 : 64)) return sign === "-" ? 0 - integer : integer;
  const isDecimal = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i.test(digits) && Number.isFinite(Number(digits));
  return isDecimal ? Number(digits) : text;
}
