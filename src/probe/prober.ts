import type { CredentialSource, Credentials } from "../kube/credentials.ts";
import { API_SERVER } from "../manifest/pod.ts";
import type { Senses } from "../monitor/ports.ts";
import { messageOf } from "../text.ts";
import { checkApiServer, LOCAL_API_SERVER } from "./api-server.ts";
import { probeUrl, runManifestProbes } from "./manifest-probes.ts";

export interface ProberOptions {
  name: string;
  node: string;
  url?: URL;
  credentials?: CredentialSource;
  warn(problem: string | undefined): void;
}

/** Chooses, each time anew, the best way there is to ask a pod how it is. */
export function prober({ name, node, url, credentials, warn }: ProberOptions): Senses["probe"] {
  const usableCredentials = (): Credentials | undefined => {
    try {
      const usable = credentials?.();
      warn(undefined);
      return usable;
    } catch (error) {
      warn(`${messageOf(error)}; the manifest's own probes stand in until that is mended`);
      return undefined;
    }
  };
  return async (pod, question) => {
    if (url) return probeUrl(url, question.timeoutMs);
    const usable = name === API_SERVER ? usableCredentials() : undefined;
    if (usable) return checkApiServer(usable, node, pod, question);
    const answer = await runManifestProbes(pod, question.timeoutMs);
    // An API server that was meant to be checked with credentials is known to be at the usual address.
    const standIn = answer.kind === "unprobeable" && name === API_SERVER && credentials;
    return standIn ? probeUrl(new URL("/readyz", LOCAL_API_SERVER), question.timeoutMs) : answer;
  };
}
