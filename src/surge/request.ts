/**
 * Before it changes anything, a command asks for a surge pod by putting the manifest that is to come where the target's
 * watcher finds it. It holds a lock on that file, so the request ends with the command.
 */
import { existsSync, rmSync } from "node:fs";
import { PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { isOccupied, occupy } from "../fs/lock.ts";
import { readManifest, type ValidFile, validManifest } from "../fs/manifests.ts";
import type { Layout } from "../store/layout.ts";

const LOCK_WAIT_SECONDS = 2;

export async function holdSurgeRequest(
  { surgeRequest }: Layout,
  next: Buffer,
): Promise<{ id: string; withdraw(): void }> {
  writeAtomically(surgeRequest, next, PRIVATE_FILE);
  const { stamp } = readManifest(surgeRequest);
  const release = await occupy(surgeRequest, LOCK_WAIT_SECONDS);
  const withdraw = (): void => {
    process.off("exit", withdraw);
    // Another command may have made its own since.
    if (readManifest(surgeRequest).stamp === stamp) rmSync(surgeRequest);
    release?.();
  };
  process.once("exit", withdraw);
  return { id: String(stamp), withdraw };
}

/** Its stamp is its id. */
export async function heldSurgeRequest({ surgeRequest }: Layout): Promise<ValidFile | undefined> {
  return existsSync(surgeRequest) && (await isOccupied(surgeRequest)) ? validManifest(surgeRequest) : undefined;
}
