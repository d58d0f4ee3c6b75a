/**
 * Makes new bytes the live manifest, and spares the wait that a plain save has. The kubelet looks at a replacement pod
 * when its file changes, and if the old pod is still there, not again for 10 to 15 s. So:
 *
 * 1. Write the manifest with one more annotation. The kubelet stops the old pod, and the new one waits.
 * 2. Change that annotation before the kubelet would look again, for as long as the old pod is there.
 * 3. Once it has gone, write the exact bytes. To the kubelet that is another pod, which it starts at once.
 *
 * To guard all of these are one revision. After SIGKILL, the manifest is the new one with that annotation.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { PRIVATE_FILE, writeAtomically } from "../fs/atomic.ts";
import { withLock } from "../fs/lock.ts";
import { type ManifestFile, readManifest } from "../fs/manifests.ts";
import { nudged } from "../manifest/fallback.ts";
import { digestOf, type Manifest } from "../manifest/parse.ts";
import { gracePeriodMs, type Pod } from "../manifest/pod.ts";
import type { Runtime } from "../runtime/cri.ts";

const POLL_MS = 100;
const NUDGE_EVERY_MS = 5000;
/** From when the old pod's sandbox has stopped until the kubelet has done with the pod. */
const CLEAN_UP_MS = 2500;
const STOP_MARGIN_MS = 15_000;

export interface Replacement {
  /** The file as it was when the change was made from it. */
  live: ManifestFile;
  next: Manifest;
  lock: string;
  runtime?: Runtime;
  /** These two run under the lock, around the first write. */
  beforeWrite(): void;
  afterWrite(): void;
}

export async function replaceManifest(replacement: Replacement): Promise<void> {
  const { live, next, lock, runtime, beforeWrite, afterWrite } = replacement;
  let expected = bytesOf(live);
  const isExpected = (): boolean => isSame(bytesOf(readManifest(live.path)), expected);
  const write = (bytes: Buffer): void => {
    writeAtomically(live.path, bytes, live.kind === "missing" ? PRIVATE_FILE : live.mode);
    expected = bytes;
  };
  const stillRuns = live.kind === "valid" && (await previousPod(live.pod, next.pod, runtime));
  await withLock(lock, () => {
    if (!isExpected()) throw new Error(`${live.path} has changed meanwhile, and was not overwritten`);
    beforeWrite();
    write(stillRuns ? nudged(next, 1) : next.bytes);
    afterWrite();
  });
  if (!stillRuns) return;

  // From here on it yields to whoever changes the file: a fallback, or a person.
  const rewrite = (bytes: Buffer): void => (isExpected() ? write(bytes) : undefined);
  const finish = (): void => rewrite(next.bytes);
  process.once("exit", finish);
  const began = performance.now();
  const waitedMs = (): number => performance.now() - began;
  let nudges = 1;
  while (isExpected() && waitedMs() < gracePeriodMs(live.pod) + STOP_MARGIN_MS && (await stillRuns())) {
    if (waitedMs() > nudges * NUDGE_EVERY_MS) await withLock(lock, () => rewrite(nudged(next, ++nudges)));
    await sleep(POLL_MS);
  }
  await sleep(CLEAN_UP_MS);
  await withLock(lock, finish);
  process.off("exit", finish);
}

/** Gives the way to ask whether the live pod still runs, where the change replaces it and the runtime shows it. */
async function previousPod(live: Pod, next: Pod, runtime?: Runtime): Promise<(() => Promise<boolean>) | undefined> {
  if (!runtime || next.metadata.uid || digestOf(live) === digestOf(next)) return undefined;
  const running = async (): Promise<string[]> =>
    (await runtime.sandboxes(live).catch(() => [])).filter(({ ready }) => ready).map(({ id }) => id);
  const before = await running();
  return before.length > 0 ? async () => (await running()).some((id) => before.includes(id)) : undefined;
}

function bytesOf(file: ManifestFile): Buffer | undefined {
  return file.kind === "missing" ? undefined : file.bytes;
}

function isSame(a: Buffer | undefined, b: Buffer | undefined): boolean {
  return a && b ? a.equals(b) : a === b;
}
