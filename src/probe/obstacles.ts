import type { HostFiles } from "../fs/host-files.ts";
import type { Pod } from "../manifest/pod.ts";
import type { Obstacle, PodInstance } from "../policy/evidence.ts";
import type { Runtime } from "../runtime/cri.ts";
import { MissingImages } from "../runtime/missing-images.ts";
import { checkEtcdServers } from "./etcd-servers.ts";
import { addressObstacles } from "./foreseen.ts";
import { hostPathProblems } from "./host-paths.ts";

const INTERVAL_MS = 1000;
/** An etcd that is being restarted is back within this time, or else refuses the fallback target too. */
const ETCD_REFUSING_MS = 8000;
/** Once etcd has let the pod in, only a new fault could change that. */
const ETCD_RECHECK_MS = 15_000;
/** After so long without a question, what was found belongs to another time, and perhaps to another trial. */
const FORGET_AFTER_MS = 20_000;

export interface ObstacleContext {
  /** The pod that the manifest has made, if any. */
  made?: PodInstance;
  fallbackPod?: Pod;
}

type Check = (context: ObstacleContext) => Promise<Obstacle[]>;

/** What keeps a manifest's pod from working. It answers at once with what is known, and checks in the background. */
export class Obstacles {
  #watched?: { spec: string; checks: Repeated[]; askedAt: number };
  readonly #specs = new WeakMap<Pod, string>();

  constructor(
    private readonly host: HostFiles,
    /** Gives the runtime once it is known to be the kubelet's. */
    private readonly runtime: () => Runtime | undefined,
  ) {}

  find(pod: Pod, context: ObstacleContext): Obstacle[] {
    const spec = this.#specs.get(pod) ?? JSON.stringify(pod.spec);
    this.#specs.set(pod, spec);
    const askedAt = performance.now();
    if (this.#watched?.spec !== spec || askedAt - this.#watched.askedAt > FORGET_AFTER_MS) {
      const checks = [
        volumeCheck(pod, this.host),
        imageCheck(pod, this.runtime),
        addressCheck(pod),
        etcdCheck(pod, this.host),
      ];
      this.#watched = { spec, askedAt, checks: checks.map((check) => new Repeated(check)) };
    }
    this.#watched.askedAt = askedAt;
    return this.#watched.checks.flatMap((check) => check.latest(context));
  }
}

/** A check that runs at most once at a time, and whose last result is at hand. One that fails has found nothing. */
class Repeated {
  #found: Obstacle[] = [];
  #nextAt = 0;

  constructor(private readonly check: Check) {}

  latest(context: ObstacleContext): Obstacle[] {
    if (performance.now() >= this.#nextAt) void this.#run(context);
    return this.#found;
  }

  async #run(context: ObstacleContext): Promise<void> {
    const began = performance.now();
    this.#nextAt = Number.POSITIVE_INFINITY;
    this.#found = await this.check(context).catch(() => []);
    this.#nextAt = began + INTERVAL_MS;
  }
}

function volumeCheck(pod: Pod, host: HostFiles): Check {
  // The kubelet makes a pod's sandbox only once all of its volumes are mounted.
  return async ({ made }) => (made ? [] : hostPathProblems(pod, host).map((message) => ({ kind: "volume", message })));
}

function imageCheck(pod: Pod, runtimeIfKnown: () => Runtime | undefined): Check {
  let images: MissingImages | undefined;
  return async ({ made }) => {
    const runtime = runtimeIfKnown();
    images ??= runtime && new MissingImages(runtime, pod);
    return images?.check(made) ?? [];
  };
}

function addressCheck(pod: Pod): Check {
  return async ({ made, fallbackPod }) => (fallbackPod ? addressObstacles(pod, fallbackPod, made !== undefined) : []);
}

function etcdCheck(pod: Pod, host: HostFiles): Check {
  let refusingSince: number | undefined;
  let quietUntil = 0;
  return async ({ fallbackPod }) => {
    if (!fallbackPod || performance.now() < quietUntil) return [];
    // In this order, so that an etcd that comes up in between is not seen to refuse the one and answer the other.
    const control = await checkEtcdServers(fallbackPod, host);
    const answer = control.kind === "answers" ? await checkEtcdServers(pod, host) : undefined;
    if (answer?.kind !== "refuses") {
      refusingSince = undefined;
      if (answer) quietUntil = performance.now() + ETCD_RECHECK_MS;
      return [];
    }
    refusingSince ??= performance.now();
    const message = `${answer.message}, while those of the last-known-good revision answer`;
    return performance.now() - refusingSince >= ETCD_REFUSING_MS ? [{ kind: "etcd", message }] : [];
  };
}
