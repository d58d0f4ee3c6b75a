import type { Disk } from "./facts.ts";
import type { Target } from "./ports.ts";

/** Runs `write` under the installer lock, unless another process holds that, or has written since `seen` was read. */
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
