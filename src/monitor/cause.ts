/** Why a revision is not healthy. `reason` is a stable word for programs; `message` is for people. */
export interface Cause {
  reason: string;
  message: string;
}

const MAX_MESSAGE_BYTES = 4096;
const ELLIPSIS = "…";

/** Every message is made here, so each is bounded and is plain text wherever it is written. */
export function cause(reason: string, message: string): Cause {
  return { reason, message: clip(plainText(message), MAX_MESSAGE_BYTES) };
}

/** One line, without anything that a terminal, a YAML parser or a UTF-8 encoder would act on. */
export function plainText(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\uFFFE\uFFFF]+/gu, " ").trim();
}

function clip(text: string, maxBytes: number): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(maxBytes - Buffer.byteLength(ELLIPSIS)));
  return text.slice(0, read) + ELLIPSIS;
}

export function messageOf(error: unknown): string {
  // A connection tried over IPv6 and IPv4 fails with an empty message and one error for each.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join(", ");
  return error instanceof Error ? error.message : String(error);
}
