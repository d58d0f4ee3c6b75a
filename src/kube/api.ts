import { request } from "../net/http.ts";
import { plainText } from "../text.ts";
import type { CredentialSource } from "./credentials.ts";

const TIMEOUT_MS = 4000;
const MAX_RESPONSE_BYTES = 16 * 1024 * 1024;
const CONFLICT_ATTEMPTS = 10;
const VERBS = { GET: "get", POST: "create", PUT: "update", PATCH: "patch" };

export interface Ref {
  /** Such as `v1` or `operator.openshift.io/v1`. */
  apiVersion: string;
  resource: string;
  namespace?: string;
  name?: string;
  subresource?: string;
}

export interface Metadata {
  name: string;
  namespace?: string;
  resourceVersion?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export interface ApiPod {
  metadata: Metadata;
  spec?: { nodeName?: string };
  status?: { phase?: string; conditions?: { type: string; status: string }[] };
}

/** A mirror pod's annotation that holds its static pod's UID. */
export const MIRROR_OF = "kubernetes.io/config.mirror";

export function isReady({ metadata, status }: ApiPod): boolean {
  const ready = status?.conditions?.some((condition) => condition.type === "Ready" && condition.status === "True");
  return status?.phase === "Running" && ready === true && !metadata.deletionTimestamp;
}

/** An answer other than success, from the API or from any server that is reported to. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof HttpError && error.status === status;
}

/** The few calls of the Kubernetes API that the product makes. */
export class Api {
  constructor(
    private readonly credentials: CredentialSource,
    private readonly timeoutMs = TIMEOUT_MS,
    private readonly send = request,
  ) {}

  get<T>(ref: Ref): Promise<T> {
    return this.#call("GET", ref);
  }

  async list<T>(ref: Ref, query: Record<string, string> = {}): Promise<T[]> {
    type Page = { items?: T[]; metadata?: { continue?: string } };
    const page: Page = await this.#call("GET", ref, undefined, query);
    const next = page.metadata?.continue;
    return [...(page.items ?? []), ...(next ? await this.list<T>(ref, { ...query, continue: next }) : [])];
  }

  create<T>(ref: Ref, object: object): Promise<T> {
    return this.#call("POST", ref, object);
  }

  /** A JSON merge patch. With a `resourceVersion` in it, it is conditional. */
  patch<T>(ref: Ref, patch: object): Promise<T> {
    return this.#call("PATCH", ref, patch);
  }

  /** Conditional on the `resourceVersion` that the object was read with. */
  replace<T>(ref: Ref, object: object): Promise<T> {
    return this.#call("PUT", ref, object);
  }

  async #call<T>(method: keyof typeof VERBS, ref: Ref, body?: object, query = {}): Promise<T> {
    const { server, tls, headers } = this.credentials();
    const url = urlOn(server, pathOf(ref));
    url.search = new URLSearchParams(query).toString();
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const response = await this.send(url, {
      method,
      tls,
      headers: { ...headers, accept: "application/json", ...(body && { "content-type": type }) },
      body: body && JSON.stringify(body),
      timeoutMs: this.timeoutMs,
      maxBytes: MAX_RESPONSE_BYTES,
    });
    if (response.status >= 200 && response.status < 300) return JSON.parse(response.body);
    const verb = method === "GET" && !ref.name ? "list" : VERBS[method];
    const what = `${verb} ${describe(ref)}`;
    if ((response.status === 403 || response.status === 404) && (await this.#isStarting())) {
      throw new HttpError(503, `cannot ${what}: the API server is still starting`);
    }
    if (response.status === 403) throw new HttpError(403, `the permission to ${what} is missing`);
    const detail = statusMessageIn(response.body);
    throw new HttpError(response.status, plainText(`cannot ${what}: status ${response.status} ${detail}`));
  }

  /** Until it has loaded its roles and resources, an API server refuses what it will allow a moment later. */
  async #isStarting(): Promise<boolean> {
    const { server, tls, headers } = this.credentials();
    const limits = { timeoutMs: this.timeoutMs, maxBytes: 16 * 1024 };
    const { status, body } = await this.send(urlOn(server, "/readyz"), { tls, headers, ...limits });
    return status === 403
      ? body.includes("/readyz")
      : /^\[-\](informer-sync|poststarthook\/(rbac|crd|start-apiext))/m.test(body);
  }
}

/** The start of a Status's message, also where the body was cut short. */
export function statusMessageIn(body: string): string {
  return body.match(/"message":\s*"((?:[^"\\]|\\.){0,300})/)?.[1]?.replaceAll('\\"', '"') ?? "";
}

/** Repeats a read and a conditional write until no other writer came between them. */
export async function retryingConflicts<T>(readAndWrite: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await readAndWrite();
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === CONFLICT_ATTEMPTS) throw error;
    }
  }
}

/** A server behind a gateway has a path of its own. */
function urlOn(server: URL, path: string): URL {
  return new URL(server.pathname.replace(/\/$/, "") + path, server);
}

function pathOf({ apiVersion, resource, namespace, name, subresource }: Ref): string {
  const root = apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
  const parts = [namespace && "namespaces", namespace, resource, name, subresource];
  return root + parts.map((part) => (part ? `/${encodeURIComponent(part)}` : "")).join("");
}

function describe({ apiVersion, resource, namespace, name, subresource }: Ref): string {
  const group = apiVersion.includes("/") ? `.${apiVersion.split("/")[0]}` : "";
  const what = `${resource}${group}${subresource ? `/${subresource}` : ""}${name ? ` "${name}"` : ""}`;
  return namespace ? `${what} in the namespace ${namespace}` : what;
}
