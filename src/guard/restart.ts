/**
 * During a restart the person's own file keeps a hidden name, and one rename brings it back. So it ends with the same
 * bytes, owner and mode, and a symlink is still that symlink.
 */
import { linkSync, rmSync } from "node:fs";
import { hiddenSibling } from "../fs/atomic.ts";
import { type ValidFile, validManifest } from "../fs/manifests.ts";

function pathOf(livePath: string): string {
  return hiddenSibling(livePath, "restarting");
}

export function keepForRestart(livePath: string): void {
  forgetRestart(livePath);
  linkSync(livePath, pathOf(livePath));
}

export function keptForRestart(livePath: string): ValidFile | undefined {
  return validManifest(pathOf(livePath));
}

export function forgetRestart(livePath: string): void {
  rmSync(pathOf(livePath), { force: true });
}
