import { type Api, type ApiPod, hasStatus, MIRROR_OF } from "../kube/api.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { digestOf } from "../manifest/parse.ts";
import { namespaceOf, type Pod, revisionLabel } from "../manifest/pod.ts";
import { headline, type Status, timestamp } from "../policy/status.ts";
import type { Finding } from "../tracked/finding.ts";
import type { Reporter } from "./reporter.ts";

/** How long a verdict waits for its own mirror pod, before it goes to the one that is there. */
const MIRROR_PATIENCE_MS = 20_000;

/** An Event for each verdict and finding, on the operand's mirror pod. */
export function events(api: Api): Reporter {
  const firstTried = new WeakMap<Status, number>();
  return {
    name: "Events",
    wants: "each",
    async deliver({ status, pod, podUid, finding }) {
      if (!pod || (!finding && (status.phase === "Trial" || status.phase === "FallingBack"))) return;
      if (!firstTried.has(status)) firstTried.set(status, performance.now());
      const patient = performance.now() - (firstTried.get(status) ?? 0) < MIRROR_PATIENCE_MS;
      const mirror = { namespace: namespaceOf(pod), name: `${pod.metadata.name}-${status.node}` };
      const uid = podUid ?? (await mirroredUid(api, mirror, pod, patient && status.phase !== "Failed"));
      const { namespace } = mirror;
      // The name is the verdict's own, so a monitor that restarts adds no second Event.
      const name = `${mirror.name.slice(0, 230)}.${digestOf([status.revision, status.phase, status.time, ...(finding ? [finding] : [])]).slice(0, 16)}`;
      try {
        await api.create(
          { apiVersion: "v1", resource: "events", namespace },
          {
            metadata: { name, namespace },
            involvedObject: { apiVersion: "v1", kind: "Pod", ...mirror, uid },
            ...eventOf(status),
            ...(finding && findingEvent(finding)),
          },
        );
      } catch (error) {
        if (!hasStatus(error, 409)) throw error;
      }
    },
  };
}

function eventOf(status: Status): object {
  return {
    apiVersion: "v1",
    kind: "Event",
    type: status.phase === "Healthy" ? "Normal" : "Warning",
    reason: status.phase,
    message: status.message ? `${headline(status)}: ${status.message}` : headline(status),
    source: { component: "startup-monitor", host: status.node },
    firstTimestamp: status.time,
    lastTimestamp: status.time,
    count: 1,
  };
}

function findingEvent({ reason, message }: Finding): object {
  const time = timestamp(Date.now());
  return { type: "Warning", reason, message, firstTimestamp: time, lastTimestamp: time };
}

/** `kubectl describe` finds a mirror pod's Events by its static pod's UID. */
async function mirroredUid(api: Api, name: object, pod: Pod, mustBeCurrent: boolean): Promise<string | undefined> {
  const mirror = await api.get<ApiPod>({ apiVersion: "v1", resource: "pods", ...name }).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
    return undefined;
  });
  const identity = (some: Pick<Pod, "metadata">): string => `${revisionLabel(some)} ${fallbackNote(some)?.forRevision}`;
  if (mustBeCurrent && mirror && identity(mirror) !== identity(pod)) {
    throw new Error("the mirror pod is not up to date");
  }
  return mirror?.metadata.annotations?.[MIRROR_OF];
}
