import type { Pod } from "../manifest/pod.ts";
import { type Program, programOf } from "./program.ts";

/** Whether `pod` cannot be healthy while `other`, on the same node, is down. */
export function dependsOn(pod: Pod, other: Pod): boolean {
  const [program, needed] = [programOf(pod), programOf(other)];
  if (!program || !needed || program.name === "etcd") return false;
  if (program.name !== "kube-apiserver") return needed.name === "kube-apiserver";
  return needed.name === "etcd" && mayPointAt(program, needed);
}

/** Where the flags do not say, it is taken to use the node's own etcd. */
function mayPointAt(apiServer: Program, etcd: Program): boolean {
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
