import type { Disk } from "../policy/disk.ts";
import type { Target } from "./interfaces.ts";

/** Lock, check, write: runs `write` unless another process holds the installer lock, or has written since `seen`. */
export async function ifUnchanged(
  target: Target,
  seen: Disk,
  write: () => void,
): Promise<"written" | "changed" | "locked"> {
  let written = false;
  const free = await target.exclusively(() => {
    if (target.read().stamp !== seen.stamp) return;
    write();
    written = true;
  });
  if (!free) return "locked";
  return written ? "written" : "changed";
}
