import { basename } from "node:path";
import { copiesOf } from "../fs/manifests.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { progressOf } from "../manifest/fallback.ts";
import { liveTrial } from "../policy/disk.ts";
import { InstalledTarget, monitoredRevision } from "../store/installed-target.ts";
import type { Layout } from "../store/layout.ts";
import { prunedUpTo } from "../store/revisions.ts";
import { isStoredAs } from "./numbering.ts";
import type { Plan } from "./plan.ts";
import type { InstallRequest } from "./request.ts";

/** Throws if the plan clashes with what is on the node. */
export function refuseConflicts(request: InstallRequest, plan: Plan): void {
  const { layout, revision, manifest, replaces, files, alreadyStored } = plan;
  const [copy] = copiesOf(layout.installedManifest, manifest.pod);
  if (copy) throw new Error(`${copy} in ${layout.folders.manifests} already defines this pod: move it away first`);
  // The failed revision has the rescue's UID, so the kubelet would leave the revived container running in its place.
  const rescued = replaces.kind === "valid" && progressOf(replaces.pod).rescueStage && fallbackNote(replaces.pod);
  if (rescued && rescued.forRevision === revision) {
    throw new Error(`a rescue from revision ${revision} is under way: \`startup-monitor wait\` first`);
  }
  const onTrial = revisionOnTrial(layout);
  if (onTrial !== undefined && onTrial !== revision && !request.force) {
    throw new Error(`revision ${onTrial} is still on trial: \`startup-monitor wait\` for its verdict, or give --force`);
  }
  if (alreadyStored ? !isStoredAs(request, revision, manifest) : revision <= prunedUpTo(layout)) {
    throw new Error(
      `revision ${revision} has been used for other contents: leave out --revision to take ${plan.nextFree}`,
    );
  }
  const clash = files.find(({ path }) => path === basename(layout.installedManifest));
  if (clash) throw new Error(`--files holds ${clash.path}, which is the name of the revision's own manifest`);
}

function revisionOnTrial(layout: Layout): number | undefined {
  const revision = monitoredRevision(layout);
  if (revision === undefined) return undefined;
  const disk = new InstalledTarget(layout, revision, { warn: () => {} }).read();
  const phase = liveTrial(disk)?.state.phase;
  if (!phase) return disk.live.kind === "foreign" || disk.live.kind === "fallback" ? undefined : revision;
  return phase === "Trial" || phase === "FallingBack" ? revision : undefined;
}
