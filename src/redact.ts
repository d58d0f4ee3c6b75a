import { plainText } from "./text.ts";

/** For text that goes into annotations and reports: what looks like a credential stays out. */
export function redacted(text: string): string {
  return plainText(text)
    .replace(/(\/\/[^\s/:@]+:)[^\s/@]+@/g, "$1[redacted]@")
    .replace(/\b(Bearer )[\w.~+/=-]{8,}/g, "$1[redacted]")
    .replace(/((?:token|password|secret)\\?"?(?:=|: ?\\?")\\?"?)[^\s"\\&,]+/gi, "$1[redacted]")
    .replace(/\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*/g, "[redacted]")
    .replace(/-----BEGIN [A-Z ]*PRIVATE KEY-----.*/, "[redacted]");
}
