import { createHash } from "node:crypto";

const MARK = "%unresolved:";

/** Stands for text that only the running container knows. It differs whenever its source does, and is never shown. */
export function unresolved(...source: unknown[]): string {
  // Hashed, so that it holds nothing that a path, a list or a shell would act on, and stays short.
  return `${MARK}${createHash("sha256").update(JSON.stringify(source)).digest("hex").slice(0, 16)}%`;
}

export function isResolved(text: string): boolean {
  return !text.includes(MARK);
}
