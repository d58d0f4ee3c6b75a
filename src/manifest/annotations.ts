import { type Cause, cause } from "./cause.ts";
import type { Pod } from "./pod.ts";

export const PREFIX = "startup-monitor.static-pods.openshift.io/";

export const FOR_REVISION = `${PREFIX}fallback-for-revision`;
export const REASON = `${PREFIX}fallback-reason`;
export const MESSAGE = `${PREFIX}fallback-message`;
/** Counts the rewrites that hurry the kubelet. */
export const NUDGE = `${PREFIX}nudge`;
/** Marks the passing manifests of a rescue: the stage, a digest that shows the spec unedited, and the revision. */
export const RESCUE = `${PREFIX}rescue`;

export const FALLBACK_ANNOTATIONS = [FOR_REVISION, REASON, MESSAGE, NUDGE, RESCUE];

export function isOurs(key: string): boolean {
  return FALLBACK_ANNOTATIONS.includes(key);
}

export interface FallbackNote {
  forRevision: number;
  cause: Cause;
}

/** What a pod's annotations say of the fallback that wrote it. It reads OpenShift's monitor's too. */
export function fallbackNote({ metadata }: Pick<Pod, "metadata">): FallbackNote | undefined {
  const annotations = metadata.annotations ?? {};
  const forRevision = String(annotations[FOR_REVISION]);
  if (!/^\d{1,15}$/.test(forRevision)) return undefined;
  const reason = String(annotations[REASON] ?? "").replace(/\W/g, "") || "Unknown";
  return { forRevision: Number(forRevision), cause: cause(reason, String(annotations[MESSAGE] ?? "")) };
}
