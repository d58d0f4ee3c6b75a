import { type Container, lastingContainers, type Pod, type Probe, runnableProbes } from "../manifest/pod.ts";
import type { Answer } from "../policy/evidence.ts";
import { checkHttp, checkTcp, type Failure, firstFailure, refusal } from "./checks.ts";

const LOOPBACK = "127.0.0.1";
/** The kubelet's probes send no credentials and verify no certificate. */
const AS_THE_KUBELET = { tls: { rejectUnauthorized: false }, failsFrom: 400 };

/** Runs the startup, liveness and readiness probes of every container, as the kubelet would. All must pass. */
export async function runManifestProbes(pod: Pod, timeoutMs: number): Promise<Answer> {
  const checks = lastingContainers(pod).flatMap((container) =>
    distinctProbes(container).map((probe) => ({ container, probe })),
  );
  if (checks.length === 0) return { kind: "unprobeable" };
  const failure = await firstFailure(checks.map(({ container, probe }) => runProbe(container, probe, timeoutMs)));
  return failure ?? { kind: "healthy", identified: false };
}

export async function probeUrl(url: URL, timeoutMs: number): Promise<Answer> {
  const failure = await checkHttp({ url, reason: "NotReady", ...AS_THE_KUBELET }, timeoutMs);
  return failure ?? { kind: "healthy", identified: false };
}

/** Where the kubelet reaches a pod's first HTTP probe. */
export function probedAddress(pod: Pod): URL | undefined {
  const [container] = pod.spec.containers;
  const httpGet = container && runnableProbes(container).find((probe) => probe.httpGet)?.httpGet;
  return container && httpGet && urlOf(container, httpGet);
}

/** Startup and liveness are often one request. */
function distinctProbes(container: Container): Probe[] {
  const keyed = runnableProbes(container).map(
    (probe) => [JSON.stringify([probe.httpGet, probe.tcpSocket]), probe] as const,
  );
  return [...new Map(keyed).values()];
}

async function runProbe(container: Container, probe: Probe, timeoutMs: number): Promise<Failure | undefined> {
  const { httpGet, tcpSocket } = probe;
  const reason = probe === container.readinessProbe ? "NotReady" : "Unhealthy";
  const url = httpGet && urlOf(container, httpGet);
  if (url) {
    const given = (httpGet.httpHeaders ?? []).map(({ name, value }) => [name.toLowerCase(), value]);
    const headers = { "user-agent": "kube-probe/startup-monitor", accept: "*/*", ...Object.fromEntries(given) };
    return checkHttp({ url, headers, reason, ...AS_THE_KUBELET }, timeoutMs);
  }
  const port = tcpSocket && portOf(container, tcpSocket.port);
  if (port) return checkTcp(tcpSocket.host || LOOPBACK, port, timeoutMs);
  const wanted = (httpGet ?? tcpSocket)?.port;
  return refusal(reason, `a probe of container ${container.name} has a wrong host, or no such port as ${wanted}`);
}

function urlOf(
  container: Container,
  { scheme, host, port, path = "" }: NonNullable<Probe["httpGet"]>,
): URL | undefined {
  const name = host?.includes(":") ? `[${host}]` : host || LOOPBACK;
  const origin = `${scheme === "HTTPS" ? "https" : "http"}://${name}:${portOf(container, port)}`;
  const url = `${origin}/${path.replace(/^\//, "")}`;
  return URL.canParse(url) ? new URL(url) : undefined;
}

function portOf(container: Container, port: number | string): number | undefined {
  const number = Number(container.ports?.find(({ name }) => name === port)?.containerPort ?? port);
  return Number.isInteger(number) && number > 0 && number < 65_536 ? number : undefined;
}
