import { type Cause, cause } from "../manifest/cause.ts";

export type Outcome =
  /** A copy started, and came up. It never opened `unreadFiles`, which are paths on the node. */
  | { kind: "passed"; unreadFiles?: string[] }
  | { kind: "failed"; cause: Cause }
  /** Nothing wrong was found, but no copy was run, or the copy could not stand for the real pod. */
  | { kind: "notRehearsed"; why: string }
  /** It says nothing about the manifest. */
  | { kind: "couldNotRun"; why: string };

/** What a rehearsal has covered so far, in words for a person. */
export interface Coverage {
  checked: string[];
  unchecked: string[];
  /** What a copy may have called outside itself. */
  calls: string[];
  /** What may be a slip, or may be meant. */
  warnings: string[];
  /** What works now and would stop, which may be meant too. `apply` asks first. */
  losses: string[];
}

export function noCoverage(): Coverage {
  return { checked: [], unchecked: [], calls: [], warnings: [], losses: [] };
}

export type Rehearsal = Outcome & Coverage;

export function failed(reason: string, message: string): Outcome {
  return { kind: "failed", cause: cause(reason, message) };
}

/** Ends a rehearsal at any depth with the outcome that it carries. */
export class Stop extends Error {
  constructor(readonly outcome: Outcome) {
    super(outcome.kind);
  }
}
