/** What can be learned about a pod on the node. `src/probe` gathers it, and the policy does not know from where. */
import type { Cause } from "../manifest/cause.ts";

/** One pod that the kubelet has made under a manifest's name. */
export interface PodInstance {
  uid: string;
  createdAt: number;
  /** Whether its sandbox has been stopped. Only the container runtime knows this. */
  stopped?: boolean;
  /** Container name to its runs, oldest first. */
  containers: Record<string, Run[]>;
}

/** One start of a container. */
export interface Run {
  restart: number;
  startedAt: number;
  /** Only the container runtime knows this. */
  status?: { kind: "running" } | Exit;
  lastError?: LastError;
  /** The version that etcd or kube-apiserver announced as it started. */
  version?: string;
  /** False where the log proves that etcd never opened its data, or that kube-apiserver never served. */
  reachedData?: boolean;
}

export interface Exit {
  kind: "exited";
  code: number;
  /** Such as `OOMKilled`, `StartError` or `Error`. */
  reason: string;
  message?: string;
  /** The runtime could not start the program at all. */
  neverRan?: true;
}

/** The line that names a run's error: a refused command line, trouble outside the pod that can pass, or any other. */
export interface LastError {
  kind: "usage" | "passing" | "fatal";
  line: string;
}

/** `version` is what kube-apiserver gave at `/version`, where that was asked. */
export type Answer = ProbeResult & { version?: string };

type ProbeResult =
  /** `identified`: the API named the revision that answered. */
  | { kind: "healthy"; identified: boolean }
  | Unhealthy
  /** The pod has no probe that can be run from here. */
  | { kind: "unprobeable" };

export interface Unhealthy {
  kind: "unhealthy";
  cause: Cause;
  /** `refused`: nothing listens. `reset` and `hung`: something holds the port. */
  contact: "refused" | "reset" | "hung" | "answered";
  /** The HTTP status, where there was one. */
  status?: number;
  /** The API lists pods, and it is only the mirror pod that is wrong. */
  serving?: boolean;
}

/** `down` is only for a kubelet that is known to be stopped, not for one whose health endpoint is turned off. */
export type KubeletState = "up" | "down" | "unknown";

/** Something on the node that keeps a manifest's pod from working. */
export type Obstacle =
  /** The image is not on the node. `pull` says whether it may still come. */
  | { kind: "image"; message: string; pull: "never" | "failed" | "progressing" | "unknown" }
  /** A hostPath volume that the kubelet will not mount. */
  | { kind: "volume"; message: string }
  /** Its probes ask where it does not listen, or it has lost the node's network. */
  | { kind: "address"; message: string }
  /** Every one of `--etcd-servers` refuses this kube-apiserver, while those of the fallback target answer. */
  | { kind: "etcd"; message: string };
