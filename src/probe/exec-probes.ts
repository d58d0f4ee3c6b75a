import { cause } from "../manifest/cause.ts";
import { expandReferences } from "../manifest/command-line.ts";
import type { Container, Probe } from "../manifest/pod.ts";
import { type Failure, refusal } from "../net/checks.ts";
import { grpcMessageOf } from "../net/grpc-status.ts";
import { RuntimeUnavailable } from "../runtime/connection.ts";
import { quotable } from "../runtime/cri.ts";
import type { RuntimePods } from "../runtime/runtime-pods.ts";

/** The kubelet's default period, and the longest that a pass is reused here. */
const PERIOD_SECONDS = 10;

/** Undefined for a pass. */
export type ExecOutcome = Failure | "notRun" | undefined;

export interface ExecCheck {
  container: Container;
  probe: Probe;
  reason: string;
}

interface Result {
  containerId: string;
  uid: string;
  at: number;
  outcome: ExecOutcome;
}

/** Runs one pod's exec probes through the runtime. */
export class ExecProbes {
  /** By container and command. A manifest's next revision has other containers, and so replaces these. */
  #latest = new Map<string, Result>();

  constructor(private readonly pods: RuntimePods) {}

  /** `uid` is the pod to run it in. Without one, it runs in the container that was made last. */
  async run(check: ExecCheck, uid: string | undefined, timeoutMs: number): Promise<ExecOutcome> {
    const { container, probe } = check;
    const key = JSON.stringify([container.name, probe.exec?.command]);
    const latest = this.#latest.get(key);
    // A runtime that goes away must not turn a pod that was failing into one with no probe, which could pass.
    const standing = (latest && latest.uid === (uid ?? latest.uid) && latest.outcome) || "notRun";
    const running = this.pods.running();
    if (!running) return standing;
    const target = running.findLast((each) => each.name === container.name && each.uid === (uid ?? each.uid));
    if (!target) {
      const message = `container ${container.name} is not running`;
      return { kind: "unhealthy", cause: cause(check.reason, message), contact: "refused" };
    }
    // A command can be dear, such as kubectl, so one that passes is run no more often than the kubelet runs it.
    const periodMs = Math.min(probe.periodSeconds || PERIOD_SECONDS, PERIOD_SECONDS) * 1000;
    if (latest?.containerId === target.id && !latest.outcome && performance.now() - latest.at < periodMs) return;
    try {
      const outcome = await this.#exec(target.id, check, timeoutMs);
      this.#latest = new Map([...this.#latest].filter(([, result]) => result.uid === target.uid));
      this.#latest.set(key, { containerId: target.id, uid: target.uid, at: performance.now(), outcome });
      return outcome;
    } catch {
      return standing;
    }
  }

  /** Throws only if the runtime cannot be asked. */
  async #exec(containerId: string, { container, probe, reason }: ExecCheck, timeoutMs: number): Promise<ExecOutcome> {
    const what = `the exec probe of container ${container.name}`;
    try {
      const result = await this.pods.runtime.exec(containerId, commandOf(container, probe), timeoutMs);
      if (!result) return { kind: "unhealthy", cause: cause(reason, `${what} did not end in time`), contact: "hung" };
      const { code, output } = result;
      return code === 0 ? undefined : refusal(reason, `${what} exited with code ${code}${output && `: ${output}`}`);
    } catch (error) {
      if (error instanceof RuntimeUnavailable) throw error;
      // The kubelet restarts nothing for a liveness probe that it cannot run, and the pod works on.
      if (probe === container.livenessProbe) return "notRun";
      return refusal(reason, `${what} could not be run: ${quotable(grpcMessageOf(error))}`);
    }
  }
}

/** In a probe, the kubelet fills in `$(NAME)` only from values that are written in the manifest. */
function commandOf(container: Container, { exec }: Probe): string[] {
  const env = new Map((container.env ?? []).map(({ name = "", value }) => [name, String(value ?? "")]));
  return (exec?.command ?? []).map((word) => expandReferences(String(word), env, { name: container.name }));
}
