/** The wiring that the monitor and guard share. */
import { setFlagsFromString } from "node:v8";
import type { CredentialSource } from "../kube/credentials.ts";
import { PodLogs } from "../kubelet/pod-logs.ts";
import { strictKubeletVersion } from "../kubelet/version.ts";
import type { Log } from "../monitor/interfaces.ts";
import type { LoopParts } from "../monitor/loop.ts";
import { StatusLog } from "../monitor/status-log.ts";
import { ExitedContainers } from "../probe/exited-containers.ts";
import { LingeringServer } from "../probe/lingering.ts";
import { type NodeAccess, podObserver } from "../probe/observer.ts";
import type { Reports } from "../report/reports.ts";
import type { TargetOptions } from "../store/disk-target.ts";
import type { Args } from "./command.ts";
import * as flags from "./flags.ts";
import { nodeAccessOf } from "./node-access.ts";

/** Writes are synchronous, so a signal never comes in the middle of one. */
export function exitOnSignals(log: Log): void {
  for (const signal of ["SIGTERM", "SIGINT"] as const) {
    process.once(signal, () => {
      log.info({}, `stopping on ${signal}`);
      process.exit(0);
    });
  }
}

/** What a process has once, however many pods it watches. */
export interface Watching {
  args: Args;
  access: NodeAccess;
  reports: Reports;
  stopsLingering: boolean;
}

export function watchingOf(args: Args, log: Log, reports: Reports, defaults: { stopLingering: boolean }): Watching {
  // Otherwise V8 lets the heap grow to four times what is in use before it collects it.
  setFlagsFromString("--heap-growing-percent=30");
  const statusLog = new StatusLog(log);
  const access = nodeAccessOf(args, (problem) => statusLog.note("warn", "runtime", problem));
  return { args, access, reports, stopsLingering: args.get(flags.stopLingering) ?? defaults.stopLingering };
}

type PodParts = Omit<LoopParts, "settings" | "target" | "watchesAfterVerdict"> & { targetOptions: TargetOptions };

/** The parts of one pod's loop. */
export function podPartsOf(watching: Watching, name: string, log: Log, credentials?: CredentialSource): PodParts {
  const { args, access, reports, stopsLingering } = watching;
  const [node, url, nodeIp] = [flags.nodeOf(args), args.get(flags.probeUrl), args.get(flags.nodeIp)];
  const statusLog = new StatusLog(log, (transition) => reports.announce(transition));
  const warn = (topic: string, problem: string | undefined): void => statusLog.note("warn", topic, problem);
  const logs = new PodLogs(flags.podLogsFolderOf(args), node, (problem) => warn("pod logs", problem));
  const observer = podObserver(access, logs, {
    name,
    node,
    nodeIp,
    url,
    credentials,
    warn: (problem) => warn("credentials", problem),
  });
  const runtime = stopsLingering ? access.runtime : undefined;
  const lingering = runtime && new LingeringServer(runtime, (message) => log.info({}, message));
  const exited = access.runtime && new ExitedContainers(access.runtime);
  return {
    name,
    node,
    statusLog,
    probing: { url: url?.href, nodeIp },
    observer: {
      ...observer,
      async probe(pod, question) {
        const answer = await observer.probe(pod, question);
        log.debug(answer, "probed");
        return answer;
      },
    },
    onReplacing: (previous) => lingering?.observe(previous),
    onRestarting: (pod) => void exited?.removeOf(pod),
    targetOptions: {
      warn,
      host: access.host,
      kubeletVersion: () => strictKubeletVersion(access.host),
      logExcerpts: (pod, uid) => logs.excerpts(pod, uid),
    },
  };
}
