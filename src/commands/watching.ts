/** The wiring that the monitor and guard share. */
import { now } from "../fs/clock.ts";
import type { Surroundings } from "../fs/disk-target.ts";
import type { CredentialSource } from "../kube/credentials.ts";
import { Narrator } from "../monitor/narrator.ts";
import type { Log, Senses } from "../monitor/ports.ts";
import { PodLogs } from "../probe/pod-logs.ts";
import { prober } from "../probe/prober.ts";
import type { Reports } from "../report/reports.ts";
import type { Args } from "./command.ts";
import * as flags from "./flags.ts";

/** Writes are synchronous, so a signal never comes in the middle of one. */
export function exitOnSignals(log: Log): void {
  for (const signal of ["SIGTERM", "SIGINT"] as const) {
    process.once(signal, () => {
      log.info({}, `stopping on ${signal}`);
      process.exit(0);
    });
  }
}

export interface Watch {
  narrator: Narrator;
  senses: Senses;
  surroundings: Surroundings;
}

export function watchOf(args: Args, name: string, log: Log, reports: Reports, credentials?: CredentialSource): Watch {
  const node = flags.nodeOf(args);
  const narrator = new Narrator(log, (transition) => reports.announce(transition));
  const warn = (topic: string, problem: string | undefined): void => narrator.note("warn", topic, problem);
  const logs = new PodLogs(args.need(flags.podLogsDir), node, (problem) => warn("pod logs", problem));
  const url = args.get(flags.probeUrl);
  const nodeIp = args.get(flags.nodeIp);
  const probe = prober({ name, node, nodeIp, url, credentials, warn: (problem) => warn("credentials", problem) });
  return {
    narrator,
    senses: {
      now,
      logs: (pod) => logs.read(pod),
      async probe(pod, question) {
        const answer = await probe(pod, question);
        log.debug(answer, "probed");
        return answer;
      },
    },
    surroundings: { warn, logExcerpts: (pod, uid) => logs.excerpts(pod, uid) },
  };
}
