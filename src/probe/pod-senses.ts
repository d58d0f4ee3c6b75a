import type { HostFiles } from "../fs/host-files.ts";
import type { Pod } from "../manifest/pod.ts";
import type { Question } from "../monitor/ports.ts";
import type { Answer, KubeletState, Obstacle, PodInstance } from "../policy/evidence.ts";
import type { KubeletHealth } from "./kubelet-health.ts";
import { type ObstacleContext, Obstacles } from "./obstacles.ts";
import type { PodLogs } from "./pod-logs.ts";
import { type ProberOptions, prober } from "./prober.ts";
import type { Runtime } from "./runtime/cri.ts";
import { RuntimePods } from "./runtime/runtime-pods.ts";

/** What all the pods that one process watches have in common. */
export interface NodeAccess {
  host: HostFiles;
  kubelet: KubeletHealth;
  runtime?: Runtime;
}

export interface PodSenses {
  pods(pod: Pod): Promise<PodInstance[] | undefined>;
  probe(pod: Pod, question: Question & { uid?: string }): Promise<Answer>;
  obstacles(pod: Pod, context: ObstacleContext): Promise<Obstacle[]>;
  kubelet(): Promise<KubeletState>;
}

/** Joins every source of evidence about one static pod. */
export function podSenses({ host, kubelet, runtime }: NodeAccess, logs: PodLogs, options: ProberOptions): PodSenses {
  const runtimePods = runtime && new RuntimePods(runtime);
  const probe = prober({ ...options, runtimePods });
  const obstacles = new Obstacles(host, () => (runtimePods?.hasShownPod ? runtime : undefined));
  return {
    async pods(pod) {
      const logged = logs.read(pod);
      const pods = runtimePods ? await runtimePods.read(pod, logged) : logged;
      for (const run of pods?.flatMap(({ containers }) => Object.values(containers).flat()) ?? []) {
        kubelet.sawContainerStart(run.startedAt);
      }
      return pods;
    },
    async probe(pod, question) {
      const answer = await probe(pod, question);
      if (answer.kind === "unhealthy") runtimePods?.suspect();
      return answer;
    },
    obstacles: async (pod, context) => obstacles.find(pod, context),
    kubelet: () => kubelet.state(),
  };
}
