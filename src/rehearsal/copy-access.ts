/** A copy of kube-apiserver has none of the cluster's accounts and role bindings, so it may refuse a client for that alone. */
import type { KnownComponent } from "../components/component.ts";
import type { Listener } from "../components/listeners.ts";
import type { Access } from "../probe/cluster/access.ts";
import { aimedAt, ask } from "../probe/cluster/ask.ts";
import type { Client } from "../probe/cluster/clients.ts";

const RULES_REVIEW = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews";

type Rule = Partial<Record<"verbs" | "apiGroups" | "resources" | "resourceNames", string[]>>;

export async function lacksOnlyClusterObjects(
  { client, reply }: Access,
  { copy: rules }: KnownComponent,
  { live, copy }: Record<"live" | "copy", Listener>,
): Promise<boolean> {
  if (reply.kind !== "refused") return false;
  if (reply.status === 401) return rules.needsAccount?.(String(client.credentials.headers.authorization)) ?? false;
  // A copy that lists the client's rules goes by roles, and so would honour those of the cluster.
  return (
    reply.status === 403 && (await rolesAllow(client, copy)) === false && (await rolesAllow(client, live)) === true
  );
}

/** Undefined where the server does not say. */
async function rolesAllow({ credentials, needs }: Client, listener: Listener): Promise<boolean | undefined> {
  const { group, resource, namespace = "default", name } = needs.object;
  type Review = { status?: { resourceRules?: Rule[] } };
  const review = await ask<Review>(aimedAt(listener, credentials), RULES_REVIEW, { spec: { namespace } });
  if (review.kind !== "served") return undefined;
  const covers = (list: string[] | undefined, item: string): boolean =>
    !!list?.some((each) => [item, "*"].includes(each));
  return (review.body.status?.resourceRules ?? []).some(
    ({ verbs, apiGroups, resources, resourceNames }) =>
      covers(verbs, "get") &&
      covers(apiGroups, group) &&
      covers(resources, resource) &&
      (!resourceNames?.length || resourceNames.includes(name)),
  );
}
