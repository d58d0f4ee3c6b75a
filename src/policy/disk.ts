/** A target's files, as the policy sees them. */
import type { DataSettings } from "../components/data.ts";
import type { Cause } from "../manifest/cause.ts";
import type { Pod } from "../manifest/pod.ts";
import type { TargetRecord } from "./record.ts";
import { type Arrival, goalOf, isSwapped, type Trial } from "./states.ts";

export interface Revision {
  number: number;
  pod: Pod;
  digest: string;
  settings: DataSettings;
}

interface LiveManifest {
  /** The revision that it is, or that it is the fallback for. */
  revision: number;
  /** The file's ctime. */
  changedAt: number;
}

interface LivePod extends LiveManifest {
  pod: Pod;
  /** During a rescue, that of the manifest which is being made to run. */
  digest: string;
  /** The same for two manifests of which the kubelet makes the same pod. */
  identity: string;
  nudges: number;
  rescueStage?: string;
}

/** `refusal` is why the kubelet will not run it, though it parses. */
export type LiveRevision = LivePod & { kind: "revision"; arrival: Arrival; refusal?: string };
export type LiveFallback = LivePod & { kind: "fallback"; to: number; cause: Cause };
export type LiveInvalid = LiveManifest & { kind: "invalid"; problem: string; missing: boolean };
export type Live = LiveRevision | LiveFallback | LiveInvalid;

export interface Disk {
  record: TargetRecord;
  /** `foreign` is a manifest that is not this watcher's to judge, or not yet. */
  live: Live | { kind: "foreign"; why: string };
  /** An installer stores each revision before it is live. A person may save one that nobody sees. */
  owner: "installer" | "guard";
  /** The monitor's own manifest, which an installer writes just before the live one. */
  installation?: { stamp: string; writtenAt: number };
  /** Where the link to last-known-good points. */
  linked?: number;
  /** Absent too while the node is at rest, and nothing needs it. */
  fallbackTarget?: Revision;
  /** The revisions that the record names, the live one, and any that the data mark does not account for. */
  revisions: Revision[];
  /** Another file that defines the same pod, and that the kubelet prefers. */
  shadow?: string;
  /** Differs whenever someone has written the manifest or the record. */
  stamp: string;
}

export function revisionIn({ revisions }: Pick<Disk, "revisions">, number: number | undefined): Revision | undefined {
  return revisions.find((revision) => revision.number === number);
}

/** The revision that the kubelet is being asked to run. */
export function wantedRevision(live: Live): number {
  return live.kind === "fallback" ? live.to : live.revision;
}

/** The current trial, if it is about what is on the disk now and not about an earlier attempt. */
export function liveTrial({ record: { current }, live, installation }: Disk): Trial | undefined {
  if (live.kind === "foreign" || current?.revision !== live.revision) return undefined;
  const { state } = current;
  const isReinstalled = installation !== undefined && installation.stamp !== current.installation;
  if (live.kind === "fallback")
    return goalOf(state) && !(isReinstalled && state.phase === "FellBack") ? current : undefined;
  if (isReinstalled || isSwapped(state)) return undefined;
  if (live.kind === "invalid") return state.phase === "Healthy" ? undefined : current;
  return live.digest === current.digest ? current : undefined;
}

/** Whether a guarded manifest has been saved, and has not had its first turn. */
export function isUnjudged({ live, record }: Disk): boolean {
  return live.kind === "foreign" || live.revision > record.lastRevision;
}

/** Whether the manifest has been written since the last turn that was recorded. */
export function isNewlyWritten(disk: Disk, live: Live): boolean {
  const { baseline } = disk.record;
  return baseline ? baseline.writtenAt !== live.changedAt : !liveTrial(disk);
}
