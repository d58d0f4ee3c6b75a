/** A copy has none of the cluster's data, so what a change does to that is worked out apart. */
import { posix } from "node:path";
import type { KnownComponent } from "../components/component.ts";
import { emptyStart, memberFolder } from "../components/empty-start.ts";
import {
  droppedIssuers,
  madeWithOf,
  missingKeys,
  unreadableKeys,
  whatStopsWorking,
} from "../components/kube-apiserver/made-with.ts";
import { type Cause, cause } from "../manifest/cause.ts";
import type { Pod } from "../manifest/pod.ts";
import { REASON } from "../policy/states.ts";
import { madeAt } from "../probe/host-writes.ts";
import { keysOfStoredSecrets } from "../probe/stored-secrets.ts";
import type { Node, StoredByGuard } from "./node.ts";
import type { Coverage } from "./outcome.ts";

export function emptyClusterProblem(
  pod: Pod,
  live: Pod | undefined,
  { good, emptyDataMadeAt = Number.NaN }: StoredByGuard,
  { host }: Node,
  coverage: Coverage,
): Cause | undefined {
  // The live manifest may be a failed attempt at the same change.
  const before = good ?? live;
  const start = before && emptyStart(pod, before);
  // A manifest that has been moved away, as for a restore, may come back to a folder that has been emptied.
  if (!start || (live && start.folder === start.earlierFolder)) return undefined;
  const { folder, earlierFolder, where, isJoining } = start;
  const hasData = (dataDir: string): boolean | undefined => host.has(posix.join(memberFolder(dataDir), "snap/db"));
  const findsData = folder !== undefined && madeAt(memberFolder(folder), host) !== emptyDataMadeAt && hasData(folder);
  if (findsData === undefined) coverage.unchecked.push(`that etcd has data ${where}, which cannot be seen from here`);
  const isEarlierEmpty = hasData(earlierFolder) === false;
  if (findsData !== false || (isEarlierEmpty && !good)) return undefined;
  if (isJoining) {
    coverage.warnings.push(`etcd has no data ${where}, so it can join only as a member that has been added anew`);
    return undefined;
  }
  const earlier = isEarlierEmpty ? `was in ${earlierFolder}, and is no longer there` : `is in ${earlierFolder}`;
  const advice = "Correct --data-dir or the volume under it, or restore a snapshot there first";
  return cause(
    REASON.emptyCluster,
    `etcd would start an empty cluster ${where}. The cluster's data ${earlier}. ${advice}`,
  );
}

/** What the cluster holds, and a kube-apiserver with this manifest could no longer use. */
export async function noteLosses(
  component: KnownComponent,
  before: KnownComponent,
  guarded: StoredByGuard,
  node: Node,
  coverage: Coverage,
): Promise<void> {
  const read = (path: string): Buffer | undefined => node.host.read(path);
  const ofBefore = madeWithOf(before, read);
  if (!ofBefore) return;
  // A file that was changed in place no longer shows what it held, which only guard has noted.
  const earlier = guarded.madeWith ? [ofBefore, guarded.madeWith] : [ofBefore];
  const stopped = earlier.flatMap((madeWith) => whatStopsWorking(madeWith, component, read));
  const stored = await keysOfStoredSecrets(before, component, node.host);
  const keys = missingKeys(
    earlier.flatMap(({ encryptionKeys = [] }) => encryptionKeys),
    component,
    read,
    stored,
  );
  coverage.losses.push(...new Set(stopped), ...(keys.length > 0 ? [unreadableKeys(keys)] : []));
  const dropped = stopped.length > 0 ? [] : droppedIssuers(before, component);
  coverage.unchecked.push(...dropped.map((issuer) => `that no token of the earlier issuer ${issuer} is still in use`));
}
