import { type Api, type ApiPod, isReady, type Metadata, retryingConflicts } from "../kube/api.ts";
import type { Transition } from "../monitor/interfaces.ts";
import type { ObjectName, Reporter } from "./reporter.ts";

/** The active pod can fail while nothing happens on this node. */
const RECHECK_MS = 5000;

interface Service {
  metadata: Metadata;
  spec: { selector?: Record<string, string> };
}

type ActiveService = ObjectName & { label: string };

/** Points a Service at one healthy pod of an active/passive operand, whose pods carry their node's name in `label`. */
export function activeService(api: Api, service: ActiveService, isGuard: boolean): Reporter {
  return {
    name: `services/${service.name}`,
    wants: "latest",
    repeatMs: () => RECHECK_MS,
    async deliver(transition) {
      // Guard reports every pod of the node, and most have nothing to do with this Service.
      if (isGuard && transition.pod?.metadata.labels?.[service.label] === undefined) return;
      await retryingConflicts(() => steer(api, service, transition));
    },
  };
}

async function steer(api: Api, { namespace, name, label }: ActiveService, { status }: Transition): Promise<void> {
  const ref = { apiVersion: "v1", resource: "services", namespace, name };
  const { metadata, spec } = await api.get<Service>(ref);
  const { [label]: active, ...common } = spec.selector ?? {};
  const healthy = status.phase === "Healthy" || status.phase === "FellBack";
  if (healthy === (active === status.node)) return;

  const labelSelector = [label, ...Object.entries(common).map(([key, value]) => `${key}=${value}`)].join(",");
  const pods = await api.list<ApiPod>({ apiVersion: "v1", resource: "pods", namespace }, { labelSelector });
  const ready = pods.filter(isReady).flatMap((each) => each.metadata.labels?.[label] ?? []);
  const next = healthy ? claim(status.node, active, ready) : ready.toSorted().find((node) => node !== status.node);
  if (next === undefined) return;
  await api.patch(ref, {
    metadata: { resourceVersion: metadata.resourceVersion },
    spec: { selector: { [label]: next } },
  });
}

function claim(node: string, active: string | undefined, ready: string[]): string | undefined {
  if (!active) return node;
  if (ready.includes(active)) return undefined;
  // Mirror pods lag. Two healthy nodes that each saw the other as not Ready would take the Service in turns.
  if (!ready.includes(node)) throw new Error("this node's pod is not Ready in the API yet");
  return node;
}
