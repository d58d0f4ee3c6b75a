/** The life of one surge pod: it starts, takes the clients, hands them back, and stops. */
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { KnownComponent } from "../components/component.ts";
import { advertisedAddressOf } from "../components/kube-apiserver/surge.ts";
import { type Listener, LOOPBACK } from "../components/listeners.ts";
import { Api, hasStatus } from "../kube/api.ts";
import type { Pod } from "../manifest/pod.ts";
import type { ClusterNotes } from "../policy/cluster-result.ts";
import { aimedAt } from "../probe/cluster/ask.ts";
import { type Client, nodeClients } from "../probe/cluster/clients.ts";
import { nodeAddress } from "../probe/node-address.ts";
import { removeLeftoverCopies, withCopy } from "../rehearsal/copy-files.ts";
import { clusterNodeOf, type Node } from "../rehearsal/node.ts";
import { observe } from "../rehearsal/observe.ts";
import { freePorts, listen } from "../rehearsal/ports.ts";
import { roomForCopy } from "../rehearsal/room.ts";
import { messageOf } from "../text.ts";
import { forwardedAddresses, hasListenerOnOneAddress } from "./addresses.ts";
import { Forwarder } from "./forwarder.ts";
import { GRACE_MS, surgeManifest } from "./manifest.ts";
import { type SurgeListener, whyLocksOut, whyProbesFail, whyUnready } from "./readiness.ts";
import { surgeMemory, surgeMillicores } from "./resources.ts";
import { restoreEndpoints } from "./service-endpoints.ts";

export const START_MS = 60_000;
const POLL_MS = 250;
/** A connection that was accepted a moment before the hand-back gets its request in before the server is told to stop. */
const LAST_REQUEST_MS = 1000;
const API_TIMEOUT_MS = 1000;
const PROBE_EVERY_MS = 500;
const UNREADY_MS = 5000;
const URGENT_GRACE_MS = 2000;

export interface SurgePodParts {
  node: Node;
  /** The revision that works, and where its clients reach it. */
  server: KnownComponent;
  listener: Listener;
  /** The manifest that is to replace the live one. */
  next: Pod;
  cluster?: ClusterNotes;
  lifetimeMs: number;
  onPhase(): void;
  warn(problem: string | undefined): void;
}

interface Planned {
  pod: Pod;
  spare: SurgeListener;
  forwarder: Forwarder;
}

export class SurgePod {
  phase: "Starting" | "Serving" | "Stopping" = "Starting";
  #planned?: Planned;
  #isWanted = true;
  #hasServed = false;
  #graceMs = GRACE_MS;
  readonly #clients: Client[];

  constructor(private readonly parts: SurgePodParts) {
    this.#clients = nodeClients(clusterNodeOf(parts.node));
  }

  get name(): string | undefined {
    return this.#planned?.pod.metadata.name;
  }

  get isWanted(): boolean {
    return this.#isWanted;
  }

  get hasServed(): boolean {
    return this.#hasServed;
  }

  handBack(): void {
    this.#isWanted = false;
  }

  /** Someone has stopped the real server, and may be about to restore etcd. */
  stopSoon(): void {
    this.handBack();
    this.#graceMs = URGENT_GRACE_MS;
  }

  /** Ends once the pod has gone, and throws if it went before it was asked to. */
  async run(): Promise<void> {
    const { node } = this.parts;
    const owner = await listen(LOOPBACK, 0);
    void this.#keepEndpoints();
    try {
      await removeLeftoverCopies(node.manifestsDir);
      await withCopy(
        node.manifestsDir,
        (otherCopies) => this.#plan(otherCopies, (owner.address() as AddressInfo).port),
        async (planned) => {
          await this.#untilReady(planned);
          await this.#serve(planned);
        },
      );
    } finally {
      this.#isWanted = false;
      owner.close();
      if (this.#planned) await this.#untilStopped(this.#planned);
    }
  }

  async #plan(otherCopies: Pod[], ownerPort: number): Promise<Planned> {
    const { node, server, listener, next, lifetimeMs } = this.parts;
    const { port } = listener;
    if (hasListenerOnOneAddress(port)) throw new Error(`another program listens on port ${port} too`);
    const room = await roomForCopy(node, otherCopies);
    if ("why" in room) throw new Error(`it could evict another pod: ${room.why}`);
    const memory = surgeMemory(server, node.host, room.spareMemory);
    const millicores = await surgeMillicores(server, next, node.name, this.#apiAs("kubelet"));
    const [sparePort] = await freePorts(1, otherCopies);
    if (!sparePort) throw new Error("there is no free port for it");
    // The kubelet's own deadline is for a process that hangs.
    const spec = { port, sparePort, ownerPort, memory, millicores, lifetimeMs: START_MS + lifetimeMs + GRACE_MS };
    this.#planned = {
      pod: surgeManifest(server, spec),
      spare: { flag: listener.flag, scheme: listener.scheme, host: LOOPBACK, port: sparePort },
      forwarder: new Forwarder(port, sparePort),
    };
    return this.#planned;
  }

  async #untilReady({ pod, spare }: Planned): Promise<void> {
    const { node, server, cluster, onPhase } = this.parts;
    onPhase();
    let why: string | undefined;
    for await (const runs of observe(pod, { ...node, timeoutMs: START_MS, progress() {} })) {
      const { status, lastError } = runs[server.name] ?? {};
      if (status?.kind === "exited") {
        throw new Error(`it exited with code ${status.code}: ${lastError?.line ?? status.message ?? status.reason}`);
      }
      why =
        (await whyUnready(spare)) ??
        (await whyProbesFail(server, spare)) ??
        (await whyLocksOut(this.#clients, spare, cluster));
      if (!why || !this.#isWanted) return;
    }
    throw new Error(`it was not ready within ${START_MS / 1000} s: ${why}`);
  }

  async #serve({ spare, forwarder }: Planned): Promise<void> {
    const { lifetimeMs, onPhase } = this.parts;
    const began = performance.now();
    try {
      for (let readyAt = began; this.#isWanted; await sleep(PROBE_EVERY_MS)) {
        await forwarder.listenOn(forwardedAddresses());
        if (!this.#hasServed) {
          this.#hasServed = true;
          this.phase = "Serving";
          onPhase();
        }
        const why = await whyUnready(spare);
        if (!why) readyAt = performance.now();
        else if (performance.now() - readyAt > UNREADY_MS) throw new Error(`it stopped being ready: ${why}`);
        if (performance.now() - began > lifetimeMs) throw new Error(`the change took over ${lifetimeMs / 1000} s`);
      }
    } finally {
      forwarder.stopListening();
      if (forwarder.hasClients) await sleep(LAST_REQUEST_MS);
    }
  }

  /** Its manifest has gone, so the kubelet stops it gently. The runtime does it for a kubelet that is down. */
  async #untilStopped({ pod, forwarder }: Planned): Promise<void> {
    const { runtime } = this.parts.node;
    const running = async (): Promise<string[]> => {
      const containers = (await runtime?.containers(pod).catch(() => [])) ?? [];
      return containers.filter(({ state }) => state === "CONTAINER_RUNNING").map(({ id }) => id);
    };
    this.phase = "Stopping";
    this.parts.onPhase();
    const began = performance.now();
    while (performance.now() - began < this.#graceMs && (forwarder.hasClients || (await running()).length > 0)) {
      await sleep(POLL_MS);
    }
    forwarder.close();
    for (const id of await running()) await runtime?.stop(id).catch(() => {});
  }

  /** From the start, since the old server goes on serving through its shutdown delay. */
  async #keepEndpoints(): Promise<void> {
    const { node, server, listener, warn } = this.parts;
    const address = advertisedAddressOf(server, (await nodeAddress(node.name))?.address);
    if (!address) return;
    const api = this.#apiAs("administrator");
    const lose = (why: string): void =>
      warn(`pods may lose the API, since the kubernetes Service cannot be kept: ${why}`);
    if (!api) return lose("there is no admin.conf beside the manifests folder");
    for (warn(undefined); this.#isWanted; await sleep(POLL_MS)) {
      await restoreEndpoints(api, address, listener.port).catch((error) => {
        if (hasStatus(error, 401) || hasStatus(error, 403)) lose(messageOf(error));
      });
    }
  }

  /** It asks whichever server has the clients. */
  #apiAs(role: Client["role"]): Api | undefined {
    const client = this.#clients.find((each) => each.role === role);
    const serving = (): Listener => (this.phase === "Serving" && this.#planned?.spare) || this.parts.listener;
    return client && new Api(() => aimedAt(serving(), client.credentials), API_TIMEOUT_MS);
  }
}
