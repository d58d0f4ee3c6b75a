/** How kube-apiserver reaches etcd. */
import type { Pod } from "../../manifest/pod.ts";
import type { EtcdClient } from "../component.ts";
import type { Program } from "../program.ts";

export function etcdClientOf(pod: Pod, { settings }: Program): EtcdClient {
  const servers = settings.get("etcd-servers");
  return {
    servers,
    problem: problemWith(servers),
    hasOverrides: settings.has("etcd-servers-overrides"),
    isDirect: !!pod.spec.hostNetwork && !settings.has("egress-selector-config-file"),
    tlsFiles: ["etcd-cafile", "etcd-certfile", "etcd-keyfile"].map((flag) => settings.get(flag)),
  };
}

function problemWith(servers: string | undefined): string | undefined {
  if (!servers) return "--etcd-servers must be specified";
  return /\s/.test(servers) ? "--etcd-servers has a space in it: is a flag's dash missing?" : undefined;
}

/** Where the flags do not say, it is taken to use the node's own etcd. */
export function mayPointAt(apiServer: Program, etcd: Program): boolean {
  const servers = urlsIn(apiServer, "etcd-servers");
  const own = [...urlsIn(etcd, "listen-client-urls"), ...urlsIn(etcd, "advertise-client-urls")];
  const isOwn = ({ hostname, port }: URL): boolean =>
    (own.length === 0 || own.some((url) => url.port === port)) &&
    (/^(localhost|127\.[\d.]+|\[::1\])$/.test(hostname) || own.some((url) => url.hostname === hostname));
  return servers.length === 0 || servers.some(isOwn);
}

function urlsIn({ settings }: Program, flag: string): URL[] {
  return (settings.get(flag) ?? "").split(",").flatMap((text) => (URL.canParse(text) ? [new URL(text)] : []));
}
