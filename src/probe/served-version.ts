/** The version that kube-apiserver gives at `/version`, for an image whose name does not tell. */
import { type Request, request } from "../net/http.ts";

const TIMEOUT_MS = 2000;
const MAX_BYTES = 4096;

export type Server = { server: URL } & Pick<Request, "tls" | "headers">;

/** Such as "1.34", from the first of these that gives one. Its `minor` may be an emulated version, so is not used. */
export async function servedVersion(servers: Server[]): Promise<string | undefined> {
  for (const { server, tls, headers } of servers) {
    const options = { tls, headers, timeoutMs: TIMEOUT_MS, maxBytes: MAX_BYTES };
    const response = await request(new URL("/version", server), options).catch(() => undefined);
    const version = response?.body.match(/"gitVersion":\s*"v(\d+\.\d+)/)?.[1];
    if (version) return version;
  }
  return undefined;
}
