import { now } from "../fs/clock.ts";
import type { HostFiles } from "../fs/host-files.ts";
import type { KubeletHealth } from "../kubelet/health.ts";
import type { PodLogs } from "../kubelet/pod-logs.ts";
import { withRunnerLogs } from "../kubelet/runner-log.ts";
import type { Observer } from "../monitor/interfaces.ts";
import type { Runtime } from "../runtime/cri.ts";
import { RuntimePods } from "../runtime/runtime-pods.ts";
import { hasWrittenSince, madeAt } from "./host-writes.ts";
import { Obstacles } from "./obstacles.ts";
import { type ProberOptions, prober } from "./prober.ts";

/** What all the pods that one process watches have in common. */
export interface NodeAccess {
  host: HostFiles;
  kubelet: KubeletHealth;
  runtime?: Runtime;
}

/** Joins every source of evidence about one static pod. */
export function podObserver({ host, kubelet, runtime }: NodeAccess, logs: PodLogs, options: ProberOptions): Observer {
  const runtimePods = runtime && new RuntimePods(runtime);
  const probe = prober({ ...options, runtimePods });
  const obstacles = new Obstacles(host, () => (runtimePods?.hasShownPod ? runtime : undefined));
  return {
    now,
    async pods(pod) {
      const logged = logs.read(pod);
      const pods = runtimePods ? await runtimePods.read(pod, logged) : logged;
      for (const run of pods?.flatMap(({ containers }) => Object.values(containers).flat()) ?? []) {
        kubelet.sawContainerStart(run.startedAt);
      }
      return pods?.map((instance) => withRunnerLogs(instance, pod, host));
    },
    async probe(pod, question) {
      const answer = await probe(pod, question);
      if (answer.kind === "unhealthy") runtimePods?.suspect();
      return answer;
    },
    obstacles: async (pod, context) => obstacles.find(pod, context),
    kubelet: () => kubelet.state(),
    madeAt: (folder) => madeAt(folder, host),
    hasWritten: (folders, since) => hasWrittenSince(folders, since, host),
  };
}
