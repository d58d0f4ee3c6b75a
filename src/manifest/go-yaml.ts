/**
 * Where the syntax of Kubernetes' go-yaml and of our parser differ. To refuse what the kubelet runs would roll back a
 * healthy revision, and to accept what it refuses would let a pod stop unnoticed.
 */
import { type Document, isCollection, isNode, isScalar, parseAllDocuments, visit, type YAMLError } from "yaml";
import { countTokens, MAX_BYTES, MAX_TOKENS, TooLargeError } from "./limits.ts";

export interface Parsed {
  /** The text that the document's positions refer to. It has the same lines as the one given. */
  text: string;
  /** Every scalar in it is text. `goValueOf` gives them their types. */
  document?: Document.Parsed;
  error?: Pick<YAMLError, "message" | "pos" | "code">;
}

/** An edit reads the same text several times in a row. */
let last: { given: string; parsed: Parsed } | undefined;

/** Kubernetes reads only a file's first document. */
export function parseAsGo(given: string): Parsed {
  if (last?.given !== given) last = { given, parsed: withGoErrors(parseLoosely(given.replace(/\r(?!\n)/g, "\n"))) };
  return last.parsed;
}

/** Inside brackets or quotes go-yaml ignores indentation, so to add some there changes nothing. */
function parseLoosely(text: string): Parsed {
  const first = parseOnce(text);
  let parsed = first;
  for (let tokens = 0, bytes = 0; parsed.error; ) {
    const indented = withContinuationIndented(parsed.text, parsed.error);
    if (indented === undefined) return first;
    tokens += countTokens(indented, 2 * MAX_TOKENS);
    bytes += indented.length;
    if (tokens > 2 * MAX_TOKENS || bytes > MAX_BYTES) {
      throw new TooLargeError("the file has many brackets or quotes whose later lines are not indented");
    }
    parsed = parseOnce(indented);
  }
  return parsed;
}

function parseOnce(text: string): Parsed {
  const options = { version: "1.1", schema: "failsafe", merge: false, resolveKnownTags: false } as const;
  const [document] = parseAllDocuments(text, {
    ...options,
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: "silent",
  });
  const tolerated = /^(Comments must be separated|Invalid escape sequence \\'$)/;
  return { text, document, error: document?.errors.find(({ message }) => !tolerated.test(message)) };
}

/** Indents the lines from the one that was refused to the first that could close its bracket or quote. */
function withContinuationIndented(
  text: string,
  { message, pos: [offset] }: NonNullable<Parsed["error"]>,
): string | undefined {
  const closer = message.match(/^(?:Flow .* sufficiently indented and end with a |Missing closing )(.)/)?.[1];
  const end = closer ? text.indexOf(closer, offset) : -1;
  if (end < 0) return undefined;
  const word = offset + text.slice(offset).search(/\S/);
  const start = text.lastIndexOf("\n", word) + 1;
  if (text.slice(start, word).trim() !== "") return undefined;
  return text.slice(0, start) + text.slice(start, end).replace(/^/gm, " ".repeat(16)) + text.slice(end);
}

type Finding = [offset: number, message: string];

function withGoErrors(parsed: Parsed): Parsed {
  const { text, document, error } = parsed;
  if (error || !document) return parsed;
  const found = refusedDirective(text, document) ?? refusedNode(text, document) ?? misplacedTab(text, document);
  if (!found) return parsed;
  const [offset, message] = found;
  return { ...parsed, error: { message, pos: [offset, offset], code: "UNEXPECTED_TOKEN" } };
}

function refusedDirective(text: string, document: Document.Parsed): Finding | undefined {
  const directive = text.slice(0, document.range[0]).match(/^%(?!TAG[ \t]|YAML[ \t]+1\.1\s)(YAML)?/m);
  if (!directive) return undefined;
  const what = directive[1] ? "the kubelet reads only YAML 1.1" : "a directive that the kubelet does not know";
  return [directive.index ?? 0, `${what}; remove this line`];
}

function refusedNode(text: string, document: Document.Parsed): Finding | undefined {
  let found: Finding | undefined;
  visit(document, (_key, node, ancestors) => {
    if (!isNode(node) || !node.range) return undefined;
    const [start, end] = node.range;
    if (/[^\w-]/.test(node.anchor ?? "")) found = [start, "an anchor's name may have only letters, digits, _ and -"];
    if (isScalar(node) && node.type === "QUOTE_DOUBLE") {
      const escapes = text.slice(start, end).replaceAll("\\\\", "");
      if (/\\(\/|(u|U0000)[dD][89a-fA-F])/.test(escapes)) found = [start, "an escape that the kubelet does not know"];
    }
    if (isScalar(node) && node.type === "PLAIN" && node.source?.includes("?")) {
      const isInBrackets = ancestors.some((ancestor) => isCollection(ancestor) && ancestor.flow);
      if (isInBrackets) found = [start, "a value with a ? needs quotes inside brackets"];
    }
    return found && visit.BREAK;
  });
  return found;
}

/** go-yaml also refuses a tab after a dash, and one that indents a comment or an empty line. */
function misplacedTab(text: string, document: Document.Parsed): Finding | undefined {
  if (!text.includes("\t")) return undefined;
  const exempt = new Uint8Array(text.length);
  visit(document, (_key, node) => {
    const isFreeForm = (isCollection(node) && node.flow) || (isScalar(node) && node.type !== "PLAIN");
    if (isFreeForm && node.range) exempt.fill(1, node.range[0] + 1, node.range[1]);
    return isFreeForm ? visit.SKIP : undefined;
  });
  let indent = 0;
  for (const { 0: line, index } of text.slice(0, document.range[2]).matchAll(/(?<![^\n])[^\n]+/g)) {
    const spaces = line.search(/[^ ]|$/);
    const suspect = (line[spaces] === "\t" && spaces <= indent) || /^ *(- +)*- *\t/.test(line);
    if (suspect && !exempt[index]) return [index, "Tabs are not allowed as indentation"];
    if (/^\s*[^\s#]/.test(line)) indent = spaces;
  }
  return undefined;
}
