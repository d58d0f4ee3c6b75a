/** A controller manager can lead, and pass its probes, with no controller at work. */
import type { KnownComponent } from "../../components/component.ts";
import type { ClusterResult } from "../../policy/cluster-result.ts";
import { ask } from "./ask.ts";
import { type ClusterNode, componentClient } from "./clients.ts";

const MAY_CREATE_PODS = { spec: { resourceAttributes: { verb: "create", resource: "pods" } } };

export async function controllersResult(
  component: KnownComponent,
  node: ClusterNode,
): Promise<ClusterResult | undefined> {
  const { controllers } = component;
  if (!controllers) return undefined;
  const known = { check: "controllers", shows: "the controllers that workloads need are turned on, and may work" };
  const failure = (message: string, flags: RegExp): ClusterResult => ({
    ...known,
    outcome: { reason: "NoControllers", message, flags },
  });
  if (controllers.omitted.length > 0) {
    const rule = "a list with no * turns off every controller that it does not name, so put * first";
    return failure(`these controllers do not run: ${controllers.omitted.join(", ")}; ${rule}`, /^controllers$/);
  }
  if (controllers.haveOwnAccounts) return { ...known, outcome: "passed" };

  const client = componentClient(component, node);
  const path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
  const review = client && (await ask<{ status?: { allowed?: boolean } }>(client.credentials, path, MAY_CREATE_PODS));
  if (review?.kind !== "served") return review && { ...known, outcome: "undecided" };
  if (review.body.status?.allowed) return { ...known, outcome: "passed" };
  const message = `the controllers are locked out: they act as ${component.name} itself, which may not create pods`;
  return failure(message, /^(use-service-account-credentials|kubeconfig)$/);
}
