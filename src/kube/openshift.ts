import { type Api, hasStatus, type Ref, retryingConflicts } from "./api.ts";

const OPERATOR: Ref = { apiVersion: "operator.openshift.io/v1", resource: "kubeapiservers", name: "cluster" };
const INFRASTRUCTURE: Ref = { apiVersion: "config.openshift.io/v1", resource: "infrastructures", name: "cluster" };
const CONTROL_PLANE_LABELS = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

interface Operator {
  status?: { nodeStatuses?: { nodeName: string; currentRevision?: number; targetRevision?: number }[] };
}

/** Tells the operator that this node runs the revision. Returns whether the operator was waiting for that. */
export function acknowledge(api: Api, node: string, revision: number): Promise<boolean> {
  return retryingConflicts(async () => {
    const operator = await getIfServed<Operator>(api, OPERATOR);
    const entry = operator?.status?.nodeStatuses?.find(({ nodeName }) => nodeName === node);
    if (!operator || entry?.targetRevision !== revision) return false;
    entry.currentRevision = revision;
    entry.targetRevision = undefined;
    // The whole status goes back, since a merge patch of the list would drop the other nodes' entries.
    await api.replace({ ...OPERATOR, subresource: "status" }, operator);
    return true;
  });
}

export async function hasSingleControlPlaneNode(api: Api): Promise<boolean> {
  const infrastructure = await getIfServed<{ status?: { controlPlaneTopology?: string } }>(api, INFRASTRUCTURE);
  if (infrastructure) return infrastructure.status?.controlPlaneTopology === "SingleReplica";
  const names = new Set<string>();
  for (const labelSelector of CONTROL_PLANE_LABELS) {
    const nodes = await api.list<{ metadata: { name: string } }>(
      { apiVersion: "v1", resource: "nodes" },
      { labelSelector },
    );
    for (const node of nodes) names.add(node.metadata.name);
  }
  return names.size === 1;
}

async function getIfServed<T>(api: Api, ref: Ref): Promise<T | undefined> {
  try {
    return await api.get<T>(ref);
  } catch (error) {
    // Authorization comes first, so a cluster that is not OpenShift may say 403 of what it does not have.
    if (hasStatus(error, 404) || (hasStatus(error, 403) && (await lacksGroup(api, ref)))) return undefined;
    throw error;
  }
}

function lacksGroup(api: Api, { apiVersion }: Ref): Promise<boolean> {
  return api.get({ apiVersion, resource: "" }).then(
    () => false,
    (error: unknown) => hasStatus(error, 404),
  );
}
