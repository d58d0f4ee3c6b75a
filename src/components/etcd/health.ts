/** What etcd's health check means. 3.4 gives no reason for a failure, and from 3.5 on /readyz ignores a full database. */
import type { FailedProbe, FollowUp, Page } from "../component.ts";
import type { Program } from "../program.ts";

const METRICS = "/metrics";
const HEALTH = "/health";
const HEALTH_BUT_FOR_SPACE = "/health?exclude=NOSPACE";

const DISARM =
  "the alarm outlasts a fallback, so once the database is within --quota-backend-bytes, clear it with `etcdctl alarm disarm`";
const OVER_QUOTA = `etcd's database is over its quota, so it raises the NOSPACE alarm and refuses writes: ${DISARM}`;
const NO_SPACE = `etcd has a NOSPACE alarm, and refuses writes: ${DISARM}`;
const HAS_LEADER = "etcd has a leader, so look for an alarm with `etcdctl alarm list`, or for a slow disk";
const ALONE = "etcd has no leader, and no peers to wait for";
const NO_QUORUM = "etcd has peers, and no leader";

export function etcdFollowUp({ settings }: Program, failed?: FailedProbe): FollowUp | undefined {
  // An alarm alone is not held against passing probes: an edit that raises the quota is the first step in clearing it.
  if (!failed) return settings.has("quota-backend-bytes") ? { paths: [METRICS], finding: overQuota } : undefined;
  if (failed.contact === "hung") return { paths: [METRICS], finding: (pages) => overQuota(pages) ?? leadership(pages) };
  if ((failed.status ?? 0) < 500) return undefined;
  return {
    // In this order, so that an etcd that becomes healthy in between is not taken for one with an alarm.
    paths: [HEALTH_BUT_FOR_SPACE, HEALTH, METRICS],
    finding: (pages) => overQuota(pages) ?? noSpace(failed, pages) ?? leadership(pages),
  };
}

/** Goes by the message, which ends in what the follow-up found. */
export function lacksOnlyQuorum({ contact, cause: { message } }: FailedProbe): boolean {
  if (/ALARM|NOSPACE|\[-\](?!linearizable_read)/.test(message)) return false;
  if (message.includes(HAS_LEADER) || message.includes(ALONE)) return false;
  // Without a leader, a health check that reads through raft outlasts the probe's timeout. The manifest cannot rule
  // peers out: kubeadm's first member lists only itself in --initial-cluster.
  if (contact !== "answered") return contact === "hung";
  return message.includes(NO_QUORUM) || /NO LEADER|\[-\]linearizable_read/i.test(message);
}

export function isOverQuota({ cause }: FailedProbe): boolean {
  return cause.message.includes(OVER_QUOTA);
}

function overQuota(pages: Map<string, Page>): string | undefined {
  const size = metric(pages, "etcd_mvcc_db_total_size_in_bytes") ?? 0;
  const quota = metric(pages, "etcd_server_quota_backend_bytes") ?? 0;
  // A negative quota is none.
  return quota > 0 && size > quota ? OVER_QUOTA : undefined;
}

function noSpace({ cause }: FailedProbe, pages: Map<string, Page>): string | undefined {
  const health = pages.get(HEALTH);
  const isNamed = `${cause.message} ${health?.body}`.includes("ALARM NOSPACE");
  const isOnlyFault = pages.get(HEALTH_BUT_FOR_SPACE)?.status === 200 && health?.status === 503;
  return isNamed || isOnlyFault ? NO_SPACE : undefined;
}

function leadership(pages: Map<string, Page>): string | undefined {
  const hasLeader = metric(pages, "etcd_server_has_leader");
  if (hasLeader === undefined) return undefined;
  if (hasLeader === 1) return HAS_LEADER;
  return hasPeers(pages.get(METRICS)?.body ?? "") ? NO_QUORUM : ALONE;
}

/** 3.4 has no list of peers, and counts what it sends to each. The list of later versions has the member itself. */
function hasPeers(metrics: string): boolean {
  const known = [...metrics.matchAll(/^etcd_network_known_peers\{Local="(\w+)",Remote="(\w+)"\} 1$/gm)];
  return known.some(([, local, remote]) => local !== remote) || /^etcd_network_peer_\w+\{To="/m.test(metrics);
}

function metric(pages: Map<string, Page>, name: string): number | undefined {
  const value = pages.get(METRICS)?.body.match(new RegExp(`^${name} (\\S+)$`, "m"))?.[1];
  return value === undefined ? undefined : Number(value);
}
