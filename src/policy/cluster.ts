/** What worked before a change must still work after it. A check that did not pass before says nothing. */
import { type Cause, cause } from "../manifest/cause.ts";
import { changedFlags } from "../manifest/changed-flags.ts";
import type { Pod } from "../manifest/pod.ts";
import type { ChangedFile } from "./changed-files.ts";
import { type ClusterFailure, type ClusterNotes, type ClusterResult, failureIn, keyOf } from "./cluster-result.ts";
import { revisionIn } from "./disk.ts";
import type { Facts, Judging } from "./facts.ts";
import type { Health } from "./health.ts";
import type { TargetRecord } from "./record.ts";
import { isAtRest } from "./states.ts";

/** Longer than a lease takes to show that nobody renews it. After that, missing evidence holds no trial up. */
const UNDECIDED_MS = 90_000;

/** Only a good revision shows what works, or the first one, which may be edited before it has had its verdict. */
export function withClusterNotes(record: Judging, { cluster }: Facts): Judging {
  if (!cluster || !(isAtRest(record.current.state) || record.good === undefined)) return record;
  const notes = cluster.flatMap((result): [string, ClusterNotes[string]][] => {
    const key = keyOf(result);
    const noted = record.cluster?.[key];
    if (result.outcome === "passed") return [[key, "passes"]];
    return noted ? [[key, result.outcome === "undecided" ? noted : "stopped"]] : [];
  });
  return { ...record, cluster: notes.length > 0 ? Object.fromEntries(notes) : undefined };
}

/** A check that keeps the revision from being accepted, for now or for good. */
export function awaitedCheck(record: Judging, facts: Facts, { passingMs = 0 }: Health): ClusterResult | undefined {
  const isOverdue = record.current.state.phase === "Trial" && passingMs >= UNDECIDED_MS;
  return owedResults(record, facts).find(({ outcome, mayBeMeant }) =>
    outcome === "undecided" ? !isOverdue : outcome !== "passed" && !mayBeMeant,
  );
}

/** Why a revision has failed although its own pod passes its probes. */
export function clusterFailure(record: Judging, facts: Facts, { passingMs }: Health): Cause | undefined {
  const { live, files } = facts;
  if (passingMs === undefined || live.kind !== "revision") return undefined;
  const changedFiles = files?.changed.filter(({ inUse }) => inUse);
  return causeOfChange(owedResults(record, facts), revisionIn(facts, record.good)?.pod, live.pod, changedFiles);
}

/** One cause for all that has stopped working, unless all of it may be meant. It names what was changed. */
export function causeOfChange(
  results: ClusterResult[],
  before: Pod | undefined,
  after: Pod,
  files: ChangedFile[] = [],
): Cause | undefined {
  const [first] = results.filter(({ mayBeMeant }) => !mayBeMeant).flatMap((result) => failureIn(result) ?? []);
  if (!first) return undefined;
  const failures = results.flatMap((result) => failureIn(result) ?? []);
  const changes = suspectedChanges(failures, before ? changedFlags(before, after) : [], files);
  const messages = failures.map(({ message }) => message).join("; ");
  return cause(first.reason, changes.length > 0 ? `after the change to ${changes.join(", ")}, ${messages}` : messages);
}

/** What has stopped working under a revision that stays. */
export function stoppedChecks({ cluster: notes }: TargetRecord, { cluster = [] }: Facts): ClusterFailure[] {
  return cluster.flatMap((result) => (notes?.[keyOf(result)] === "stopped" && failureIn(result)) || []);
}

/** Whether the server that answers lets the kubelet in. Undefined unless last-known-good did. */
export function kubeletAccess(record: Judging, facts: Facts): "granted" | "undecided" | "refused" | undefined {
  const outcome = owedResults(record, facts).find(({ check }) => check === "kubelet")?.outcome;
  if (typeof outcome === "object") return "refused";
  return outcome === "passed" ? "granted" : outcome;
}

/** The first revision is no change, and nor is one that has relapsed. */
function owedResults({ current, good, cluster: notes }: Judging, { cluster = [] }: Facts): ClusterResult[] {
  const { state } = current;
  if (good === undefined || (state.phase === "Failed" && state.kind === "Relapsed")) return [];
  return cluster.filter((result) => notes?.[keyOf(result)] === "passes");
}

/** A file that is named may be restored, so it is named only where it could be the cause. */
function suspectedChanges(failures: ClusterFailure[], flags: string[], files: ChangedFile[]): string[] {
  const isSuspect = (name: string): boolean =>
    name.startsWith("--") && failures.some((failure) => failure.flags?.test(name.slice("--".length)));
  const suspectFiles = files.filter(({ names }) => names.some(isSuspect)).map(({ path }) => path);
  const suspects = [...flags.filter(isSuspect), ...suspectFiles];
  return suspects.length > 0 ? suspects : flags;
}
