/** Unary gRPC calls. The two libraries cost 15 MiB, so this file is only ever loaded with `import()`. */
import { Client, credentials, Metadata } from "@grpc/grpc-js";
import protobuf from "protobufjs";

export interface Call {
  /** Such as `runtime.v1.RuntimeService/ListContainers`. */
  method: string;
  request: object;
  timeoutMs: number;
  headers?: Record<string, string>;
}

const OPTIONS = {
  "grpc.enable_http_proxy": 0,
  "grpc.enable_channelz": 0,
  "grpc.enable_retries": 0,
  // A new channel connects at once, and does not inherit the back-off of an old one.
  "grpc.use_local_subchannel_pool": 1,
};

/** A plaintext connection to `unix:PATH` or `HOST:PORT`, for the services that `protos` describe. */
export class Channel {
  readonly #client: Client;
  readonly #schema = new protobuf.Root();

  constructor(address: string, protos: string[]) {
    for (const proto of protos) protobuf.parse(`syntax = "proto3"; ${proto}`, this.#schema);
    this.#schema.resolveAll();
    this.#client = new Client(address, credentials.createInsecure(), OPTIONS);
  }

  /** Rejects with an error whose `code` is a gRPC status and whose `details` are the server's words. */
  call<Response>({ method, request, timeoutMs, headers = {} }: Call): Promise<Response> {
    const [service = "", name = ""] = method.split("/");
    const { resolvedRequestType: input, resolvedResponseType: output } =
      this.#schema.lookupService(service).methods[name] ?? {};
    if (!input || !output) throw new Error(`${method} is not described`);
    const metadata = new Metadata();
    for (const [key, value] of Object.entries(headers)) metadata.set(key, value);
    return new Promise((resolve, reject) => {
      this.#client.makeUnaryRequest(
        `/${method}`,
        (message: object) => Buffer.from(input.encode(input.fromObject(message)).finish()),
        (bytes) => output.toObject(output.decode(bytes), { longs: Number, enums: String, defaults: true }),
        request,
        metadata,
        { deadline: Date.now() + timeoutMs },
        (error, response) => (error ? reject(error) : resolve(response as Response)),
      );
    });
  }

  close(): void {
    this.#client.close();
  }
}
