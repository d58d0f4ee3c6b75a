/** An escape in quoted text is matched by itself, so that the `n` of `\n` is no part of the next word. */
const WORD = /\\(?:u\w{4}|[a-z])|\w+/g;
const CONTEXT_LENGTH = 40;

/**
 * Replaces the placeholders of OpenShift's installer, except in the name of a variable. NODE_ENVVAR_NAME is there to
 * make such names, as in `${NODE_NODE_ENVVAR_NAME_IP}`, so it is replaced everywhere.
 */
export function withPlaceholdersFilled(text: string, revision: number, node: string): string {
  const referenced = new Set(Array.from(text.matchAll(/\$[({]?(\w+)/g), ([, name]) => name));

  function isVariableName(word: string, offset: number): boolean {
    const before = text.slice(Math.max(0, offset - CONTEXT_LENGTH), offset);
    const isLongerName = /^[A-Z\d_]+$/.test(word) && !/^(REVISION|NODE_NAME)$/.test(word);
    const after = text.slice(offset + word.length, offset + word.length + CONTEXT_LENGTH);
    const isReference = /\$(\(|\{[#!]?)?$/.test(before);
    const isDeclaration = /(^|[\s{,"'])name["']?\s*:\s*["']?$/.test(before) && /^([\s"',}]|$)/.test(after);
    const isAssignment = referenced.has(word) && /([\s;"'(]|\\n)$/.test(before) && after.startsWith("=");
    return isLongerName || isReference || isDeclaration || isAssignment;
  }

  return text
    .replace(WORD, (word, offset: number) =>
      /REVISION|NODE_NAME/.test(word) && !isVariableName(word, offset)
        ? word.replace(/REVISION|NODE_NAME/g, (placeholder) => (placeholder === "REVISION" ? String(revision) : node))
        : word,
    )
    .replaceAll("NODE_ENVVAR_NAME", () => node.replace(/[-.]/g, "_"));
}
