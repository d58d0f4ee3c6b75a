import { FALLBACK_ANNOTATIONS, FOR_REVISION, MESSAGE, NUDGE, REASON, RESCUE } from "./annotations.ts";
import type { Cause } from "./cause.ts";
import { type Edit, edited } from "./edit.ts";
import { digestOf, type Manifest } from "./parse.ts";
import type { Pod } from "./pod.ts";

export { type Rescue, rescueManifest } from "./rescue.ts";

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
export function progressOf(pod: Pod): { nudges: number; rescueStage?: string; rescued?: number } {
  const annotations = pod.metadata.annotations ?? {};
  const [stage, digest, wanted] = String(annotations[RESCUE]).split(" ");
  return {
    nudges: Number(annotations[NUDGE]) || 0,
    rescueStage: digest === digestOf(pod.spec) ? stage : undefined,
    rescued: wanted ? Number(wanted) : undefined,
  };
}
