import type { CredentialSource, Credentials } from "../kube/credentials.ts";
import { API_SERVER, lastingContainers, runnableProbes } from "../manifest/pod.ts";
import type { Senses } from "../monitor/ports.ts";
import { messageOf } from "../text.ts";
import { checkApiServer, LOCAL_API_SERVER } from "./api-server.ts";
import { type ProbeSettings, probeUrl, runManifestProbes, timeoutOf } from "./manifest-probes.ts";
import { nodeAddress, probeAddresses } from "./node-address.ts";

export interface ProberOptions {
  name: string;
  node: string;
  nodeIp?: string;
  url?: URL;
  credentials?: CredentialSource;
  warn(problem: string | undefined): void;
}

/** Chooses, each time anew, the best way there is to ask a pod how it is. */
export function prober({ name, node, nodeIp, url, credentials, warn }: ProberOptions): Senses["probe"] {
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
      addresses: async () => probeAddresses(pod, await nodeAddress(node, nodeIp)),
    };
    // A check that stands in for the pod's probes is as patient as they are.
    const timeoutMs = timeoutOf(lastingContainers(pod).flatMap(runnableProbes), question.timeoutMs);
    if (url) return probeUrl(url, timeoutMs);
    const usable = name === API_SERVER ? usableCredentials() : undefined;
    if (usable) return checkApiServer(usable, node, pod, { ...question, ...settings, timeoutMs });
    const answer = await runManifestProbes(pod, settings);
    // An API server that was meant to be checked with credentials is known to be at the usual address.
    const standIn = answer.kind === "unprobeable" && name === API_SERVER && credentials;
    return standIn ? probeUrl(new URL("/readyz", LOCAL_API_SERVER), timeoutMs) : answer;
  };
}
