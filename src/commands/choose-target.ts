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

/** The one that `--target-name` names, or else all. */
export function chosenTargets(args: Args, options = WARN_ONCE): DiskTarget[] {
  const folders = flags.existingFolders(args);
  const name = args.get(flags.targetName);
  return (name ? [name] : targetNames(folders)).map((each) => openTarget(folders, each, options));
}

/** For a command that must not guess. */
export function onlyOne<T extends DiskTarget>(targets: T[], none: string): T {
  const [target] = targets;
  if (!target) throw new Error(none);
  if (targets.length > 1) {
    throw new UsageError(`--target-name must be one of ${targets.map(({ layout }) => layout.name).join(", ")}`);
  }
  return target;
}
