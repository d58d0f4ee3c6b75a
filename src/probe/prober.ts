import { knownComponentOf } from "../components/component-of.ts";
import type { CredentialSource, Credentials } from "../kube/credentials.ts";
import { API_SERVER, lastingContainers, type Pod, probesOf } from "../manifest/pod.ts";
import type { Observer, Question } from "../monitor/interfaces.ts";
import { UNVERIFIED } from "../net/checks.ts";
import { KeptConnections } from "../net/kept-connections.ts";
import type { Answer } from "../policy/evidence.ts";
import type { RuntimePods } from "../runtime/runtime-pods.ts";
import { messageOf } from "../text.ts";
import { ApiServerChecks, LOCAL_API_SERVER, onThisNode } from "./api-server.ts";
import { ExecProbes } from "./exec-probes.ts";
import { withFollowUp } from "./follow-up.ts";
import { type ProbeSettings, probedUrls, probeUrl, runManifestProbes, timeoutOf } from "./manifest-probes.ts";
import { nodeAddress, probeAddresses } from "./node-address.ts";
import { servedVersion } from "./served-version.ts";

const VERSION_FRESH_MS = 10_000;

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
  const kept = new KeptConnections();
  const apiServerChecks = new ApiServerChecks(node);
  const usableCredentials = (): Credentials | undefined => {
    if (name !== API_SERVER) return undefined;
    try {
      const usable = credentials?.();
      warn(undefined);
      return usable;
    } catch (error) {
      warn(`${messageOf(error)}; the manifest's own probes stand in until that is fixed`);
      return undefined;
    }
  };
  const settingsFor = (pod: Pod, question: Question): ProbeSettings => ({
    timeoutMs: question.timeoutMs,
    send: question.isRoutine ? (to, options) => kept.request(to, options) : undefined,
    async addresses() {
      const podIp = runtimePods?.podIp(question.uid);
      return podIp ? [podIp] : probeAddresses(pod, await nodeAddress(node, nodeIp));
    },
    exec: execProbes && ((check, limitMs) => execProbes.run(check, question.uid, limitMs)),
  });

  const urlsOf = async (pod: Pod, question: Question): Promise<URL[]> =>
    url ? [url] : probedUrls(pod, settingsFor(pod, question));

  async function ask(pod: Pod, question: Question): Promise<Answer> {
    const settings = settingsFor(pod, question);
    // A check that stands in for the pod's probes is as patient as they are.
    const timeoutMs = timeoutOf(lastingContainers(pod).flatMap(probesOf), question.timeoutMs);
    if (url) return probeUrl(url, timeoutMs);
    const usable = usableCredentials();
    if (usable) return apiServerChecks.check(usable, pod, { ...question, ...settings, timeoutMs });
    const answer = await runManifestProbes(pod, settings);
    // An API server that was meant to be checked with credentials is known to be at the usual address.
    const standIn = answer.kind === "unprobeable" && name === API_SERVER && credentials;
    return standIn ? probeUrl(new URL("/readyz", LOCAL_API_SERVER), timeoutMs) : answer;
  }

  async function askVersion(pod: Pod, question: Question): Promise<string | undefined> {
    const settings = settingsFor(pod, question);
    const usable = url ? undefined : usableCredentials();
    if (usable) return servedVersion(await onThisNode(usable, pod, settings));
    const urls = await urlsOf(pod, question);
    return servedVersion(urls.map((server) => ({ server, tls: UNVERIFIED })));
  }

  // Each question costs a TLS handshake, and a pod that goes on giving the same answer has the same version.
  let asked: { of: string; at: number; version?: string } | undefined;
  return async (pod, question) => {
    const answer = await withFollowUp(await ask(pod, question), pod, question, () => urlsOf(pod, question));
    const component = knownComponentOf(pod);
    const serves = answer.kind === "healthy" || (answer.kind === "unhealthy" && answer.contact === "answered");
    if (!question.wantsVersion || !serves || !component?.servesVersion || component.taggedVersion) {
      asked = undefined;
      return answer;
    }
    const of = `${question.uid} ${component.container.image} ${answer.kind === "unhealthy" ? answer.status : 200}`;
    if (asked?.of !== of || performance.now() - asked.at > VERSION_FRESH_MS) {
      asked = { of, at: performance.now(), version: await askVersion(pod, question) };
    }
    return { ...answer, version: asked.version };
  };
}
