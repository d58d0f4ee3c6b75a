import { programOf } from "../components/program.ts";
import { parseDuration } from "../duration.ts";
import type { Pod } from "../manifest/pod.ts";
import { isResolved } from "../manifest/unresolved.ts";
import { localAddressOf } from "../net/bind-address.ts";
import { checkTcp } from "../net/checks.ts";
import type { Runtime } from "../runtime/cri.ts";

const CLOSED_FOR_MS = 2000;
const CONNECT_TIMEOUT_MS = 1000;
/** Checks that are further apart than this do not show that the port stayed closed. */
const MAX_GAP_MS = 2500;

export interface Previous {
  pod: Pod;
  uid: string;
}

/** How a kube-apiserver listens, and how long its flags ask it to drain. */
interface Server {
  container: string;
  host: string;
  port: number;
  /** Runs from SIGTERM, with the port open. */
  delayMs: number;
  /** Runs from when it stops accepting requests. */
  watchDrainMs: number;
}

interface Replacement extends Previous {
  since: number;
  sinceWall: number;
  closed?: { since: number; latest: number };
  done?: boolean;
}

/**
 * A kube-apiserver that is told to stop closes its port at once, and then waits out its whole grace period for watches
 * that never end. The kubelet starts its successor only after that, so this ends the wait.
 */
export class LingeringServer {
  #replacement?: Replacement;
  #checking = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly report: (message: string) => void,
  ) {}

  /** To be called each turn, with the previous pod of a manifest that has changed for as long as that pod runs. */
  observe(previous: Previous | undefined): void {
    if (previous?.uid !== this.#replacement?.uid) {
      this.#replacement = previous && { ...previous, since: performance.now(), sinceWall: Date.now() };
    }
    if (this.#replacement && !this.#replacement.done && !this.#checking) void this.#check(this.#replacement);
  }

  async #check(replacement: Replacement): Promise<void> {
    const server = serverOf(replacement.pod);
    replacement.done = !server;
    if (!server) return;
    this.#checking = true;
    try {
      if (await hasDrained(server, replacement)) await this.#stop(server, replacement);
    } catch {
      // Without the runtime, the kubelet stops it in its own time.
    } finally {
      this.#checking = false;
    }
  }

  async #stop(server: Server, replacement: Replacement): Promise<void> {
    const { pod, uid, sinceWall } = replacement;
    const [sandboxes, containers] = await Promise.all([this.runtime.sandboxes(pod), this.runtime.containers(pod)]);
    const lingering = containers.find(
      ({ name, state, sandboxId, createdAt }) =>
        name === server.container &&
        state === "CONTAINER_RUNNING" &&
        sandboxes.some((sandbox) => sandbox.id === sandboxId && sandbox.uid === uid) &&
        // A pod that is updated in place keeps its UID, and its new server has yet to open the port.
        createdAt < sinceWall,
    );
    if (lingering && replacement === this.#replacement) {
      await this.runtime.stop(lingering.id);
      this.report(`stopped the previous kube-apiserver, which had closed port ${server.port} and was still running`);
    }
    replacement.done = true;
  }
}

async function hasDrained(server: Server, replacement: Replacement): Promise<boolean> {
  const failure = await checkTcp(server.host, server.port, CONNECT_TIMEOUT_MS);
  const now = performance.now();
  const earlier = replacement.closed;
  const since = earlier && now - earlier.latest < MAX_GAP_MS ? earlier.since : now;
  replacement.closed = failure?.contact === "refused" ? { since, latest: now } : undefined;
  const closedLongEnough = now - since >= Math.max(CLOSED_FOR_MS, server.watchDrainMs);
  return closedLongEnough && replacement.closed !== undefined && now - replacement.since >= server.delayMs;
}

/** Undefined for any other program, and for a kube-apiserver whose port or drain cannot be told from its manifest. */
function serverOf(pod: Pod): Server | undefined {
  const program = programOf(pod);
  if (program?.name !== "kube-apiserver" || !pod.spec.hostNetwork || program.otherSources.length > 0) return undefined;
  const { settings, container } = program;
  const host = localAddressOf(settings.get("bind-address"));
  const port = Number(settings.get("secure-port") ?? 6443);
  const delayMs = parseDuration(settings.get("shutdown-delay-duration") ?? "0");
  const watchDrainMs = parseDuration(settings.get("shutdown-watch-termination-grace-period") ?? "0");
  if (!isResolved(host) || !(port > 0) || delayMs === undefined || watchDrainMs === undefined) return undefined;
  return { container: container.name, host, port, delayMs, watchDrainMs };
}
