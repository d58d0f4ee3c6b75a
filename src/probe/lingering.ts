import type { Drain } from "../components/component.ts";
import { knownComponentOf } from "../components/component-of.ts";
import type { Pod } from "../manifest/pod.ts";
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

interface Server extends Drain {
  name: string;
  container: string;
}

interface Replacement extends Previous {
  since: number;
  sinceWall: number;
  closed?: { since: number; latest: number };
  done?: boolean;
}

/** Stops a server that has drained and still runs, since the kubelet starts its successor only once it has gone. */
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
      this.report(`stopped the previous ${server.name}, which had closed port ${server.port} and was still running`);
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

function serverOf(pod: Pod): Server | undefined {
  const component = knownComponentOf(pod);
  return component?.drain && { ...component.drain, name: component.name, container: component.container.name };
}
