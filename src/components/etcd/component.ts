import type { Pod } from "../../manifest/pod.ts";
import type { KnownComponent } from "../component.ts";
import type { Program } from "../program.ts";
import { StartUp } from "../start-up.ts";
import { etcdCopy } from "./copy.ts";
import { etcdDataSettings, forcesNewCluster, hasOnlyCommandLine } from "./data.ts";
import { etcdFollowUp, isOverQuota, lacksOnlyQuorum } from "./health.ts";
import { CLIENT_FLAG, etcdListeners } from "./listeners.ts";
import { etcdLog } from "./log.ts";

export function etcd(pod: Pod, program: Program): KnownComponent {
  const listeners = etcdListeners(program);
  return {
    ...program,
    pod,
    listeners,
    clientListeners: listeners.filter(({ flag }) => flag === CLIENT_FLAG),
    copy: etcdCopy(program, listeners),
    startUp: () => new StartUp(etcdLog(program)),
    dataSettings: etcdDataSettings(pod, program),
    storesData: true,
    hasOnlyCommandLine: hasOnlyCommandLine(program),
    whyNeverRestore: forcesNewCluster(program)
      ? "it has --force-new-cluster, which would drop every other member: install a revision without that flag"
      : undefined,
    followUp: (failed) => etcdFollowUp(program, failed),
    isLastingFault: isOverQuota,
    // The API is down without it.
    kubeletWaitsForIt: true,
    whyNotAtFault: (probe) =>
      lacksOnlyQuorum(probe) ? "etcd runs and lacks a quorum: bring the other members back" : undefined,
    whyKeepFile: ({ path, names }) =>
      names.includes("--config-file")
        ? `etcd has run with a changed ${path}, which may name another data directory or other members: fix that file`
        : undefined,
  };
}
