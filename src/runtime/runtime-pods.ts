import type { Pod } from "../manifest/pod.ts";
import { atMost } from "../net/at-most.ts";
import type { PodInstance, Run } from "../policy/evidence.ts";
import type { ContainerStatus, Runtime, RuntimeContainer, Sandbox } from "./cri.ts";

/** A turn waits no longer than this, and not at all for a runtime that is still busy or failed the last time. */
const MAX_WAIT_MS = 200;
/** The first listing also loads the library. */
const FIRST_WAIT_MS = 1000;
/** A listing is dear, so once nothing has changed for a while it is renewed only now and then. */
const SETTLED_AFTER_MS = 30_000;
const SETTLED_INTERVAL_MS = 10_000;
/** A listing that took longer than this may no longer be true when it arrives. */
const MAX_DELAY_MS = 2000;

export interface KnownContainer extends RuntimeContainer, ContainerStatus {
  uid: string;
}

interface KnownSandbox extends Sandbox {
  /** Only for a pod with a network of its own. */
  ip?: string;
}

interface Listing {
  sandboxes: KnownSandbox[];
  /** Oldest first. */
  containers: KnownContainer[];
  /** What the logs showed just before. */
  logsKey: string;
  askedAt: number;
}

/** The pods under one manifest's name: what the logs show, with what the runtime adds to it. */
export class RuntimePods {
  /** A node can have two runtimes. Only one that has shown this pod is known to be the kubelet's. */
  hasShownPod = false;
  #listing?: Listing;
  #pending?: Promise<void>;
  #lastPod?: Pod;
  #changedAt = 0;
  #waitMs = FIRST_WAIT_MS;

  constructor(readonly runtime: Runtime) {}

  async read(pod: Pod, logs: PodInstance[] | undefined): Promise<PodInstance[] | undefined> {
    const logsKey = keyOfLogs(logs);
    if (pod !== this.#lastPod || logsKey !== this.#listing?.logsKey) this.#changedAt = performance.now();
    this.#lastPod = pod;
    if (!this.#pending && this.#isDue()) {
      this.#pending = this.#refresh(pod, logsKey).finally(() => {
        this.#pending = undefined;
      });
      await atMost(this.#waitMs, this.#pending);
    }
    const listing = this.#current();
    // A listing from before the latest start would give a new run the status of an old one.
    if (this.hasShownPod && listing?.logsKey === logsKey) return merge(logs ?? [], listing);
    // Logs that lack a pod which the runtime has shown are in the wrong folder, and say nothing.
    return this.hasShownPod && logs?.length === 0 ? undefined : logs;
  }

  /** The containers that run now, or undefined if the runtime cannot say. */
  running(): KnownContainer[] | undefined {
    const containers = this.hasShownPod ? this.#current()?.containers : undefined;
    return containers?.filter(({ state }) => state === "CONTAINER_RUNNING");
  }

  /** The address of the pod with this UID, or else of the one that is running. */
  podIp(uid: string | undefined): string | undefined {
    return this.#current()?.sandboxes.find((each) => each.ready && each.uid === (uid ?? each.uid))?.ip;
  }

  /** Something suggests that the listing is out of date. */
  suspect(): void {
    this.#changedAt = performance.now();
  }

  #interval(): number {
    return performance.now() - this.#changedAt > SETTLED_AFTER_MS ? SETTLED_INTERVAL_MS : 0;
  }

  #isDue(): boolean {
    return !this.#listing || performance.now() - this.#listing.askedAt >= this.#interval();
  }

  #current(): Listing | undefined {
    const age = performance.now() - (this.#listing?.askedAt ?? 0);
    return this.#pending && age > this.#interval() + MAX_DELAY_MS ? undefined : this.#listing;
  }

  async #refresh(pod: Pod, logsKey: string): Promise<void> {
    const askedAt = performance.now();
    try {
      const [sandboxes, listed] = await Promise.all([this.#sandboxes(pod), this.runtime.containers(pod)]);
      const containers = await Promise.all(listed.map((container) => this.#describe(container, sandboxes)));
      const listing = { sandboxes, containers: containers.flat(), logsKey, askedAt };
      if (keyOfListing(listing) !== keyOfListing(this.#listing)) this.#changedAt = performance.now();
      this.#listing = listing;
      this.hasShownPod ||= sandboxes.length > 0;
      this.#waitMs = MAX_WAIT_MS;
    } catch {
      // The connection has warned of it, and the logs stand in.
      this.#listing = undefined;
      this.#waitMs = 0;
    }
  }

  async #sandboxes(pod: Pod): Promise<KnownSandbox[]> {
    const sandboxes = await this.runtime.sandboxes(pod);
    if (pod.spec.hostNetwork) return sandboxes;
    const ipOf = async ({ id, ready }: Sandbox): Promise<string | undefined> =>
      this.#listing?.sandboxes.find((known) => known.id === id)?.ip ?? (ready ? this.runtime.podIp(id) : undefined);
    return Promise.all(sandboxes.map(async (sandbox) => ({ ...sandbox, ip: await ipOf(sandbox) })));
  }

  /** A container's status is asked for only when its state has changed. */
  async #describe(container: RuntimeContainer, sandboxes: Sandbox[]): Promise<KnownContainer[]> {
    const known = this.#listing?.containers.find(({ id }) => id === container.id);
    if (known?.state === container.state && known.status && !mayGainReason(known)) return [known];
    const uid = sandboxes.find(({ id }) => id === container.sandboxId)?.uid;
    return uid === undefined ? [] : [{ ...container, uid, ...(await this.runtime.status(container.id)) }];
  }
}

/** The runtime hears of an out-of-memory kill apart from the exit, and sometimes later. */
function mayGainReason({ status }: KnownContainer): boolean {
  return status?.kind === "exited" && status.code === 137 && status.reason !== "OOMKilled";
}

function keyOfLogs(logs: PodInstance[] | undefined): string {
  const starts = (runs: Run[]): number[] => runs.map(({ startedAt }) => startedAt);
  return JSON.stringify(logs?.map(({ uid, containers }) => [uid, Object.values(containers).map(starts)]) ?? null);
}

function keyOfListing(listing: Listing | undefined): string {
  return JSON.stringify([listing?.sandboxes, listing?.containers.map(({ id, state }) => [id, state])]);
}

/** Every pod and run in the logs stays, with its times, so that nothing looks new when the runtime comes or goes. */
function merge(logs: PodInstance[], { sandboxes, containers }: Listing): PodInstance[] {
  // A stopped pod with no logs is only waiting to be removed. If it turned up now, it would pass for a new one.
  const current = sandboxes.filter(({ ready }) => ready);
  const uids = new Set([...logs, ...current].map(({ uid }) => uid));
  return [...uids].map((uid) => {
    const logged = logs.find((instance) => instance.uid === uid);
    const own = containers.filter((container) => container.uid === uid);
    const names = new Set([...Object.keys(logged?.containers ?? {}), ...own.map(({ name }) => name)]);
    const runs = [...names].map((name) => {
      const named = own.filter((container) => container.name === name);
      return [name, mergeRuns(logged?.containers[name] ?? [], named)];
    });
    const made = sandboxes.filter((sandbox) => sandbox.uid === uid);
    const sandbox = made.at(-1);
    return {
      uid,
      createdAt: logged?.createdAt ?? Math.min(...made.map(({ createdAt }) => createdAt)),
      stopped: sandbox && !sandbox.ready,
      containers: Object.fromEntries(runs),
    };
  });
}

function mergeRuns(logged: Run[], containers: KnownContainer[]): Run[] {
  const runs = new Map(logged.map((run) => [run.restart, run]));
  // A pod that comes back counts from zero again, so a later container replaces an earlier one of the same number.
  for (const { restart, status, startedAt, createdAt } of new Map(containers.map((it) => [it.restart, it])).values()) {
    if (status) runs.set(restart, { restart, startedAt: startedAt ?? createdAt, ...runs.get(restart), status });
  }
  return [...runs.values()].toSorted((a, b) => a.restart - b.restart);
}
