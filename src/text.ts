/** ECMA-48: control sequences such as colours, strings such as titles and links, and the short escapes. */
const ESCAPE_SEQUENCE =
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
  /(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\x9c\n]*(?:\x07|\x1b\\|\x9c)|\x1b[ -/]*[0-~]/g;

export function withoutEscapeSequences(text: string): string {
  return text.replace(ESCAPE_SEQUENCE, "");
}

/** One line, without anything that a terminal, a YAML parser or a UTF-8 encoder would act on. */
export function plainText(text: string): string {
  return withoutEscapeSequences(text)
    .replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\uFFFE\uFFFF]+/gu, " ")
    .trim();
}

export function messageOf(error: unknown): string {
  // A connection tried over IPv6 and IPv4 fails with an empty message and one error for each.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join(", ");
  return error instanceof Error ? error.message : String(error);
}
