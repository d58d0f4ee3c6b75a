import { expect, test } from "vitest";
import { plainText } from "../src/text.ts";

test.for([
  ["\x1b[1;31merror\x1b[0m: no", "error: no"],
  ["\x1b[38:2::255:0:0merror\x1b[m\x1b(B", "error"],
  ["\x9b31merror\x1b[?25l\x1b[2K", "error"],
  ["\x1b]0;a title\x07error", "error"],
  ["see \x1b]8;;https://example.com\x1b\\this\x1b]8;;\x1b\\", "see this"],
  ["cut off\x1b", "cut off"],
  ["web\n.yaml\r\u202e", "web .yaml"],
  ["[31m] [emerg] é", "[31m] [emerg] é"],
])("%j reads as %j", ([text, plain]) => {
  expect(plainText(text)).toBe(plain);
});
