/** The surge pod's manifest: the real image, flags, files and etcd, on a spare port of loopback. */
import type { KnownComponent } from "../components/component.ts";
import { auditLogOf, surgeFlags, surgeLogOf } from "../components/kube-apiserver/surge.ts";
import { LOOPBACK } from "../components/listeners.ts";
import { hostPathOf } from "../manifest/mounts.ts";
import type { Container, Pod, Volume } from "../manifest/pod.ts";
import { copyPod, userOf } from "../rehearsal/copy.ts";
import { newCopyName } from "../rehearsal/copy-files.ts";
import { withOverrides } from "../rehearsal/isolating-flags.ts";
import { wordsOf } from "../rehearsal/isolation.ts";

/** For its requests in flight. */
export const GRACE_MS = 30_000;
/** Like a rehearsal's, it is not meant to exist. */
const NAMESPACE = "startup-monitor-surge";

export interface SurgeSpec {
  /** The real server's. */
  port: number;
  sparePort: number;
  /** The forwarding process listens here, so the kubelet stops the pod within seconds of that process's death. */
  ownerPort: number;
  memory: number;
  millicores: number;
  lifetimeMs: number;
}

export function surgeManifest(server: KnownComponent, spec: SurgeSpec): Pod {
  const { name, pod, container } = server;
  const audit = auditVolume(server);
  const livenessProbe = { tcpSocket: { host: LOOPBACK, port: spec.ownerPort }, periodSeconds: 1, failureThreshold: 2 };
  const own: Container = {
    name,
    image: container.image,
    imagePullPolicy: container.imagePullPolicy === "Never" ? "Never" : "IfNotPresent",
    command: withOverrides(wordsOf(container), surgeFlags(server, spec.port, spec.sparePort)),
    env: container.env,
    workingDir: container.workingDir,
    securityContext: { ...userOf(pod), ...container.securityContext },
    resources: { requests: { cpu: `${spec.millicores}m`, memory: "0" }, limits: { memory: String(spec.memory) } },
    volumeMounts: [...(container.volumeMounts ?? []), ...(audit ? [audit.mount] : [])],
    livenessProbe,
  };
  const mounted = (pod.spec.volumes ?? []).filter((volume) => own.volumeMounts?.some((it) => it.name === volume.name));
  const volumes = [...mounted, ...(audit ? [audit.volume] : [])];
  const copy = copyPod(newCopyName("surge"), pod, [{ container: own, volumes }], spec.lifetimeMs);
  return {
    ...copy,
    metadata: { ...copy.metadata, namespace: NAMESPACE },
    spec: { ...copy.spec, terminationGracePeriodSeconds: GRACE_MS / 1000 },
  };
}

/** Where the real log is mounted as a single file, the folder around it is not the node's. */
function auditVolume(
  server: KnownComponent,
): { volume: Volume; mount: { name: string; mountPath: string } } | undefined {
  const { pod, container } = server;
  const log = auditLogOf(server);
  const onHost = log && hostPathOf(pod, container, log);
  if (!log || !onHost || hostPathOf(pod, container, surgeLogOf(log)) === surgeLogOf(onHost)) return undefined;
  const name = "surge-audit-log";
  return {
    volume: { name, hostPath: { path: surgeLogOf(onHost), type: "FileOrCreate" } },
    mount: { name, mountPath: surgeLogOf(log) },
  };
}
