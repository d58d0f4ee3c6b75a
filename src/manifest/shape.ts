import type * as z from "zod/mini";

/** Checks a value against a schema. The error names the first wrong field, and never quotes its value. */
export function checked<T>(schema: z.ZodMiniType<T>, value: unknown): T {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const path = (issue?.path ?? []).map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`)).join("");
  throw new Error(`${path.replace(/^\./, "") || "the document"} ${issue && complaintOf(issue)}`);
}

function complaintOf(issue: z.core.$ZodIssue): string {
  if (issue.input === undefined) return "is missing";
  if (issue.code !== "invalid_type") return issue.message;
  return `must be ${EXPECTED[issue.expected as keyof typeof EXPECTED] ?? issue.expected}`;
}

export const EXPECTED = {
  string: "text (put quotes around a number, yes or no, or a value with a colon)",
  number: "a number",
  boolean: "true or false",
  array: "a list",
  object: "a map of fields",
  record: "a map of fields",
};
