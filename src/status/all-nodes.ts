import { type Api, type ApiPod, isReady, MIRROR_OF } from "../kube/api.ts";
import { fallbackNote } from "../manifest/annotations.ts";
import { revisionLabel } from "../manifest/pod.ts";

/** A static pod as its mirror shows it. Its fields are public. */
export interface MirrorView {
  name: string;
  node: string;
  namespace?: string;
  ready: boolean;
  /** Only a fallback shows in a mirror pod. */
  phase?: "FellBack";
  /** The revision that runs, or after a fallback the one that failed. */
  revision?: number;
  fallbackTo?: number;
  reason?: string;
  message?: string;
}

export async function staticPodsOfAllNodes(api: Api): Promise<MirrorView[]> {
  const pods = await api.list<ApiPod>({ apiVersion: "v1", resource: "pods" }, { limit: "200" });
  return pods
    .filter(({ metadata }) => metadata.annotations?.[MIRROR_OF] !== undefined)
    .map(viewOf)
    .toSorted((a, b) => (`${a.node} ${a.name}` < `${b.node} ${b.name}` ? -1 : 1));
}

function viewOf(pod: ApiPod): MirrorView {
  const { name, namespace } = pod.metadata;
  const node = pod.spec?.nodeName ?? "";
  const common = {
    name: name.endsWith(`-${node}`) ? name.slice(0, -node.length - 1) : name,
    node,
    namespace,
    ready: isReady(pod),
  };
  const note = fallbackNote(pod);
  if (!note) return { ...common, revision: revisionLabel(pod) };
  return { ...common, phase: "FellBack", revision: note.forRevision, fallbackTo: revisionLabel(pod), ...note.cause };
}
