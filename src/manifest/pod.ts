/** The fields of a pod that the product reads. A manifest's other fields are carried along untouched. */
export interface Pod {
  metadata: {
    name: string;
    namespace?: string;
    uid?: string;
    labels?: Record<string, unknown>;
    annotations?: Record<string, unknown>;
  };
  spec: {
    containers: Container[];
    initContainers?: Container[];
    volumes?: Volume[];
    hostNetwork?: boolean;
    securityContext?: Record<string, unknown>;
    terminationGracePeriodSeconds?: number;
  };
}

export interface Container {
  name: string;
  image?: string;
  imagePullPolicy?: string;
  restartPolicy?: string;
  command?: unknown[];
  args?: unknown[];
  workingDir?: string;
  env?: { name?: string; value?: unknown; valueFrom?: unknown }[];
  envFrom?: unknown[];
  ports?: { name?: string; containerPort?: number; hostPort?: number }[];
  volumeMounts?: { name: string; mountPath: string; subPath?: string; subPathExpr?: string; readOnly?: boolean }[];
  resources?: { requests?: Record<string, unknown>; limits?: Record<string, unknown> };
  securityContext?: Record<string, unknown>;
  startupProbe?: Probe;
  livenessProbe?: Probe;
  readinessProbe?: Probe;
}

export interface Probe {
  httpGet?: {
    scheme?: string;
    host?: string;
    port: number | string;
    path?: string;
    httpHeaders?: { name: string; value: string }[];
  };
  tcpSocket?: { host?: string; port: number | string };
  exec?: { command?: string[] };
  grpc?: { port: number; service?: string };
  timeoutSeconds?: number;
  periodSeconds?: number;
}

export interface Volume {
  name: string;
  hostPath?: { path?: string; type?: string };
  emptyDir?: unknown;
}

export const API_SERVER = "kube-apiserver";
export const ETCD = "etcd";

export function namespaceOf(pod: Pod): string {
  return pod.metadata.namespace || "default";
}

/** What makes two manifests the same pod to the kubelet. */
export function fullName(pod: Pod): string {
  return `${namespaceOf(pod)}/${pod.metadata.name}`;
}

export function revisionLabel(pod: Pick<Pod, "metadata">): number | undefined {
  const label = String(pod.metadata.labels?.revision);
  return /^\d{1,15}$/.test(label) ? Number(label) : undefined;
}

export function allContainers(pod: Pick<Pod, "spec">): Container[] {
  return [...(pod.spec.initContainers ?? []), ...pod.spec.containers];
}

/** Those that run for the pod's whole life, which includes sidecars that are written as init containers. */
export function lastingContainers({ spec }: Pod): Container[] {
  return [...spec.containers, ...(spec.initContainers ?? []).filter(({ restartPolicy }) => restartPolicy === "Always")];
}

export function probesOf({ startupProbe, livenessProbe, readinessProbe }: Container): Probe[] {
  return [startupProbe, livenessProbe, readinessProbe].flatMap((probe) => probe ?? []);
}

/** The probes that can be run without the container runtime. */
export function runnableProbes(container: Container): Probe[] {
  return probesOf(container).filter(({ httpGet, tcpSocket, grpc }) => httpGet ?? tcpSocket ?? grpc);
}

/** The containers whose answers decide. Where none has a probe, a URL stands in for the first. */
export function probedContainers(pod: Pod): Container[] {
  const having = (probes: typeof probesOf): Container[] => lastingContainers(pod).filter((it) => probes(it).length > 0);
  return [having(runnableProbes), having(probesOf)].find((some) => some.length > 0) ?? pod.spec.containers.slice(0, 1);
}

/** How long the kubelet lets this pod go on running once it has been replaced. */
export function gracePeriodMs(pod: Pod | undefined): number {
  return (pod?.spec.terminationGracePeriodSeconds ?? 30) * 1000;
}
