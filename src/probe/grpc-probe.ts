import { isIPv6 } from "node:net";
import { cause } from "../manifest/cause.ts";
import { checkTcp, type Failure, refusal } from "../net/checks.ts";
import { GRPC_STATUS, grpcMessageOf, grpcStatusOf } from "../net/grpc-status.ts";
import { quotable } from "../runtime/cri.ts";

export const HEALTH_PROTO = `
package grpc.health.v1;

service Health { rpc Check(HealthCheckRequest) returns (HealthCheckResponse); }
message HealthCheckRequest { string service = 1; }
message HealthCheckResponse { ServingStatus status = 1; }
enum ServingStatus { UNKNOWN = 0; SERVING = 1; NOT_SERVING = 2; SERVICE_UNKNOWN = 3; }
`;

export interface GrpcCheck {
  host: string;
  port: number;
  service?: string;
  /** The reason for an answer other than SERVING. */
  reason: string;
}

/** As the kubelet does it: the standard health check, in plaintext, on a new connection. */
export async function checkGrpc(check: GrpcCheck, timeoutMs: number): Promise<Failure | undefined> {
  const { host, port, service = "", reason } = check;
  const address = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const { Channel } = await import("../net/grpc.ts");
  const channel = new Channel(address, [HEALTH_PROTO]);
  try {
    const call = { method: "grpc.health.v1.Health/Check", request: { service }, timeoutMs };
    const { status } = await channel.call<{ status: string }>(call);
    return status === "SERVING" ? undefined : refusal(reason, `the gRPC health check of ${address} answered ${status}`);
  } catch (error) {
    const message = `the gRPC health check of ${address} failed: ${quotable(grpcMessageOf(error))}`;
    const status = grpcStatusOf(error);
    if (status === GRPC_STATUS.deadlineExceeded) {
      return { kind: "unhealthy", cause: cause("NetworkError", message), contact: "hung" };
    }
    // The library has one status for a closed port and for a server that speaks something else.
    const closed = status === GRPC_STATUS.unavailable ? await checkTcp(host, port, timeoutMs) : undefined;
    return closed ?? refusal(reason, message);
  } finally {
    channel.close();
  }
}
