import { errorCode } from "../fs/files.ts";
import { HttpError } from "../kube/api.ts";
import { contentsOf } from "../kube/kubeconfig.ts";
import { request, Timeout } from "../net/http.ts";
import { payloadOf, type Reporter, Undeliverable } from "./reporter.ts";

/** POSTs each transition and finding. The URL may hold a secret, so no error is passed on that could quote any part of it. */
export function notify(source: { url: URL } | { file: string }): Reporter {
  return {
    name: "the notify URL",
    wants: "each",
    async deliver(report) {
      const url = "url" in source ? source.url : urlIn(source);
      const response = await request(url, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: payloadOf(report),
        timeoutMs: 4000,
        maxBytes: 1024,
      }).catch((error: unknown) => {
        throw error instanceof Timeout ? error : new Error(errorCode(error) || "the request failed");
      });
      if (response.status >= 300) throw new HttpError(response.status, `it answered ${response.status}`);
    },
  };
}

function urlIn(source: { file: string }): URL {
  const text = contentsOf(source) ?? "";
  if (!/^https?:/i.test(text) || !URL.canParse(text)) throw new Undeliverable(`${source.file} holds no http(s) URL`);
  return new URL(text);
}
