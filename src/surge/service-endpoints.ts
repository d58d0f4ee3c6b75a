/**
 * As it begins to stop, the last kube-apiserver takes its address out of the `kubernetes` Service, and kube-proxy then
 * refuses every pod that calls the API. The address is put back, since a server still answers there. The next real
 * server corrects these objects as it always does, so nothing is left to clean up.
 */
import type { Api, Metadata, Ref } from "../kube/api.ts";

const SERVICE = { namespace: "default", name: "kubernetes" };
const SLICE = { apiVersion: "discovery.k8s.io/v1", resource: "endpointslices", ...SERVICE };
const ENDPOINTS = { apiVersion: "v1", resource: "endpoints", ...SERVICE };

type Listing = { metadata: Metadata } & Partial<Record<"endpoints" | "subsets", unknown[] | null>>;

/** A server empties the slice last, so that is all there is to look at until then. */
export async function restoreEndpoints(api: Api, ip: string, port: number): Promise<void> {
  const ports = [{ name: "https", port, protocol: "TCP" }];
  const wasEmpty = await fillIfEmpty(api, SLICE, {
    endpoints: [{ addresses: [ip], conditions: { ready: true } }],
    ports,
  });
  if (wasEmpty) await fillIfEmpty(api, ENDPOINTS, { subsets: [{ addresses: [{ ip }], ports }] });
}

async function fillIfEmpty(api: Api, ref: Ref, fields: object): Promise<boolean> {
  const { metadata, endpoints, subsets } = await api.get<Listing>(ref);
  if ((endpoints ?? subsets ?? []).length > 0) return false;
  // With the version that was read, a real server's own write wins.
  await api.patch(ref, { metadata: { resourceVersion: metadata.resourceVersion }, ...fields });
  return true;
}
