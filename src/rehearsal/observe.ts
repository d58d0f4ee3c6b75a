import { setTimeout as sleep } from "node:timers/promises";
import { PodLogs } from "../kubelet/pod-logs.ts";
import type { Pod } from "../manifest/pod.ts";
import type { Run } from "../policy/evidence.ts";
import { RuntimeUnavailable } from "../runtime/connection.ts";
import type { Context } from "./node.ts";

const POLL_MS = 150;
/** A kubelet that misses a file's event finds it at its next scan, within 20 s. */
const PICK_UP_MS = { up: 45_000, unknown: 25_000 };

/** A copy's containers that have been started, by name. */
export type Runs = Record<string, Partial<Run> | undefined>;

export const KUBELET_DOWN = "the kubelet is not running";

/** Reports on a copy again and again until the time is up, and throws if no kubelet takes it. */
export async function* observe(copy: Pod, context: Context, timeoutMs = context.timeoutMs): AsyncGenerator<Runs> {
  let logProblem: string | undefined;
  const logs = new PodLogs(context.podLogsDir, context.name, (problem) => {
    logProblem = problem;
  });
  const began = performance.now();
  let isTaken = false;
  while (performance.now() - began < timeoutMs) {
    const [logged] = logs.read(copy) ?? [];
    const statuses = await statusesOf(copy, context);
    const runs: Runs = {};
    for (const { name } of copy.spec.containers) {
      const [run, status] = [logged?.containers[name]?.[0], statuses.get(name)];
      if (run || status) runs[name] = { ...run, status };
    }
    isTaken ||= logged !== undefined || statuses.size > 0;
    yield runs;
    if (!isTaken) {
      const kubelet = await context.kubelet.state();
      if (kubelet === "down") throw new Error(KUBELET_DOWN);
      if (performance.now() - began > Math.min(PICK_UP_MS[kubelet], timeoutMs - 2 * POLL_MS)) {
        const limit = timeoutMs < PICK_UP_MS[kubelet] ? ` within ${timeoutMs / 1000} s (--check-timeout)` : "";
        throw new Error(`no kubelet started the copy${limit}: ${logProblem ?? advice(kubelet, context)}`);
      }
    }
    await sleep(POLL_MS);
  }
}

function advice(kubelet: "up" | "unknown", { manifestsDir, name }: Context): string {
  const settings = `read ${manifestsDir} and call this node ${name}`;
  return kubelet === "up"
    ? `its log says why, if it refuses the manifest or cannot mount a volume. Does it ${settings}?`
    : `does one run, ${settings}?`;
}

async function statusesOf(copy: Pod, { runtime }: Context): Promise<Map<string, Run["status"]>> {
  try {
    const containers = (await runtime?.containers(copy)) ?? [];
    const statuses = containers.map(async ({ id, name }) => [name, (await runtime?.status(id))?.status] as const);
    return new Map(await Promise.all(statuses));
  } catch (error) {
    if (error instanceof RuntimeUnavailable) return new Map();
    throw error;
  }
}
