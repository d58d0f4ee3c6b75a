/** Whether a surge pod is fit to take the clients. */
import type { KnownComponent } from "../components/component.ts";
import { type Listener, urlOf } from "../components/listeners.ts";
import { type ClusterNotes, failureIn, keyOf } from "../policy/cluster-result.ts";
import { accessResult, askAs } from "../probe/cluster/access.ts";
import type { Client } from "../probe/cluster/clients.ts";
import { probeUrl } from "../probe/manifest-probes.ts";
import { aimedProbes, askProbes, PROBE_TIMEOUT_MS } from "../rehearsal/probes.ts";

export type SurgeListener = Listener & { host: string };

/** A server that lets no stranger ask is left to its manifest's probes. */
export async function whyUnready({ scheme, host, port }: SurgeListener): Promise<string | undefined> {
  const answer = await probeUrl(new URL("/readyz", urlOf(scheme, host, port)), PROBE_TIMEOUT_MS);
  return answer.kind === "unhealthy" && answer.status !== 401 && answer.status !== 403
    ? answer.cause.message
    : undefined;
}

export async function whyProbesFail(
  server: KnownComponent,
  { host, port }: SurgeListener,
): Promise<string | undefined> {
  const answers = await askProbes(
    aimedProbes(server, () => ({ host, port })),
    server.name,
  );
  return answers.find((answer) => answer.kind === "unhealthy")?.cause.message;
}

/** It reads the pod's files as they are now, and so may lock out a client that the running server lets in. */
export async function whyLocksOut(
  clients: Client[],
  listener: SurgeListener,
  notes: ClusterNotes = {},
): Promise<string | undefined> {
  const results = (await askAs(clients, listener)).map(accessResult);
  const lacking = results.find((result) => notes[keyOf(result)] === "passes" && result.outcome !== "passed");
  return lacking && (failureIn(lacking)?.message ?? `nothing shows that ${lacking.shows}`);
}
