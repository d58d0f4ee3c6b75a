import type { CredentialSource, Credentials } from "../kube/credentials.ts";
import { API_SERVER, lastingContainers, probesOf } from "../manifest/pod.ts";
import type { Observer } from "../monitor/interfaces.ts";
import { messageOf } from "../text.ts";
import { checkApiServer, LOCAL_API_SERVER } from "./api-server.ts";
import { type ProbeSettings, probeUrl, runManifestProbes, timeoutOf } from "./manifest-probes.ts";
import { nodeAddress, probeAddresses } from "./node-address.ts";
import { ExecProbes } from "./runtime/exec-probes.ts";
import type { RuntimePods } from "./runtime/runtime-pods.ts";

export interface ProberOptions {
  name: string;
  node: string;
  nodeIp?: string;
  url?: URL;
  credentials?: CredentialSource;
  /** Gives exec probes their containers, and a pod with a network of its own its address. It must be read first. */
  runtimePods?: RuntimePods;
  warn(problem: string | undefined): void;
}

/** Chooses, each time anew, the best way there is to ask a pod how it is. */
export function prober({ name, node, nodeIp, url, credentials, runtimePods, warn }: ProberOptions): Observer["probe"] {
  const execProbes = runtimePods && new ExecProbes(runtimePods);
  const usableCredentials = (): Credentials | undefined => {
    try {
      const usable = credentials?.();
      warn(undefined);
      return usable;
    } catch (error) {
      warn(`${messageOf(error)}; the manifest's own probes stand in until that is fixed`);
      return undefined;
    }
  };
  return async (pod, question) => {
    const settings: ProbeSettings = {
      timeoutMs: question.timeoutMs,
      async addresses() {
        const podIp = runtimePods?.podIp(question.uid);
        return podIp ? [podIp] : probeAddresses(pod, await nodeAddress(node, nodeIp));
      },
      exec: execProbes && ((check, limitMs) => execProbes.run(check, question.uid, limitMs)),
    };
    // A check that stands in for the pod's probes is as patient as they are.
    const timeoutMs = timeoutOf(lastingContainers(pod).flatMap(probesOf), question.timeoutMs);
    if (url) return probeUrl(url, timeoutMs);
    const usable = name === API_SERVER ? usableCredentials() : undefined;
    if (usable) return checkApiServer(usable, node, pod, { ...question, ...settings, timeoutMs });
    const answer = await runManifestProbes(pod, settings);
    // An API server that was meant to be checked with credentials is known to be at the usual address.
    const standIn = answer.kind === "unprobeable" && name === API_SERVER && credentials;
    return standIn ? probeUrl(new URL("/readyz", LOCAL_API_SERVER), timeoutMs) : answer;
  };
}
