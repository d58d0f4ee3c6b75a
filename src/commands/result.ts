/** A command may make several changes. It prints each one's text as it goes, and all their JSON at its end. */
import type { View } from "../status/view.ts";
import { messageOf } from "../text.ts";
import type { Args } from "./command.ts";
import * as flags from "./flags.ts";
import { printJson, printParagraph, warn } from "./terminal.ts";

export const EXIT_ERROR = 1;

export interface Result {
  code: number;
  json: object;
  /** Where there was a trial, how it ended. */
  view?: View;
}

export function isJson(args: Args): boolean {
  return args.get(flags.output) === "json";
}

/** For a step that the JSON tells of in its own way. */
export function tell(args: Args, text: string): void {
  if (!isJson(args)) printParagraph(text);
}

/** Gives the exit code. */
export function finish(args: Args, { code, json }: Result): number {
  if (isJson(args)) printJson(json);
  return code;
}

/** Does each in turn, and stops at the first that fails. */
export async function inTurn<T>(
  items: T[],
  nameOf: (item: T) => string,
  change: (item: T) => Promise<Result | undefined>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (const [index, item] of items.entries()) {
    // An error must not cost the results so far.
    const result = await change(item).catch((error: unknown): Result => {
      warn(messageOf(error));
      return { code: EXIT_ERROR, json: { name: nameOf(item), changed: false, message: messageOf(error) } };
    });
    if (result) results.push(result);
    if (!result?.code) continue;
    const rest = items.slice(index + 1).map(nameOf);
    if (rest.length > 0) warn(`stopped there, and left alone: ${rest.join(", ")}`);
    break;
  }
  return results;
}

/** It has the exit code of the first that failed. */
export function combined(results: Result[], more?: object): Result {
  const code = results.find((result) => result.code !== 0)?.code ?? 0;
  return { code, json: { ...more, targets: results.map(({ json }) => json) } };
}
