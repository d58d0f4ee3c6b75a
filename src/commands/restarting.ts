/** What `restart` and a change of a tracked file share: a trial of the manifest that is live. */
import { basename } from "node:path";
import { type Destination, destinationNamed } from "../change/destination.ts";
import { type Reader, staleFiles } from "../change/readers.ts";
import type { Change } from "../change/request.ts";
import { cancelRestart } from "../change/restart.ts";
import { withLock } from "../fs/lock.ts";
import type { GuardedTarget } from "../guard/guarded-target.ts";
import type { TrackedFile } from "../tracked/inventory.ts";
import { Approver } from "./approving.ts";
import { guardedTarget } from "./choose-target.ts";
import type { Args } from "./command.ts";
import * as flags from "./flags.ts";
import { podsOf } from "./node-access.ts";
import type { Result } from "./result.ts";
import { withSurge } from "./surging.ts";
import { TemporaryGuard } from "./temporary-guard.ts";

export function destinationOfReader(args: Args, { manifest }: Reader): Destination {
  return destinationNamed(flags.foldersOf(args), basename(manifest.path));
}

export async function staleFilesOf(args: Args, reader: Reader): Promise<TrackedFile[]> {
  const { pod } = reader.manifest;
  const pods = await podsOf(args, pod);
  if (pods || reader.files.length === 0) return staleFiles(reader, pods ?? []);
  throw new Error(
    `neither the runtime nor the pod logs show when ${pod.metadata.name} started: run \`startup-monitor doctor\``,
  );
}

export interface LiveTrial {
  /** What a command that ends early says has begun. */
  begun: string;
  /** Is added to the JSON. */
  more: object;
  /** The pod only reloads a file, and goes on serving. */
  keepsRunning?: boolean;
  /** Why there must be no surge pod, where only the command can know. */
  whyNoSurge?: string;
  /** It is called under the lock. */
  submit(target: GuardedTarget, noSurge?: string): Change;
}

export async function tryLive(
  args: Args,
  destination: Destination,
  { begun, more, keepsRunning, whyNoSurge, submit }: LiveTrial,
): Promise<Result> {
  const guard = new TemporaryGuard(args, destination, begun);
  const name = await guard.adoptLiveManifest();
  const target = guardedTarget(args, destination);
  if (!target) throw new Error(`${destination.live.path} is no longer guarded`);
  const { live } = destination;
  const makeChange = (noSurge?: string): Promise<Change> => withLock(target.layout.lock, () => submit(target, noSurge));
  const change = await (keepsRunning || live.kind === "missing"
    ? makeChange()
    : withSurge(args, destination, { next: live.bytes, whyNone: whyNoSurge }, makeChange));
  guard.ifLeftEarly(() => guard.isRunning && cancelRestart(target));
  return guard.follow(name, change, more, new Approver(args, target, change));
}
