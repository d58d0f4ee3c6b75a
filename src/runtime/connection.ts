import type { Call, Channel } from "../net/grpc.ts";
import { GRPC_STATUS, grpcMessageOf, grpcStatusOf } from "../net/grpc-status.ts";
import { CONTENT_PROTO, CRI_PROTO } from "./protos.ts";

const QUERY_TIMEOUT_MS = 3000;
const BACK_OFF_MS = 5000;
const NO_SERVICE: unknown[] = [GRPC_STATUS.unavailable, GRPC_STATUS.unimplemented, GRPC_STATUS.deadlineExceeded];

/** The runtime could not be asked, which says nothing about any pod. */
export class RuntimeUnavailable extends Error {}

/** The connection to the runtime's socket. It is made on first use, and again after each failure and a pause. */
export class Connection {
  #channel?: Promise<Channel>;
  #socket?: string;
  #retryAt = 0;

  constructor(
    private readonly findSocket: () => string | undefined,
    private readonly warn: (problem: string | undefined) => void,
  ) {}

  /** For a call that a working runtime answers at once. If it does not, the runtime is left alone for a while. */
  async query<Response>(method: string, request: object): Promise<Response> {
    const channel = this.#open();
    try {
      const response = await (await channel).call<Response>({ method, request, timeoutMs: QUERY_TIMEOUT_MS });
      this.warn(undefined);
      return response;
    } catch (error) {
      throw NO_SERVICE.includes(grpcStatusOf(error)) ? this.#backOff(channel, error) : error;
    }
  }

  /** For a call that may take long, or fail, on a runtime that works. */
  async call<Response>(call: Call): Promise<Response> {
    const channel = this.#open();
    try {
      return await (await channel).call<Response>(call);
    } catch (error) {
      throw grpcStatusOf(error) === GRPC_STATUS.unavailable ? this.#backOff(channel, error) : error;
    }
  }

  close(): void {
    void this.#channel?.then((channel) => channel.close());
    this.#channel = undefined;
  }

  #open(): Promise<Channel> {
    if (this.#channel) return this.#channel;
    if (performance.now() < this.#retryAt) throw new RuntimeUnavailable("the container runtime is out of reach");
    this.#retryAt = performance.now() + BACK_OFF_MS;
    const socket = this.findSocket();
    if (!socket) throw new RuntimeUnavailable("the container runtime's socket was not found");
    this.#socket = socket;
    this.#channel = import("../net/grpc.ts").then(
      ({ Channel }) => new Channel(`unix:${socket}`, [CRI_PROTO, CONTENT_PROTO]),
    );
    return this.#channel;
  }

  #backOff(failed: Promise<Channel>, error: unknown): RuntimeUnavailable {
    const problem = `the container runtime does not answer on ${this.#socket}`;
    if (failed === this.#channel) {
      this.close();
      this.#retryAt = performance.now() + BACK_OFF_MS;
      this.warn(`${problem}; judging by the pod logs and probes until it does`);
    }
    return new RuntimeUnavailable(`${problem}: ${grpcMessageOf(error)}`);
  }
}
