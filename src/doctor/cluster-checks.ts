import { knownComponentOf } from "../components/component-of.ts";
import { API_SERVER, ETCD } from "../manifest/pod.ts";
import { timestamp } from "../policy/status.ts";
import { ask, objectPath } from "../probe/cluster/ask.ts";
import { hasExpired, kubeletClient } from "../probe/cluster/clients.ts";
import { type Node, ok, problem, type Result, skipped } from "./check.ts";
import type { StaticPods } from "./static-pods.ts";

export async function checkKubeletAccess(node: Node): Promise<Result> {
  const client = kubeletClient(node);
  if (!client) return skipped("the kubelet has no kubeconfig that can be read from here");
  const { kubeconfig, notAfter, credentials, needs } = client;
  const fix = `Give it a new ${kubeconfig}, as with \`kubeadm kubeconfig user --org=system:nodes --client-name=system:node:${node.name}\`, and restart it.`;
  if (notAfter && hasExpired(client)) {
    return problem(`the kubelet's client certificate expired at ${timestamp(notAfter.getTime())}`, fix);
  }
  const read = (): ReturnType<typeof ask> => ask(credentials, objectPath(needs.object));
  const first = await read();
  const reply = first.kind === "refused" ? await read() : first;
  if (reply.kind === "unanswered")
    return skipped(`the API at ${credentials.server.host} did not say whether it lets the kubelet in`);
  if (reply.kind !== "refused") return ok("the API lets the kubelet in");
  return problem(
    `the API refuses the kubelet (${reply.why})`,
    `Undo the last change to kube-apiserver, if there was one. Otherwise: ${fix}`,
  );
}

/** Any other pod may be removed for good, and so may an etcd that kube-apiserver no longer uses. */
export function checkMovedManifests({ folders }: Node, { pods, moved }: StaticPods): Result[] {
  const present = pods.flatMap(({ pod }) => (pod && knownComponentOf(pod)) || []);
  const apiServer = present.find(({ name }) => name === API_SERVER);
  return moved.flatMap(({ layout, pod, manifest, copy }) => {
    const component = knownComponentOf(pod);
    if (!component || present.some(({ name }) => name === component.name)) return [];
    if (component.name === ETCD && apiServer && !apiServer.dependsOn?.(component)) return [];
    const fix = `Put it back. Its last good revision is ${copy}. If it has gone for good, run \`startup-monitor prune ${layout.name}\`.`;
    const message = `${manifest} has been moved away, so no ${component.name} runs from ${folders.manifests}`;
    return { ...problem(message, fix), target: layout.name };
  });
}
