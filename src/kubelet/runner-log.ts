/** Behind kube-log-runner, a program's last words are in a file of the node, and its pod's log may have none. */
import { ownStats, readRange } from "../fs/files.ts";
import type { HostFiles } from "../fs/host-files.ts";
import { logRunnerOf } from "../manifest/log-runner.ts";
import { hostPathOf } from "../manifest/mounts.ts";
import type { Pod } from "../manifest/pod.ts";
import type { LastError, PodInstance, Run } from "../policy/evidence.ts";
import { isStatement, lastErrorOf, STATEMENTS_KEPT } from "./last-error.ts";

const TAIL_BYTES = 64 * 1024;

export function withRunnerLogs(instance: PodInstance, pod: Pod, host: HostFiles): PodInstance {
  const containers = { ...instance.containers };
  for (const container of pod.spec.containers) {
    const logFile = logRunnerOf(container)?.logFile;
    const onHost = logFile && hostPathOf(pod, container, logFile);
    const path = onHost && host.locate(onHost);
    const runs = containers[container.name] ?? [];
    const found = path && runs.some((run) => endedSilently(run, runs)) && lastErrorIn(path);
    if (!found) continue;
    // Every start writes to the same file, so its line proves nothing of any one's command line.
    const lastError = { ...found, kind: found.kind === "usage" ? "fatal" : found.kind };
    containers[container.name] = runs.map((run) => (endedSilently(run, runs) ? { ...run, lastError } : run));
  }
  return { ...instance, containers };
}

function endedSilently(run: Run, runs: Run[]): boolean {
  return !run.lastError && (run.status?.kind === "exited" || run !== runs.at(-1));
}

function lastErrorIn(path: string): LastError | undefined {
  try {
    const stats = ownStats(path);
    if (!stats?.isFile()) return undefined;
    const tail = readRange(path, Math.max(0, stats.size - TAIL_BYTES), TAIL_BYTES).toString();
    const statements = tail.split("\n").filter(isStatement).slice(-STATEMENTS_KEPT);
    return lastErrorOf(statements.slice(-1)) ?? lastErrorOf(statements);
  } catch {
    return undefined;
  }
}
