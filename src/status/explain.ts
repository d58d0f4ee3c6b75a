/** How a target stands, in lines for a person: the cause, what was done, and what to do. */
import { headline } from "../policy/status.ts";
import type { View } from "./view.ts";

/** A semicolon in brackets or in a command belongs to its clause. */
const CLAUSE = /(?:\([^()]*\)|`[^`]*`|(?!; ).)+/g;
const FIX = /^fix: /;

export function standing(view: View): string {
  const { phase, revision, pending } = view;
  if (pending || phase === "Untried" || revision === undefined) return "its trial has not begun";
  return headline({ ...view, phase, revision });
}

/** A message is one line, since annotations and logs carry it. Its cause comes first, and any fix last. */
export function linesOf(message: string | undefined, done: string[] = []): string[] {
  const clauses = (message?.match(CLAUSE) ?? []).map((clause) => clause.trim()).filter(Boolean);
  return [...clauses.filter((each) => !FIX.test(each)), ...done, ...clauses.filter((each) => FIX.test(each))];
}

export function explanationOf(view: View): string[] {
  const next = nextCommand(view);
  return [...linesOf(view.message, [standing({ ...view, pending: false })]), ...(next ? [`next: ${next}`] : [])];
}

function nextCommand({ name, phase, revision, reason, awaits, keptLogs, fallbackTo }: View): string | undefined {
  if (awaits === "confirm") return `\`startup-monitor confirm ${name}\` keeps it`;
  if (phase === "Trial" || phase === "FallingBack") return `\`startup-monitor wait ${name}\` gives the verdict`;
  if (phase === "Failed" && (!keptLogs || fallbackTo !== undefined)) {
    return `\`startup-monitor logs ${name}\` shows its log`;
  }
  if (phase !== "Failed" && phase !== "FellBack") return undefined;
  return keptLogs && reason !== "Manual"
    ? `\`startup-monitor logs ${name} --revision=${revision}\` shows the failed pod's log`
    : `\`startup-monitor history ${name} --revision=${revision}\` shows what had changed`;
}
