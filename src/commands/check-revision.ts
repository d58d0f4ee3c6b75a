import { posix } from "node:path";
import type { Plan } from "../install/plan.ts";
import { isWithin } from "../manifest/mounts.ts";
import type { Pod } from "../manifest/pod.ts";
import { withStagedFolder } from "../rehearsal/copy-files.ts";
import { writeRevisionFiles } from "../store/revision-store.ts";
import type { Args } from "./command.ts";
import { exitCodeOf, printRehearsal, type Report, runRehearsal } from "./rehearsing.ts";

/** Rehearses a revision without storing it, since one that is stored could become a fallback target. Gives an exit code. */
export async function checkRevision(args: Args, plan: Plan): Promise<number> {
  const { layout, revision, manifest, files, alreadyStored } = plan;
  const folder = layout.revisionFolder(revision);
  const rehearseStaged = async (staged: string): Promise<Report> => {
    const report = await runRehearsal(args, Buffer.from(JSON.stringify(remounted(manifest.pod, folder, staged))));
    return JSON.parse(JSON.stringify(report).replaceAll(staged, folder));
  };
  const report = alreadyStored
    ? await runRehearsal(args, manifest.bytes)
    : await withStagedFolder(
        layout.folders.manifests,
        (staged) => writeRevisionFiles(staged, layout, manifest.bytes, files),
        rehearseStaged,
      );
  printRehearsal(report);
  return exitCodeOf(report);
}

function remounted(pod: Pod, from: string, to: string): Pod {
  const volumes = pod.spec.volumes?.map((volume) => {
    const path = posix.resolve("/", volume.hostPath?.path ?? "");
    if (!isWithin(path, from)) return volume;
    return { ...volume, hostPath: { ...volume.hostPath, path: posix.join(to, posix.relative(from, path)) } };
  });
  return { ...pod, spec: { ...pod.spec, volumes } };
}
