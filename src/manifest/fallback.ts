import { FALLBACK_ANNOTATIONS, FOR_REVISION, MESSAGE, NUDGE, REASON, RESCUE } from "./annotations.ts";
import type { Cause } from "./cause.ts";
import { type Edit, edited } from "./edit.ts";
import { digestOf, type Manifest, parseManifest } from "./parse.ts";
import type { Container, Pod } from "./pod.ts";

const ABSENT_IMAGE = "localhost/startup-monitor-rescue:absent";
const RESCUE_GRACE_SECONDS = 2;

export interface Rescue {
  stage: "stop" | "forget" | "revive";
  /** Ends the revived containers' names, which must be new in each round. */
  round: string;
}

function annotation(key: string, value?: string): Edit {
  return { path: ["metadata", "annotations", key], value };
}

export function withoutFallbackAnnotations(bytes: Buffer): Buffer {
  return edited(
    bytes,
    FALLBACK_ANNOTATIONS.map((key) => annotation(key)),
  );
}

/** An older revision's manifest, marked as the fallback for `revision`. */
export function fallbackManifest(older: Manifest, revision: number, why: Cause, uid?: string): Buffer {
  // Each goes in at the top of its map, so the last comes first.
  return edited(older.bytes, [
    annotation(NUDGE),
    annotation(RESCUE),
    annotation(MESSAGE, why.message),
    annotation(REASON, why.reason),
    annotation(FOR_REVISION, String(revision)),
    ...(uid ? [{ path: ["metadata", "uid"], value: uid }] : []),
  ]);
}

export function nudged(live: Manifest, count: number): Buffer {
  return edited(live.bytes, [annotation(NUDGE, count > 0 ? String(count) : undefined)]);
}

/** The marks that a fallback gets while it waits for its pod. */
export function progressOf(pod: Pod): { nudges: number; rescueStage?: string } {
  const annotations = pod.metadata.annotations ?? {};
  const [stage, digest] = String(annotations[RESCUE]).split(" ");
  return { nudges: Number(annotations[NUDGE]) || 0, rescueStage: digest === digestOf(pod.spec) ? stage : undefined };
}

/** The manifest for a stage of the rescue that `policy/rescue.ts` describes. It lasts seconds, so it is plain JSON. */
export function rescueManifest(fallback: Buffer, failed: Pod, failedUid: string, { stage, round }: Rescue): Buffer {
  const ordinary = parseManifest(fallback);
  if (ordinary.kind === "invalid") throw new Error(ordinary.problem);
  const { metadata, spec: ordinarySpec } = ordinary.pod;
  // Stopping keeps the failed pod's own containers, since to rename one in place panics the kubelet.
  const spec = { stop: stopped(failed), forget: ordinarySpec, revive: revived(ordinary.pod, failed, round) }[stage];
  const annotations = { ...metadata.annotations, [RESCUE]: `${stage} ${digestOf(spec)}` };
  const uid = stage === "forget" ? metadata.uid : failedUid;
  return Buffer.from(JSON.stringify({ ...ordinary.pod, metadata: { ...metadata, uid, annotations }, spec }));
}

function stopped(failed: Pod): Pod["spec"] {
  return withContainers(failed, (container) => ({ ...container, image: ABSENT_IMAGE, imagePullPolicy: "Never" }));
}

function revived(fallback: Pod, failed: Pod, round: string): Pod["spec"] {
  const renamed = (name: string): string => `${name.slice(0, 50)}-r${round}`;
  // In an update in place, a volume keeps its old source unless it gets a new name.
  const changed = (fallback.spec.volumes ?? [])
    .filter((volume) =>
      failed.spec.volumes?.some((old) => old.name === volume.name && digestOf(old) !== digestOf(volume)),
    )
    .map(({ name }) => name);
  const remounted = <T extends { name: string }>(item: T): T =>
    changed.includes(item.name) ? { ...item, name: renamed(item.name) } : item;
  const spec = withContainers(fallback, (container) => ({
    ...container,
    name: renamed(container.name),
    volumeMounts: container.volumeMounts?.map(remounted),
  }));
  return { ...spec, volumes: spec.volumes?.map(remounted) };
}

function withContainers({ spec }: Pod, change: (container: Container) => Container): Pod["spec"] {
  return {
    ...spec,
    terminationGracePeriodSeconds: RESCUE_GRACE_SECONDS,
    containers: spec.containers.map(change),
    initContainers: spec.initContainers?.map(change),
  };
}
