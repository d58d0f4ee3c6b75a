/** What a second kube-apiserver needs in order to serve beside the real one, on the real etcd. */
import { isIP } from "node:net";
import { posix } from "node:path";
import { lastingContainers, probesOf } from "../../manifest/pod.ts";
import type { KnownComponent } from "../component.ts";
import type { Overrides } from "../copy-rules.ts";
import { LOOPBACK, listOf, urlOf } from "../listeners.ts";
import { probePort } from "../reachability.ts";

export const PORT_SHARING = "--permit-port-sharing=true";
/** A surge pod is ready in about half of this, and the kubelet's default grace period is twice it. */
export const SHUTDOWN_DELAY = "--shutdown-delay-duration=15s";
const SURGE_LOG_MARK = ".surge";

export function surgeFlags(component: KnownComponent, port: number, sparePort: number): Overrides {
  const { settings } = component;
  const auditLog = auditLogOf(component);
  const publicName = settings.get("external-hostname") ?? settings.get("advertise-address");
  const hasPort = publicName !== undefined && !isIP(publicName) && publicName.includes(":");
  return {
    "bind-address": LOOPBACK,
    "secure-port": String(sparePort),
    "permit-port-sharing": undefined,
    "endpoint-reconciler-type": "none",
    // Discovery would publish the spare port.
    ...(publicName && !hasPort && { "external-hostname": urlOf("https", publicName, port).slice("https://".length) }),
    // It is told to stop only once the real server takes new connections, and then its watches should move at once.
    "shutdown-delay-duration": undefined,
    "shutdown-send-retry-after": undefined,
    "shutdown-watch-termination-grace-period": "5s",
    // Two servers must not rotate one file, or own one socket.
    ...(auditLog && { "audit-log-path": surgeLogOf(auditLog) }),
    "debug-socket-path": undefined,
    "log-file": undefined,
    "log-dir": undefined,
  };
}

/** Its path in the container, unless it has none or writes it to its output. */
export function auditLogOf({ settings }: KnownComponent): string | undefined {
  const path = settings.get("audit-log-path");
  return path && path !== "-" && !path.startsWith("/dev/") ? path : undefined;
}

/** `audit.surge.log` for `audit.log`. A shipper of `*.log` finds it, and the real log's rotation does not. */
export function surgeLogOf(path: string): string {
  const extension = posix.extname(path);
  return `${path.slice(0, path.length - extension.length)}${SURGE_LOG_MARK}${extension}`;
}

/** Undefined where it does not register itself with the `kubernetes` Service, or its flags do not say under which address. */
export function advertisedAddressOf({ settings }: KnownComponent, nodeAddress?: string): string | undefined {
  if (settings.get("endpoint-reconciler-type") === "none") return undefined;
  const address = settings.get("advertise-address") ?? nodeAddress;
  return address && isIP(address) ? address : undefined;
}

/** A forwarded connection arrives at loopback, and would get the wrong certificate. */
export function picksCertificateByAddress(words: string[]): boolean {
  const pairs = words.join(" ").matchAll(/tls[-_]sni[-_]cert[-_]key[= ][^ :]*:(\S+)/g);
  return [...pairs].some(([, names]) => listOf(names).some((name) => isIP(name)));
}

/** Why this server could not start, or could not be judged, while a process of this user forwards `port`. */
export function whyCannotShare(server: KnownComponent | undefined, port: number, user: number): string | undefined {
  if (!server?.apiListener?.isShared) return `does not listen on all addresses with ${PORT_SHARING}`;
  const { pod, container, apiListener } = server;
  if (apiListener.port !== port) return "listens on another port";
  const own = container.securityContext?.runAsUser ?? pod.spec.securityContext?.runAsUser ?? 0;
  if (Number(own) !== user) return `runs as user ${own}, and Linux shares a port only within one user`;
  const isDirect = lastingContainers(pod).every((each) =>
    probesOf(each).every(({ httpGet, tcpSocket }) => {
      const { host, port: asked = "" } = httpGet ?? tcpSocket ?? {};
      return probePort(each, asked) === port && (!host || host === "localhost" || isIP(host));
    }),
  );
  return isDirect ? undefined : `has a probe that does not go straight to port ${port}, which a surge pod might answer`;
}
