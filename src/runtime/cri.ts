import { namespaceOf, type Pod } from "../manifest/pod.ts";
import { GRPC_STATUS, grpcStatusOf } from "../net/grpc-status.ts";
import type { Exit, Run } from "../policy/evidence.ts";
import { redacted } from "../redact.ts";
import type { Connection } from "./connection.ts";

const RUNTIME = "runtime.v1.RuntimeService";
const IMAGES = "runtime.v1.ImageService";
/** How much longer than its own timeout the runtime gets to answer. */
const MARGIN_MS = 2000;
const MAX_TEXT_LENGTH = 1500;
/** How containerd and cri-dockerd say that a program could not be started. CRI-O keeps no such container. */
const NEVER_RAN = ["StartError", "ContainerCannotRun"];

export interface Sandbox {
  id: string;
  /** The pod's UID. */
  uid: string;
  ready: boolean;
  createdAt: number;
}

export interface NodeSandbox extends Pick<Sandbox, "uid" | "ready"> {
  /** `<namespace>_<name>`, as in the pod's folder of logs. */
  name: string;
}

export interface RuntimeContainer {
  id: string;
  sandboxId: string;
  name: string;
  restart: number;
  state: "CONTAINER_CREATED" | "CONTAINER_RUNNING" | "CONTAINER_EXITED" | "CONTAINER_UNKNOWN";
  createdAt: number;
}

export type ContainerStatus = Pick<Run, "status"> & { startedAt?: number };

export interface ExecResult {
  code: number;
  output: string;
}

/** The container runtime, through CRI. Each call is bounded, and throws `RuntimeUnavailable` if nothing answers. */
export class Runtime {
  constructor(
    private readonly connection: Connection,
    private readonly node: string,
  ) {}

  /** The sandboxes of every pod that the kubelet has made under this manifest's name, oldest first. */
  async sandboxes(pod: Pod): Promise<Sandbox[]> {
    type Item = { id: string; metadata: { uid: string } | null; state: string; createdAt: number };
    const { items } = await this.connection.query<{ items: Item[] }>(`${RUNTIME}/ListPodSandbox`, this.#filter(pod));
    return items
      .toSorted((a, b) => a.createdAt - b.createdAt)
      .map(({ id, metadata, state, createdAt }) => ({
        id,
        uid: metadata?.uid ?? "",
        ready: state === "SANDBOX_READY",
        createdAt: milliseconds(createdAt),
      }));
  }

  /** Of every pod on the node. */
  async allSandboxes(): Promise<NodeSandbox[]> {
    type Item = { metadata: { name: string; namespace: string; uid: string } | null; state: string };
    const request = { filter: { labelSelector: {} } };
    const { items } = await this.connection.query<{ items: Item[] }>(`${RUNTIME}/ListPodSandbox`, request);
    return items.map(({ metadata, state }) => ({
      name: `${metadata?.namespace}_${metadata?.name}`,
      uid: metadata?.uid ?? "",
      ready: state === "SANDBOX_READY",
    }));
  }

  async podIp(podSandboxId: string): Promise<string | undefined> {
    type Found = { status: { network: { ip: string } | null } | null };
    const { status } = await this.connection.query<Found>(`${RUNTIME}/PodSandboxStatus`, { podSandboxId });
    return status?.network?.ip || undefined;
  }

  /** The containers of those sandboxes, oldest first. */
  async containers(pod: Pod): Promise<RuntimeContainer[]> {
    type Item = Pick<RuntimeContainer, "id" | "state" | "createdAt"> & {
      podSandboxId: string;
      metadata: { name: string; attempt: number } | null;
    };
    const listed = await this.connection.query<{ containers: Item[] }>(`${RUNTIME}/ListContainers`, this.#filter(pod));
    return listed.containers
      .toSorted((a, b) => a.createdAt - b.createdAt)
      .map(({ id, podSandboxId, metadata, state, createdAt }) => ({
        id,
        sandboxId: podSandboxId,
        name: metadata?.name ?? "",
        restart: metadata?.attempt ?? 0,
        state,
        createdAt: milliseconds(createdAt),
      }));
  }

  /** Empty for a container that has not started, or that the kubelet has just removed. */
  async status(containerId: string): Promise<ContainerStatus> {
    type Status = Pick<RuntimeContainer, "state"> & {
      startedAt: number;
      exitCode: number;
      reason: string;
      message: string;
    };
    const found = await this.connection
      .query<{ status: Status | null }>(`${RUNTIME}/ContainerStatus`, { containerId })
      .catch((error) => (grpcStatusOf(error) === GRPC_STATUS.notFound ? undefined : Promise.reject(error)));
    if (!found?.status) return {};
    const { state, exitCode, reason, message } = found.status;
    // A container that could not be started has no start time.
    const startedAt = found.status.startedAt > 0 ? milliseconds(found.status.startedAt) : undefined;
    if (state === "CONTAINER_RUNNING") return { startedAt, status: { kind: "running" } };
    if (state !== "CONTAINER_EXITED") return {};
    const exit: Exit = { kind: "exited", code: exitCode, reason, message: quotable(message) || undefined };
    return { startedAt, status: NEVER_RAN.includes(reason) ? { ...exit, neverRan: true } : exit };
  }

  /** Undefined for a command that did not end in time. */
  async exec(containerId: string, cmd: string[], timeoutMs: number): Promise<ExecResult | undefined> {
    const timeout = Math.ceil(timeoutMs / 1000);
    type Result = { stdout: Buffer; stderr: Buffer; exitCode: number };
    const result = await this.connection
      .call<Result>({
        method: `${RUNTIME}/ExecSync`,
        request: { containerId, cmd, timeout },
        timeoutMs: timeout * 1000 + MARGIN_MS,
      })
      .catch((error) => (grpcStatusOf(error) === GRPC_STATUS.deadlineExceeded ? undefined : Promise.reject(error)));
    // containerd reports a timeout as an error, and CRI-O as this result.
    if (!result || (result.exitCode === -1 && result.stderr.includes("timed out"))) return undefined;
    return { code: result.exitCode, output: quotable(`${result.stdout} ${result.stderr}`) };
  }

  /** Kills the container, with no grace period. */
  async stop(containerId: string): Promise<void> {
    const request = { containerId, timeout: 0 };
    await this.connection.call({ method: `${RUNTIME}/StopContainer`, request, timeoutMs: 5 * MARGIN_MS });
  }

  async remove(containerId: string): Promise<void> {
    const request = { containerId };
    await this.connection.call({ method: `${RUNTIME}/RemoveContainer`, request, timeoutMs: 5 * MARGIN_MS });
  }

  async hasImage(image: string): Promise<boolean> {
    return (await this.image(image)) !== null;
  }

  /** The kubelet never collects a pinned image. */
  async image(image: string): Promise<{ pinned: boolean } | null> {
    type Found = { image: { pinned: boolean } | null };
    return (await this.connection.query<Found>(`${IMAGES}/ImageStatus`, { image: { image } })).image;
  }

  /** Pulls with the runtime's own credentials, and without any that the kubelet has. */
  async pull(image: string, timeoutMs: number): Promise<void> {
    await this.connection.call({ method: `${IMAGES}/PullImage`, request: { image: { image } }, timeoutMs });
  }

  /** A text that changes while any image is being downloaded. Only containerd can tell. */
  async downloads(): Promise<string | undefined> {
    const listed = await this.connection
      .call<{ statuses: { ref: string; offset: number }[] }>({
        method: "containerd.services.content.v1.Content/ListStatuses",
        request: {},
        headers: { "containerd-namespace": "k8s.io" },
        timeoutMs: MARGIN_MS,
      })
      .catch(() => undefined);
    return listed?.statuses
      .map(({ ref, offset }) => `${ref}:${offset}`)
      .toSorted()
      .join();
  }

  close(): void {
    this.connection.close();
  }

  #filter(pod: Pod): object {
    const labelSelector = {
      "io.kubernetes.pod.name": `${pod.metadata.name}-${this.node}`,
      "io.kubernetes.pod.namespace": namespaceOf(pod),
    };
    return { filter: { labelSelector } };
  }
}

/** What the runtime or a container said, fit for a message. */
export function quotable(text: string): string {
  return redacted(text.slice(0, MAX_TEXT_LENGTH));
}

function milliseconds(nanoseconds: number): number {
  return Math.floor(nanoseconds / 1e6);
}
