import { accessSync, constants, existsSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode } from "../fs/files.ts";
import { kubeletSettings } from "../kubelet/config.ts";
import { PodLogs } from "../kubelet/pod-logs.ts";
import { folderInUse } from "../kubelet/static-pod-path.ts";
import { messageOf } from "../text.ts";
import { type Node, ok, problem, type Result, skipped } from "./check.ts";
import type { StaticPods } from "./static-pods.ts";

const MIB = 1024 * 1024;
/** Room for a few revisions, with their files and the failed pods' logs. */
const MIN_FREE_MIB = 100;
const MIN_FREE_INODES = 1000;
const KUBELET_PATIENCE_MS = 3500;

export async function checkKubelet({ kubelet, host }: Node): Promise<Result> {
  if (!kubelet) return skipped("--kubelet-health-url is none");
  if (Number(kubeletSettings(host)?.healthzPort) === 0) return skipped("the kubelet's health endpoint is turned off");
  // `state` does not wait for a slow answer.
  const deadline = performance.now() + KUBELET_PATIENCE_MS;
  while ((await kubelet.state()) === "unknown" && performance.now() < deadline) await sleep(100);
  if ((await kubelet.state()) === "up") return ok("the kubelet is up");
  return problem(
    "the kubelet does not answer, so neither an edit nor a fallback would take effect",
    "Run `systemctl restart kubelet`. If its health endpoint has moved or is off, give guard --kubelet-health-url.",
  );
}

export function checkStaticPodPath(node: Node, { pods }: StaticPods): Result {
  const { manifests } = node.folders;
  const fix = "Give guard the kubelet's staticPodPath as --manifests-dir.";
  if (!existsSync(manifests)) return problem(`there is no folder ${manifests}`, fix);
  const inUse = folderInUse(node.host, manifests);
  if (inUse?.problem) return problem(inUse.problem, `Correct the kubelet's staticPodPath, and restart it. Or: ${fix}`);
  if (inUse) return ok(`the kubelet reads ${manifests}`);
  // Some distributions give the kubelet its settings in ways that leave no file to read.
  const logs = new PodLogs(node.podLogsFolder, node.name, () => {});
  return pods.some(({ pod }) => pod && logs.read(pod)?.length)
    ? ok(`the kubelet runs the pods of ${manifests}`)
    : problem(`nothing shows that the kubelet reads ${manifests}`, fix);
}

export async function checkRuntime({ runtime }: Node): Promise<Result> {
  if (!runtime) return skipped("--runtime-endpoint is none, so verdicts come from the logs and probes");
  try {
    // Any question will do.
    await runtime.hasImage("localhost/startup-monitor");
    return ok("the container runtime answers");
  } catch (error) {
    return problem(messageOf(error), "Start the runtime, or give guard its socket as --runtime-endpoint.");
  }
}

export function checkLogs({ podLogsFolder, name }: Node, { pods }: StaticPods): Result {
  const warnings = new Set<string | undefined>();
  const logs = new PodLogs(podLogsFolder, name, (warning) => warnings.add(warning));
  for (const { pod } of pods) if (pod) logs.read(pod);
  if (warnings.size === 0) return skipped("there is no pod whose logs to read");
  const warning = [...warnings].find(Boolean);
  return warning
    ? problem(warning, "Give guard the kubelet's podLogsDir as --pod-logs-dir, and the node's name as --node-name.")
    : ok(`the pods' logs in ${podLogsFolder} can be read`);
}

export function checkDisk({ folders }: Node): Result[] {
  const rooms = [folders.manifests, folders.resources].map((folder) => {
    const existing = nearestExisting(folder);
    const { bavail, bsize, files, ffree } = statfsSync(existing);
    // Some file systems have no fixed number of inodes, and report none.
    return { folder, existing, mib: Math.floor((bavail * bsize) / MIB), hasInodes: !files || ffree >= MIN_FREE_INODES };
  });
  const problems = rooms.flatMap(({ folder, existing, mib, hasInodes }) => {
    try {
      accessSync(existing, constants.W_OK);
    } catch (error) {
      return problem(
        `${folder} cannot be written (${errorCode(error)})`,
        "Mount it read-write, and run doctor as root.",
      );
    }
    if (mib >= MIN_FREE_MIB && hasInodes) return [];
    const lack = hasInodes ? `only ${mib} MiB free` : "hardly any inodes free";
    return problem(
      `${folder} has ${lack}`,
      "Make room on its disk. `startup-monitor prune --keep=5` removes old revisions.",
    );
  });
  return problems.length > 0 ? problems : [ok(`${Math.min(...rooms.map(({ mib }) => mib))} MiB are free`)];
}

function nearestExisting(path: string): string {
  return existsSync(path) ? path : nearestExisting(dirname(path));
}
