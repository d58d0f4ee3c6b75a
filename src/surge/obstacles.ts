/** What the manifests alone show of whether a surge pod can be harmless. In any doubt, there is none. */
import type { KnownComponent } from "../components/component.ts";
import { knownComponentOf } from "../components/component-of.ts";
import { changedDataSettings, ETCD_SERVERS } from "../components/kube-apiserver/data.ts";
import { picksCertificateByAddress, whyCannotShare } from "../components/kube-apiserver/surge.ts";
import type { HostFiles } from "../fs/host-files.ts";
import type { Pod } from "../manifest/pod.ts";
import type { Revision } from "../policy/disk.ts";
import { dataChange } from "../policy/surge.ts";
import { checkEtcdServers } from "../probe/etcd-servers.ts";
import { isolationDoubt, mountedScript, wordsOf } from "../rehearsal/isolation.ts";
import { hasReusePort } from "./forwarder.ts";

type Manifest = Pick<Revision, "pod" | "settings">;

/** This is the opt-in. */
export function sharesItsPort(pod: Pod | undefined): boolean {
  return (pod && knownComponentOf(pod)?.apiListener?.isShared) === true;
}

export function whyCannotServe(server: KnownComponent, host: HostFiles): string | undefined {
  if (!hasReusePort()) return `it needs Node.js 22.12 or later, and guard runs on ${process.versions.node}`;
  return whyCannotRunTwice(server, host);
}

export function whyCannotRunTwice(server: KnownComponent, host: HostFiles): string | undefined {
  const unshared = whyCannotShare(server, portOf(server.pod), ownUser());
  if (unshared) return `${server.name} ${unshared}`;
  if (picksCertificateByAddress(wordsOf(server.container))) return "--tls-sni-cert-key picks a certificate by address";
  return isolationDoubt(server) ?? mountedScript(server, host);
}

export async function whyCannotServeBeside(
  surge: Manifest,
  next: Manifest,
  host: HostFiles,
): Promise<string | undefined> {
  const changed = changedDataSettings(surge.settings, next.settings);
  // A server that no etcd lets in has no data. This is asked again at each turn.
  const hasNoData = String(changed) === ETCD_SERVERS && (await checkEtcdServers(next.pod, host)).kind === "refuses";
  if (changed.length > 0 && !hasNoData) return dataChange(changed);
  const unshared = whyCannotShare(knownComponentOf(next.pod), portOf(surge.pod), ownUser());
  return unshared && `the new manifest ${unshared}`;
}

function portOf(pod: Pod): number {
  return knownComponentOf(pod)?.apiListener?.port ?? Number.NaN;
}

function ownUser(): number {
  return process.geteuid?.() ?? 0;
}
