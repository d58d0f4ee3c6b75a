/** A manifest's probes, asked of another server than the one that they name. */
import type { KnownComponent } from "../components/component.ts";
import { type Listener, LOOPBACK } from "../components/listeners.ts";
import { PROBE_KINDS, probePort } from "../components/reachability.ts";
import type { Probe } from "../manifest/pod.ts";
import type { Answer } from "../policy/evidence.ts";
import { runManifestProbes } from "../probe/manifest-probes.ts";

export const PROBE_TIMEOUT_MS = 5000;

export type AimedProbe = Probe & { kind: (typeof PROBE_KINDS)[number] };

/** An exec probe is left out, since it would ask the live server. So is one that another container answers. */
export function aimedProbes(
  { container, listeners }: KnownComponent,
  addressFor: (listener: Listener) => { host: string; port: number },
): AimedProbe[] {
  return PROBE_KINDS.flatMap((kind) => {
    const probe = container[kind];
    const port = probePort(container, (probe?.httpGet ?? probe?.tcpSocket)?.port ?? "");
    const listener = listeners.find((each) => each.port === port);
    if (!probe || !listener) return [];
    const address = addressFor(listener);
    const handler = probe.httpGet ? { httpGet: { ...probe.httpGet, ...address } } : { tcpSocket: address };
    return { ...probe, ...handler, kind };
  });
}

/** The listener of `other` that does the same job. */
export function counterpart(listener: Listener, other: KnownComponent): Listener {
  const alike = other.listeners.filter(({ flag }) => flag === listener.flag);
  return alike.find(({ port }) => port === listener.port) ?? alike[0] ?? listener;
}

/** An answer for each. */
export function askProbes(probes: AimedProbe[], name: string): Promise<Answer[]> {
  const settings = { timeoutMs: PROBE_TIMEOUT_MS, addresses: async () => [LOOPBACK] };
  const ask = (probe: AimedProbe): Promise<Answer> =>
    runManifestProbes({ metadata: { name }, spec: { containers: [{ name, [probe.kind]: probe }] } }, settings);
  return Promise.all(probes.map(ask));
}
