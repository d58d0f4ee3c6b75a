import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { stringify } from "yaml";
import type { InvalidManifest, Manifest } from "../manifest/parse.ts";
import { decode } from "../manifest/yaml.ts";

const TIME_LIMIT_MS = 5000;

export interface Side {
  label: string;
  file: Manifest | InvalidManifest | { kind: "missing" };
}

/** A unified diff, for a person at the node. It never goes to a log or a report. */
export function diffOf(before: Side, after: Side): string {
  // JSON on one line has no lines to compare.
  const asData = [before, after].some(({ file }) => file.kind === "valid" && /^\s*\{/.test(decode(file.bytes)));
  const textOf = ({ file }: Side): string => {
    if (file.kind === "missing") return "";
    if (asData && file.kind === "valid") return stringify(file.pod, { sortMapEntries: true, lineWidth: 0 });
    return decode(file.bytes).replaceAll("\r\n", "\n");
  };
  return diffOfTexts({ ...before, text: textOf(before) }, { ...after, text: textOf(after) });
}

export function diffOfTexts(before: { label: string; text: string }, after: { label: string; text: string }): string {
  const [old, next] = [before.text, after.text];
  if (old === next) return `${before.label} and ${after.label} are the same`;
  const options = { context: 3, timeout: TIME_LIMIT_MS, headerOptions: FILE_HEADERS_ONLY };
  const patch = createTwoFilesPatch(before.label, after.label, old, next, undefined, undefined, options);
  return patch?.trimEnd() ?? `${before.label} and ${after.label} differ too much to show`;
}
