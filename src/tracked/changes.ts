import { certificatesOf } from "./certificates.ts";
import { type Finding, finding } from "./finding.ts";
import type { TrackedFile } from "./inventory.ts";

/** Goes by the files' times, for where no revision has recorded their contents. */
export function writtenSince(files: TrackedFile[], startedAt: number): TrackedFile[] {
  return files.filter(({ reading }) => reading.kind === "file" && reading.changedAt > startedAt);
}

/** What to say of a file that has changed while its pod runs on. */
export function changeFinding(file: TrackedFile): Finding {
  const { path, reading, secret } = file;
  if (reading.kind === "missing") return finding("FileChanged", path, "has been removed since the pod started");
  return secret && certificatesOf(file).length > 0
    ? finding(
        "RestartNeeded",
        path,
        "has been replaced since the pod started: restart the pod to be sure that it is used",
      )
    : finding("FileChanged", path, "has changed since the pod started, and is not yet in use");
}
