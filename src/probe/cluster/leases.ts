/** A controller manager or a scheduler does its work only while it holds its lease, and answers its probes regardless. */
import type { KnownComponent } from "../../components/component.ts";
import { LEASE_FLAGS } from "../../components/controllers.ts";
import type { ClusterResult } from "../../policy/cluster-result.ts";
import { ask, collectionPath, objectPath, type Reply } from "./ask.ts";
import { type Client, type ClusterNode, componentClient, kubeletClient, leaseRef, type ObjectRef } from "./clients.ts";

const NO_LEADER = "NoLeader";
const USUAL_LEASE_SECONDS = 15;
/** A new candidate waits out one whole lease before it takes over, and may be slow to begin. */
const LEASES_TO_WAIT = 3;

interface Candidate {
  client: Client;
  lease: ObjectRef;
}

type LeaseReply = Reply<{ spec?: { renewTime?: string; leaseDurationSeconds?: number } }>;

/**
 * Passes while somebody renews the pod's lease, or that of the good revision, which another node may hold.
 * That node's clock may differ, so a time that looks old is not held against it.
 */
export class LeaseCheck {
  /** `since` is the last renewal, or else the first look. */
  #seen?: { renewTimes: (string | undefined)[]; since: number; isRenewed: boolean };

  async run(
    component: KnownComponent,
    good: KnownComponent,
    node: ClusterNode,
    startedAt?: number,
  ): Promise<ClusterResult | undefined> {
    const own = candidateOf(component, node);
    const earlier = good === component ? own : candidateOf(good, node);
    if (!own || !earlier) return undefined;
    const known = { check: "lease", shows: `a ${component.name} leads` };
    const isSame = own.client.digest === earlier.client.digest && objectPath(own.lease) === objectPath(earlier.lease);
    const [ofEarlier, ofOwn = ofEarlier] = await Promise.all([read(earlier), isSame ? undefined : read(own)]);
    // Then it is the API that keeps it from leading.
    if (ofEarlier.kind === "refused" || ofEarlier.kind === "unanswered") {
      this.#seen = undefined;
      return { ...known, outcome: "undecided" };
    }

    const now = performance.now();
    const seen = this.#seen ?? { renewTimes: [], since: now, isRenewed: false };
    const specs = [ofEarlier, ofOwn].map((reply) => (reply.kind === "served" ? reply.body.spec : undefined));
    const renewTimes = specs.map((spec, index) => spec?.renewTime ?? seen.renewTimes[index]);
    const isRenewal = (time: string | undefined, index: number): boolean =>
      time !== seen.renewTimes[index] && (seen.renewTimes[index] !== undefined || isRecent(time, startedAt));
    this.#seen = renewTimes.some(isRenewal) ? { renewTimes, since: now, isRenewed: true } : { ...seen, renewTimes };
    const leaseSeconds = Math.max(USUAL_LEASE_SECONDS, ...specs.map((spec) => spec?.leaseDurationSeconds ?? 0));
    if (now - this.#seen.since < LEASES_TO_WAIT * leaseSeconds * 1000) {
      return { ...known, outcome: this.#seen.isRenewed ? "passed" : "undecided" };
    }
    const why = await whyCannotLead(own);
    if (!why && (await isKubeletLeaseOverdue(node))) {
      this.#seen = undefined;
      return { ...known, outcome: "undecided" };
    }
    return { ...known, outcome: noLeader(component, why ?? `nobody has renewed its lease ${nameOf(own.lease)}`) };
  }
}

/** What can be told before the pod runs. The lease of the live pod shows that the API is there to be asked. */
export async function leaseForecast(
  component: KnownComponent,
  live: KnownComponent,
  node: ClusterNode,
): Promise<ClusterResult | undefined> {
  const [own, earlier] = [candidateOf(component, node), candidateOf(live, node)];
  if (!own || !earlier || (await read(earlier)).kind !== "served") return undefined;
  // One failed request is no verdict.
  const why = (await whyCannotLead(own)) && (await whyCannotLead(own));
  return {
    check: "lease",
    shows: "nothing keeps it from its lease",
    outcome: why ? noLeader(component, why) : "passed",
  };
}

/** The pod before this one renewed the lease until it stopped. */
function isRecent(renewTime: string | undefined, startedAt: number | undefined): boolean {
  const renewedAt = Date.parse(renewTime ?? "");
  return (
    startedAt !== undefined && renewedAt > startedAt && Math.abs(Date.now() - renewedAt) < USUAL_LEASE_SECONDS * 1000
  );
}

/** Then the API may take no writes at all, as when etcd is full. The kubelet renews it four times in each duration. */
async function isKubeletLeaseOverdue(node: ClusterNode): Promise<boolean> {
  const client = kubeletClient(node);
  const reply = client && (await read({ client, lease: leaseRef("kube-node-lease", node.name) }));
  const { renewTime, leaseDurationSeconds } = (reply?.kind === "served" && reply.body.spec) || {};
  if (!renewTime || !leaseDurationSeconds) return false;
  return Date.now() - Date.parse(renewTime) > (leaseDurationSeconds * 1000) / 2;
}

function noLeader({ name }: KnownComponent, why: string): ClusterResult["outcome"] {
  const consequence = name === "kube-scheduler" ? "nothing is scheduled" : "no controller runs";
  return { reason: NO_LEADER, message: `${name} cannot lead, so ${consequence}: ${why}`, flags: LEASE_FLAGS };
}

async function whyCannotLead(candidate: Candidate): Promise<string | undefined> {
  const { client, lease } = candidate;
  const reply = await read(candidate);
  if (reply.kind === "refused") return `it cannot read its lease ${nameOf(lease)} (${reply.why})`;
  if (reply.kind !== "notFound") return undefined;
  const created = await ask(client.credentials, `${collectionPath(lease)}?dryRun=All`, {
    metadata: { name: lease.name },
  });
  return "why" in created ? `it cannot create its lease ${nameOf(lease)} (${created.why})` : undefined;
}

function candidateOf(component: KnownComponent, node: ClusterNode): Candidate | undefined {
  const lease = component.apiClient?.lease((path) => node.host.read(path));
  const client = lease && componentClient(component, node);
  return client && { client, lease: leaseRef(lease.namespace, lease.name) };
}

function read({ client, lease }: Candidate): Promise<LeaseReply> {
  return ask(client.credentials, objectPath(lease));
}

function nameOf({ namespace, name }: ObjectRef): string {
  return `${namespace}/${name}`;
}
