import type { Destination } from "../change/destination.ts";
import { GuardedTarget } from "../guard/guarded-target.ts";
import { readGuardRecord } from "../guard/records.ts";
import { openTarget, targetNames } from "../status/targets.ts";
import type { DiskTarget, TargetOptions } from "../store/disk-target.ts";
import { type Args, UsageError } from "./command.ts";
import * as flags from "./flags.ts";
import { warn } from "./terminal.ts";

const warned = new Set<string>();

export const WARN_ONCE: TargetOptions = {
  warn(_topic, problem) {
    if (problem && !warned.has(problem)) warn(problem);
    if (problem) warned.add(problem);
  },
};

/** The one that is named, or else all. */
export function chosenTargets(args: Args, options = WARN_ONCE): DiskTarget[] {
  const folders = flags.existingFolders(args);
  const name = args.get(flags.targetName);
  return (name ? [name] : targetNames(folders)).map((each) => openTarget(folders, each, options));
}

/** Nothing for a manifest that guard has never seen. */
export function guardedTarget(args: Args, { layout }: Destination): GuardedTarget | undefined {
  const guarded = readGuardRecord(layout);
  return guarded && new GuardedTarget(layout, guarded, { ...WARN_ONCE, host: flags.hostFilesOf(args) });
}

/** For a command that must not guess. */
export function onlyOne<T extends DiskTarget>(targets: T[], none: string): T {
  const [target] = targets;
  if (!target) throw new Error(none);
  if (targets.length > 1) {
    throw new UsageError(`name one of ${targets.map(({ layout }) => layout.name).join(", ")}`);
  }
  return target;
}
