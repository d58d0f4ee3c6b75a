/**
 * Where Kubernetes' go-yaml and our parser disagree. To refuse what the kubelet runs would roll back a healthy
 * revision, and to accept what it refuses would let a pod stop unnoticed.
 */
import {
  type Document,
  isCollection,
  isScalar,
  parseAllDocuments,
  type ScalarTag,
  type Tags,
  visit,
  type YAMLError,
} from "yaml";

/** How much text may be parsed again in mending one file's indentation. */
const REPARSE_BUDGET = 1_000_000;

/** The library's own floats would take an argument such as `.` or `e5` for a number. */
const FLOAT: ScalarTag = {
  tag: "tag:yaml.org,2002:float",
  default: true,
  test: /^[-+]?(\.\d+|\d[\d_]*(\.\d*)?)([eE][-+]?\d+)?$/,
  resolve: (text) => Number(text.replaceAll("_", "")),
};

/** `0640` is octal and `yes` is true, but dates and `1:30` stay text. */
function goYamlTags(tags: Tags): Tags {
  const differs = (tag: Tags[number]): boolean =>
    typeof tag === "object" && (tag.format === "TIME" || /:(float|timestamp)$/.test(tag.tag));
  return [...tags.filter((tag) => !differs(tag)), FLOAT];
}

export interface Parsed {
  /** The text that the document's positions refer to. It has the same lines as the one given. */
  text: string;
  document?: Document.Parsed;
  error?: Pick<YAMLError, "message" | "pos" | "code">;
}

/** Kubernetes reads a file's first document, and lets the last of two equal keys win. */
export function parseAsGo(given: string): Parsed {
  const first = parseOnce(given.replace(/\r(?!\n)/g, "\n"));
  let parsed = first;
  for (let budget = REPARSE_BUDGET; parsed.error && budget > 0; budget -= parsed.text.length) {
    const mended = withContinuationIndented(parsed.text, parsed.error);
    if (mended === undefined) break;
    parsed = parseOnce(mended);
  }
  if (parsed.error) return first;
  const alias = parsed.document && unknownAlias(parsed.document);
  if (alias !== undefined) {
    return failed(parsed, alias, "an alias with no anchor; a value that begins with * needs quotes");
  }
  const tab = parsed.document && misplacedTab(parsed.text, parsed.document);
  return tab === undefined ? parsed : failed(parsed, tab, "Tabs are not allowed as indentation");
}

function failed(parsed: Parsed, offset: number, message: string): Parsed {
  return { ...parsed, error: { message, pos: [offset, offset], code: "UNEXPECTED_TOKEN" } };
}

/** The library would name the alias, which may be a password that begins with a star. */
function unknownAlias(document: Document.Parsed): number | undefined {
  const anchors = new Set<string | undefined>();
  let offset: number | undefined;
  visit(document, {
    Value: (_key, node) => void anchors.add(node.anchor),
    Alias(_key, node) {
      if (!anchors.has(node.source)) offset ??= node.range?.[0];
    },
  });
  return offset;
}

function parseOnce(text: string): Parsed {
  const options = { version: "1.1", customTags: goYamlTags, uniqueKeys: false, prettyErrors: false } as const;
  const [document] = parseAllDocuments(text, { ...options, logLevel: "silent" });
  const tolerated = /^(Comments must be separated|Invalid escape sequence \\'$)/;
  return { text, document, error: document?.errors.find(({ message }) => !tolerated.test(message)) };
}

/** Inside brackets or quotes go-yaml ignores indentation, so to add some changes nothing. */
function withContinuationIndented(
  text: string,
  { message, pos: [offset] }: NonNullable<Parsed["error"]>,
): string | undefined {
  const closer = message.match(/^(?:Flow .* sufficiently indented and end with a |Missing closing )(.)/)?.[1];
  if (!closer || !text.includes(closer, offset)) return undefined;
  const rest = text.slice(offset).search(/\S/);
  const line = text.lastIndexOf("\n", offset + rest) + 1;
  const isLineStart = text.slice(line, offset + rest).trim() === "";
  return rest >= 0 && isLineStart ? `${text.slice(0, line)}    ${text.slice(line)}` : undefined;
}

/** go-yaml also refuses a tab after a dash, and one that indents a comment or an empty line. */
function misplacedTab(text: string, document: Document.Parsed): number | undefined {
  if (!text.includes("\t")) return undefined;
  const exempt: [number, number][] = [];
  visit(document, (_key, node) => {
    const isFreeForm = (isCollection(node) && node.flow) || (isScalar(node) && node.type !== "PLAIN");
    if (isFreeForm && node.range) exempt.push([node.range[0], node.range[1]]);
  });
  let indent = 0;
  for (const { 0: line, index } of text.slice(0, document.range[2]).matchAll(/^.*$/gm)) {
    const spaces = line.search(/[^ ]|$/);
    const suspect = (line[spaces] === "\t" && spaces <= indent) || /^ *(- +)*- *\t/.test(line);
    if (suspect && !exempt.some(([start, end]) => start < index && index < end)) return index;
    if (/^\s*[^\s#]/.test(line)) indent = spaces;
  }
  return undefined;
}
