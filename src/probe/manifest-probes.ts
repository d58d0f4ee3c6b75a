import { knownComponentOf } from "../components/component-of.ts";
import { dialledHost } from "../components/listeners.ts";
import { type Container, lastingContainers, type Pod, type Probe, probesOf } from "../manifest/pod.ts";
import { checkHttp, checkTcp, type HttpCheck, refusal } from "../net/checks.ts";
import type { Answer } from "../policy/evidence.ts";
import type { ExecCheck, ExecOutcome } from "./exec-probes.ts";
import { checkGrpc } from "./grpc-probe.ts";
import { isLocalAddress } from "./node-address.ts";

type Handler = { host?: string; port: number | string };
type HttpGet = NonNullable<Probe["httpGet"]>;

/** The least `timeoutSeconds` that a probe can have. */
const MIN_TIMEOUT_MS = 1000;
/** A server that hangs must not put off its verdict for longer than a whole trial. */
const MAX_TIMEOUT_MS = 300_000;
/** They describe the connection, which is the HTTP client's business. */
const CONNECTION_HEADERS = /^(connection|keep-alive|transfer-encoding|content-length|upgrade|expect)$/;

export interface ProbeSettings extends Pick<HttpCheck, "send"> {
  /** See `timeoutOf`. */
  timeoutMs: number;
  /** Where a probe with no `host` may have to go, in order. */
  addresses(): Promise<string[]>;
  /** Without it, exec probes are skipped. */
  exec?(check: ExecCheck, timeoutMs: number): Promise<ExecOutcome>;
}

/** Runs the startup, liveness and readiness probes of every container, as the kubelet would. All must pass. */
export async function runManifestProbes(pod: Pod, settings: ProbeSettings): Promise<Answer> {
  const checks = lastingContainers(pod).flatMap((container) =>
    distinctProbes(container).map(({ probe, alike }) =>
      runProbe(pod, container, probe, { ...settings, timeoutMs: timeoutOf(alike, settings.timeoutMs) }),
    ),
  );
  const outcomes = (await Promise.all(checks)).filter((outcome) => outcome !== "notRun");
  if (outcomes.length === 0) return { kind: "unprobeable" };
  return outcomes.find(Boolean) ?? { kind: "healthy", identified: false };
}

export async function probeUrl(url: URL, timeoutMs: number): Promise<Answer> {
  return (await checkHttp({ url, reason: "NotReady" }, timeoutMs)) ?? { kind: "healthy", identified: false };
}

/** A limit under any that a probe can have comes from a caller that cannot wait, and caps the whole check. */
export function isHurried(askedMs: number): boolean {
  return askedMs < MIN_TIMEOUT_MS;
}

/** Unless the caller is in a hurry, a longer `timeoutSeconds` wins over the time that it asked for. */
export function timeoutOf(probes: Probe[], askedMs: number): number {
  if (isHurried(askedMs)) return askedMs;
  const own = probes.map(({ timeoutSeconds }) => Number(timeoutSeconds) * 1000 || 0);
  return Math.min(MAX_TIMEOUT_MS, Math.max(askedMs, ...own));
}

/** Where the kubelet may reach a pod's first HTTP probe. */
export async function probedUrls(pod: Pod, settings: ProbeSettings): Promise<URL[]> {
  const [container] = pod.spec.containers;
  const httpGet = container && probesOf(container).find((probe) => probe.httpGet)?.httpGet;
  if (!container || !httpGet) return [];
  return (await hostsOf(pod, container, httpGet, settings)).flatMap((host) => urlOf(container, httpGet, host) ?? []);
}

/** Asks each place in turn until one does not refuse the connection. Where all do, the first is the one reported. */
export async function atFirstListener<Place, Result extends Answer | undefined>(
  [first, ...others]: Place[],
  ask: (place: Place) => Promise<Result>,
): Promise<Result> {
  const isRefused = (result: Answer | undefined): boolean =>
    result?.kind === "unhealthy" && result.contact === "refused";
  const result = await ask(first as Place);
  if (!isRefused(result) || others.length === 0) return result;
  const later = await atFirstListener(others, ask);
  return isRefused(later) ? result : later;
}

/** Startup and liveness are often one request. */
function distinctProbes(container: Container): { probe: Probe; alike: Probe[] }[] {
  const groups = new Map<string, { probe: Probe; alike: Probe[] }>();
  for (const probe of probesOf(container)) {
    const key = JSON.stringify([probe.httpGet, probe.tcpSocket, probe.grpc, probe.exec]);
    groups.set(key, { probe, alike: [...(groups.get(key)?.alike ?? []), probe] });
  }
  return [...groups.values()];
}

async function runProbe(pod: Pod, container: Container, probe: Probe, settings: ProbeSettings): Promise<ExecOutcome> {
  const { httpGet, tcpSocket, grpc, exec } = probe;
  const handler: Handler | undefined = httpGet ?? tcpSocket ?? grpc;
  const reason = probe === container.readinessProbe ? "NotReady" : "Unhealthy";
  if (!handler)
    return exec && settings.exec ? settings.exec({ container, probe, reason }, settings.timeoutMs) : "notRun";
  return atFirstListener(await hostsOf(pod, container, handler, settings), async (host) => {
    const url = httpGet && urlOf(container, httpGet, host);
    if (url) return checkHttp({ url, headers: headersOf(httpGet), reason, send: settings.send }, settings.timeoutMs);
    const port = !httpGet && portOf(container, handler.port);
    if (port && grpc) return checkGrpc({ host, port, service: grpc.service, reason }, settings.timeoutMs);
    if (port) return checkTcp(host, port, settings.timeoutMs);
    return refusal(
      reason,
      `a probe of container ${container.name} has a wrong host, or no such port as ${handler.port}`,
    );
  });
}

/** A surge pod may be answering at any of the node's addresses, and must never do so for the real server. */
async function hostsOf(
  pod: Pod,
  container: Container,
  { host, port }: Handler,
  settings: ProbeSettings,
): Promise<string[]> {
  const listener = knownComponentOf(pod)?.apiListener;
  const isShared = listener?.isShared && listener.port === portOf(container, port);
  if (isShared && (!host || host === "localhost" || isLocalAddress(host))) return [dialledHost(listener)];
  return host ? [host] : settings.addresses();
}

/** A header that is given twice is sent twice, and an empty `Accept` or `User-Agent` takes the default away. */
function headersOf({ httpHeaders = [] }: HttpGet): Record<string, string[]> {
  const given = new Map<string, string[]>();
  for (const { name, value } of httpHeaders) {
    given.set(name.toLowerCase(), [...(given.get(name.toLowerCase()) ?? []), value ?? ""]);
  }
  const all = new Map([["user-agent", ["kube-probe/startup-monitor"]], ["accept", ["*/*"]], ...given]);
  const sent = [...all].filter(
    ([name, [first]]) => !CONNECTION_HEADERS.test(name) && (first || !/^(accept|user-agent|host)$/.test(name)),
  );
  return Object.fromEntries(sent.map(([name, values]) => [name, name === "host" ? values.slice(0, 1) : values]));
}

function urlOf(container: Container, { scheme, port, path = "" }: HttpGet, host: string): URL | undefined {
  const origin = `${scheme === "HTTPS" ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${portOf(container, port)}`;
  const url = `${origin}/${path.replace(/^\//, "")}`;
  return URL.canParse(url) ? new URL(url) : undefined;
}

function portOf(container: Container, port: number | string): number | undefined {
  const number = Number(container.ports?.find(({ name }) => name === port)?.containerPort ?? port);
  return Number.isInteger(number) && number > 0 && number < 65_536 ? number : undefined;
}
