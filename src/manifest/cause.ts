import { plainText } from "../text.ts";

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

function clip(text: string, maxBytes: number): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(maxBytes - Buffer.byteLength(ELLIPSIS)));
  return text.slice(0, read) + ELLIPSIS;
}
