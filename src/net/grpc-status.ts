/** What is needed to read a failed gRPC call without loading the library. */
import { messageOf } from "../text.ts";

export const GRPC_STATUS = { deadlineExceeded: 4, notFound: 5, unimplemented: 12, unavailable: 14 } as const;

export function grpcStatusOf(error: unknown): unknown {
  return (error as { code?: unknown } | undefined)?.code;
}

/** The server's words, without the library's prefix. */
export function grpcMessageOf(error: unknown): string {
  return (error as { details?: string } | undefined)?.details || messageOf(error);
}
