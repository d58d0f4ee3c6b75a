/** Someone else may save the live manifest while a change is being made. That is never overwritten unasked. */

import { isSameSave } from "../change/request.ts";
import type { ManifestFile } from "../fs/manifests.ts";
import type { Manifest } from "../manifest/parse.ts";
import { describeChanges } from "../manifest/pod-changes.ts";
import { diffOf, type Side } from "../status/diff.ts";
import { confirm } from "./prompt.ts";
import { exitingOnSignals } from "./rehearsing.ts";
import { printDiff, warn } from "./terminal.ts";

export interface Overwrite {
  /** The live file as it was when the change was made from it. */
  base: Side["file"];
  live: ManifestFile;
  next: Manifest;
  /** Output that may go to a log gets only the names of what has changed. */
  showsValues: boolean;
}

/** Shows what would be lost. Gives whether anything would. */
export function showLoss({ base, live, next, showsValues }: Overwrite): boolean {
  if (isSameSave(live, base) || isSameSave(live, next)) return false;
  warn(`${live.path} has changed meanwhile, and overwriting it would lose this change: ${summaryOf(base, live)}`);
  if (showsValues) printDiff(diffOf({ label: "when you began", file: base }, { label: live.path, file: live }));
  return true;
}

/** Throws unless the person agrees. `advice` ends the error's sentence. */
export async function askToOverwrite({ path }: { path: string }, advice: string): Promise<void> {
  if (await exitingOnSignals(() => confirm("Overwrite it?", false))) return;
  throw new Error(`${path} was not overwritten; ${advice}`);
}

function summaryOf(base: Side["file"], live: ManifestFile): string {
  if (live.kind === "missing") return "the file was removed";
  if (base.kind === "missing") return "the file was created";
  if (base.kind === "invalid" || live.kind === "invalid") return "the file was rewritten";
  return describeChanges(base.pod, live.pod).join(", ") || "comments or layout";
}
