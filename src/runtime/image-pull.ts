import { grpcMessageOf } from "../net/grpc-status.ts";
import type { Obstacle } from "../policy/evidence.ts";
import { RuntimeUnavailable } from "./connection.ts";
import { quotable, type Runtime } from "./cri.ts";

/** By then the kubelet has tried twice or more itself. */
const FAILED_AFTER_MS = 30_000;
const RETRY_AFTER_MS = 5000;
const PULL_TIMEOUT_MS = 30 * 60_000;
/** A registry refuses within this time, so a retry that lasts longer may be getting somewhere. */
const REFUSAL_MS = 10_000;
/** No credentials could have helped with these. The last is CRI-O's word for a refused connection. */
const UNREACHABLE =
  /no such host|connection refused|network is unreachable|no route to host|i\/o timeout|x509: |RegistryUnavailable/i;

type Progress = Pick<Extract<Obstacle, { kind: "image" }>, "pull" | "message">;

/**
 * How the pull of one image is going. Only the kubelet sees the error of its own pull, so this asks the runtime for the
 * same image. The kubelet may have credentials that this lacks: a pull counts as failed only when ours keep failing,
 * and either nothing at all is being downloaded or the registry is out of reach.
 */
export class ImagePull {
  #pullingSince?: number;
  #pulled = false;
  #nextAttemptAt = 0;
  #failure?: { since: number; latest: number; error: string };
  #downloads?: string;
  #downloadedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly runtime: Runtime,
    private readonly image: string,
  ) {}

  /** To be called again and again while the kubelet is known to want the image. Undefined once it has come. */
  async check(): Promise<Progress | undefined> {
    if (this.#pulled) return undefined;
    await this.#noteDownloads();
    const progress = this.#progress();
    if (this.#pullingSince === undefined && performance.now() >= this.#nextAttemptAt) void this.#attempt();
    return progress;
  }

  #progress(): Progress {
    const downloading = performance.now() - this.#downloadedAt < FAILED_AFTER_MS;
    const pullingMs = performance.now() - (this.#pullingSince ?? Number.POSITIVE_INFINITY);
    if (downloading || pullingMs >= (this.#failure ? REFUSAL_MS : 0))
      return { pull: "progressing", message: "is being pulled" };
    if (!this.#failure) return { pull: "unknown", message: "has yet to be pulled" };
    const { since, latest, error } = this.#failure;
    const certain = latest - since >= FAILED_AFTER_MS && (this.#downloads !== undefined || UNREACHABLE.test(error));
    return certain
      ? { pull: "failed", message: `cannot be pulled: ${error}` }
      : { pull: "unknown", message: `has yet to be pulled, and a pull failed: ${error}` };
  }

  async #noteDownloads(): Promise<void> {
    const downloads = await this.runtime.downloads();
    if (downloads !== undefined && this.#downloads !== undefined && downloads !== this.#downloads) {
      this.#downloadedAt = performance.now();
    }
    this.#downloads = downloads;
  }

  async #attempt(): Promise<void> {
    const began = performance.now();
    this.#pullingSince = began;
    try {
      await this.runtime.pull(this.image, PULL_TIMEOUT_MS);
      this.#pulled = true;
    } catch (error) {
      const since = this.#failure?.since ?? began;
      const failure = { since, latest: performance.now(), error: quotable(grpcMessageOf(error)) };
      this.#failure = error instanceof RuntimeUnavailable ? undefined : failure;
    }
    this.#pullingSince = undefined;
    this.#nextAttemptAt = performance.now() + RETRY_AFTER_MS;
  }
}
