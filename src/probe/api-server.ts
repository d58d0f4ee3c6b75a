import { Api, type ApiPod, HttpError, isReady, MIRROR_OF } from "../kube/api.ts";
import { type Credentials, certifiedAs } from "../kube/credentials.ts";
import { namespaceOf, type Pod, revisionLabel } from "../manifest/pod.ts";
import type { Question } from "../monitor/interfaces.ts";
import { type Failure, failureOf, maxBodyBytes, refusal, withoutQuery, wrongStatus } from "../net/checks.ts";
import { Connection } from "../net/http.ts";
import { KEPT_TIMEOUT_MS, MAX_AGE_MS } from "../net/kept-connections.ts";
import type { Answer } from "../policy/evidence.ts";
import { messageOf } from "../text.ts";
import { atFirstListener, isHurried, type ProbeSettings, probedUrls } from "./manifest-probes.ts";

export const LOCAL_API_SERVER = "https://localhost:6443";

/** These depend on other components, which may be waiting for this one. */
const EXCLUDED = [
  "api-openshift-apiserver-available",
  "api-openshift-oauth-apiserver-available",
  "poststarthook/openshift.io-openshift-apiserver-reachable",
  "poststarthook/openshift.io-oauth-apiserver-reachable",
];
const VERBOSE = `?verbose=true${EXCLUDED.map((check) => `&exclude=${check}`).join("")}`;

const HEALTH_CHECKS = [
  { path: "/healthz/etcd", reason: "EtcdUnhealthy" },
  { path: `/healthz${VERBOSE}`, reason: "Unhealthy" },
  { path: `/readyz${VERBOSE}`, reason: "NotReady" },
];

type ApiQuestion = Question & ProbeSettings;

/** OpenShift's checks of kube-apiserver. A TLS handshake for each request, or each turn, would be most of their cost. */
export class ApiServerChecks {
  /** The connection on which a server has said no. It can only confirm that: any other answer is asked for again. */
  #kept?: { connection: Connection; server: URL; failure: Failure; uid?: string; until: number };

  constructor(private readonly node: string) {}

  async check(given: Credentials, pod: Pod, question: ApiQuestion): Promise<Answer> {
    const confirmed = await this.#confirm(given, question);
    if (confirmed) return confirmed;
    this.#kept?.connection.close();
    this.#kept = undefined;
    return atFirstListener(await onThisNode(given, pod, question), (each) => this.#checkAnew(each, pod, question));
  }

  async #confirm(given: Credentials, { uid, timeoutMs }: ApiQuestion): Promise<Failure | undefined> {
    const kept = this.#kept;
    if (!kept || kept.uid !== uid || performance.now() > kept.until) return undefined;
    const { connection, server, failure } = kept;
    const again = await checkHealth(connection, { ...given, server }, Math.min(timeoutMs, KEPT_TIMEOUT_MS));
    return again?.cause.reason === failure.cause.reason && again.status === failure.status ? again : undefined;
  }

  /** The mirror pod lags, so it is asked only when nothing else names the pod. */
  async #checkAnew(credentials: Credentials, pod: Pod, question: ApiQuestion): Promise<Answer> {
    const { server, tls } = credentials;
    const { timeoutMs, proven, uid } = question;
    const connection = new Connection(server, tls);
    if (isHurried(timeoutMs)) connection.expireIn(timeoutMs);
    try {
      const api = new Api(() => credentials, timeoutMs, connection.request.bind(connection));
      const mirror = proven ? undefined : await findMirror(api, this.node, pod);
      if (mirror && "cause" in mirror) return mirror;
      const failure = await checkHealth(connection, credentials, timeoutMs);
      if (failure?.contact === "answered") {
        this.#kept = { connection, server, failure, uid, until: performance.now() + MAX_AGE_MS };
      }
      if (failure) return failure;
      if (mirror && !isReady(mirror)) {
        // OpenShift spells the reason so, and operators match on it.
        return wrongMirror("PodNodReady", `the mirror pod is ${mirror.status?.phase ?? "Pending"}, and not Ready`);
      }
      return { kind: "healthy", identified: mirror !== undefined };
    } finally {
      if (this.#kept?.connection !== connection) connection.close();
    }
  }
}

async function checkHealth(
  connection: Connection,
  { server, headers }: Credentials,
  timeoutMs: number,
): Promise<Failure | undefined> {
  for (const { path, reason } of HEALTH_CHECKS) {
    const url = new URL(path, server);
    try {
      const response = await connection.request(url, { headers, timeoutMs, maxBytes: maxBodyBytes });
      if (response.status !== 200) return wrongStatus(reason, url, response);
    } catch (error) {
      return failureOf(withoutQuery(url), error);
    }
  }
  return undefined;
}

/** A kubeconfig may name a load balancer, behind which another node would answer for this one. */
export async function onThisNode(credentials: Credentials, pod: Pod, settings: ProbeSettings): Promise<Credentials[]> {
  const { server } = credentials;
  if (/^(localhost|127(\.\d+){3}|\[::1\])$/.test(server.hostname)) return [credentials];
  const probed = (await probedUrls(pod, settings)).filter(({ protocol }) => protocol === "https:");
  const origins = probed.length > 0 ? probed.map(({ origin }) => origin) : [LOCAL_API_SERVER];
  const isNamed = credentials.tls.servername || credentials.tls.checkServerIdentity;
  const tls = isNamed ? credentials.tls : { ...credentials.tls, ...certifiedAs(server.hostname) };
  return origins.map((origin) => ({ ...credentials, server: new URL(origin), tls }));
}

async function findMirror(api: Api, node: string, pod: Pod): Promise<ApiPod | Failure> {
  const query: Record<string, string> =
    pod.metadata.labels?.apiserver === "true"
      ? { labelSelector: "apiserver=true" }
      : { fieldSelector: `metadata.name=${pod.metadata.name}-${node}` };
  try {
    const pods = await api.list<ApiPod>({ apiVersion: "v1", resource: "pods", namespace: namespaceOf(pod) }, query);
    const [mirror, ...others] = pods.filter(({ spec }) => spec?.nodeName === node);
    if (!mirror) return wrongMirror("PodNotRunning", `the API has no mirror pod for the node ${node} yet`);
    if (others.length > 0) return refusal("PodListError", `the API has ${others.length + 1} such pods on ${node}`);
    return mismatch(mirror, pod) ?? mirror;
  } catch (error) {
    if (error instanceof HttpError) return { ...refusal("PodListError", error.message), status: error.status };
    return error instanceof SyntaxError
      ? refusal("PodListError", messageOf(error))
      : failureOf("listing the mirror pod", error);
  }
}

function mismatch({ metadata }: ApiPod, pod: Pod): Failure | undefined {
  const [wanted, found] = [revisionLabel(pod), metadata.labels?.revision];
  if (wanted !== undefined && !/^\d+$/.test(found ?? "")) {
    return wrongMirror("InvalidPod", `the mirror pod ${metadata.name} has no valid revision label`);
  }
  if (wanted !== undefined && Number(found) !== wanted) {
    return wrongMirror("UnexpectedRevision", `the mirror pod is of revision ${found}, not ${wanted}`);
  }
  // A fallback has the label of a pod that ran before, whose mirror may still be there.
  const mirrored = metadata.annotations?.[MIRROR_OF];
  const isStale = pod.metadata.uid && mirrored && mirrored !== pod.metadata.uid;
  return isStale ? wrongMirror("UnexpectedRevision", "the mirror pod is still that of an earlier pod") : undefined;
}

function wrongMirror(reason: string, message: string): Failure {
  return { ...refusal(reason, message), serving: true };
}
