/** An etcd that finds no data starts an empty cluster, and passes its probes. Only a person can say that this is meant. */
import { type EmptyStart, emptyStart } from "../components/empty-start.ts";
import { type Cause, cause } from "../manifest/cause.ts";
import { hasCrashed } from "./crashes.ts";
import { type Disk, revisionIn } from "./disk.ts";
import type { Facts, Judging, Turn } from "./facts.ts";
import { runningContainers } from "./health.ts";
import { REASON } from "./states.ts";

/** A start is stamped a moment after its program has begun. */
const START_SLACK_MS = 1000;
/** A kubelet that is not held up has started the pod by then. */
const NO_DATA_MS = 30_000;

/** Where the live manifest and last-known-good keep their data, for an edit that could start an empty cluster. */
export function possibleEmptyStart(disk: Disk): EmptyStart | undefined {
  const { live, record, owner } = disk;
  const good = revisionIn(disk, record.good);
  const isEdit = owner === "guard" && live.kind === "revision" && good && live.digest !== good.digest;
  const start = isEdit ? emptyStart(live.pod, good.pod) : undefined;
  return start?.isJoining ? undefined : start;
}

/** A restored snapshot or a copy is there before etcd starts. The note outlasts the pod that made the data. */
export function withEmptyData(record: Judging, facts: Facts): Judging {
  const { dataMadeAt, live } = facts;
  if (typeof dataMadeAt !== "number" || record.current.keepsEmptyCluster) return record;
  const name = possibleEmptyStart(facts)?.container;
  const { runs = [] } = runningContainers(facts).find((container) => container.name === name) ?? {};
  const first = runs.find(({ startedAt }) => startedAt >= live.changedAt);
  const isMadeByEtcd = first && dataMadeAt > first.startedAt - START_SLACK_MS;
  return isMadeByEtcd ? { ...record, emptyDataMadeAt: dataMadeAt } : record;
}

export function emptyCluster(record: Judging, facts: Facts): Cause | undefined {
  const start = unconfirmedStart(record, facts);
  const isMadeByEtcd = record.emptyDataMadeAt !== undefined && record.emptyDataMadeAt === facts.dataMadeAt;
  return start && (start.folder === undefined || isMadeByEtcd) ? causeOf(start, facts) : undefined;
}

/** With etcd down the API hangs, and the kubelet, which asks it first, may take minutes to start the next pod. */
export function comingEmptyCluster({ facts, timers }: Turn, record: Judging): Cause | undefined {
  const { dataMadeAt, kubelet, answer, obstacles } = facts;
  const start = unconfirmedStart(record, facts);
  const findsNoData = start && (start.folder === undefined || dataMadeAt === "never") && !start.mayBeFilled;
  const isComing = kubelet === "up" && answer?.kind === "unhealthy" && obstacles.length === 0;
  const holds = Boolean(findsNoData) && isComing && runningContainers(facts).length === 0;
  return start && timers.hasLasted("noData", NO_DATA_MS, holds) ? causeOf(start, facts) : undefined;
}

/** An etcd that crashes before it has made any data has not started a cluster after all, and can still be undone. */
export function hasCrashedInstead(facts: Facts): boolean {
  const hasEnded = runningContainers(facts).some(({ runs }) =>
    runs.some((run) => hasCrashed(run) || run.lastError?.kind === "usage"),
  );
  return hasEnded && facts.answer?.kind === "unhealthy" && typeof facts.dataMadeAt !== "number";
}

function unconfirmedStart({ current }: Judging, facts: Facts): EmptyStart | undefined {
  return current.keepsEmptyCluster ? undefined : possibleEmptyStart(facts);
}

function causeOf({ name, folder, earlierFolder, where }: EmptyStart, { record }: Facts): Cause {
  const rollback = `\`startup-monitor rollback ${name} --force\``;
  const wayBack =
    folder === earlierFolder
      ? "Stop etcd, and mount its disk there again or restore a snapshot"
      : `The cluster's own data is in ${earlierFolder}: ${rollback} returns to it with revision ${record.good}, and leaves out what was written since. Then restart kube-apiserver`;
  const meant = "If an empty cluster is what you want, run `startup-monitor confirm`";
  return cause(REASON.emptyCluster, `etcd starts an empty cluster ${where}. ${wayBack}. ${meant}`);
}
