import { messageOf } from "../text.ts";
import { type Node, problem, type Result } from "./check.ts";
import { checkKubeletAccess, checkMovedManifests } from "./cluster-checks.ts";
import { checkCertificates, checkFiles } from "./file-checks.ts";
import { checkGuard, checkGuardImage } from "./guard-checks.ts";
import { checkDisk, checkKubelet, checkLogs, checkRuntime, checkStaticPodPath } from "./node-checks.ts";
import { checkFallbackTargets, checkPods, checkStrayFiles, checkSymlinks } from "./pod-checks.ts";
import { type StaticPods, staticPodsOf } from "./static-pods.ts";
import { checkSurge } from "./surge-checks.ts";

type Check = (node: Node, found: StaticPods) => Result | Result[] | Promise<Result | Result[]>;

/** The names are public. */
const CHECKS: Record<string, Check> = {
  guard: checkGuard,
  kubelet: checkKubelet,
  "kubelet-access": checkKubeletAccess,
  "manifests-dir": checkStaticPodPath,
  runtime: checkRuntime,
  logs: checkLogs,
  pod: checkPods,
  "moved-manifests": checkMovedManifests,
  "last-known-good": checkFallbackTargets,
  "stray-files": checkStrayFiles,
  symlink: checkSymlinks,
  files: checkFiles,
  certificates: checkCertificates,
  surge: checkSurge,
  disk: checkDisk,
  image: checkGuardImage,
};

/** A check that cannot be made is a problem, and does not stop the others. */
export async function runChecks(node: Node): Promise<({ check: string } & Result)[]> {
  const found = await staticPodsOf(node);
  const results = await Promise.all(
    Object.entries(CHECKS).map(async ([check, run]) => {
      try {
        return [await run(node, found)].flat().map((result) => ({ check, ...result }));
      } catch (error) {
        return { check, ...problem(`it cannot be checked: ${messageOf(error)}`, "Run doctor as root, on the node.") };
      }
    }),
  );
  return results.flat();
}
