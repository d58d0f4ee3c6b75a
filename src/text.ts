/** One line, without anything that a terminal, a YAML parser or a UTF-8 encoder would act on. */
export function plainText(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\uFFFE\uFFFF]+/gu, " ").trim();
}

export function messageOf(error: unknown): string {
  // A connection tried over IPv6 and IPv4 fails with an empty message and one error for each.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join(", ");
  return error instanceof Error ? error.message : String(error);
}
