/** Guard's flags about the files that pods read. */
import type { GuardRecord } from "../guard/records.ts";
import { type Args, type Flag, flag } from "./command.ts";
import { onOrOff, path } from "./values.ts";

export const trackFile = flag(
  "track-file",
  "Track this host file too, for each pod that mounts it; may be repeated",
  path,
);
export const ignoreFile = flag("ignore-file", "Do not track this host file or folder; may be repeated", path);
const restoreFiles = flag(
  "restore-files",
  "Restore a changed file that breaks its pod; false only reports",
  onOrOff,
  "true",
);

export const FILE_FLAGS: Flag<unknown>[] = [trackFile, ignoreFile, restoreFiles];

export function fileSettingsOf(args: Args): GuardRecord["files"] {
  return { track: args.all(trackFile), ignore: args.all(ignoreFile), restore: args.need(restoreFiles) };
}
