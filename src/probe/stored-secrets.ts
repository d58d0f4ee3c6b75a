/** Each Secret in etcd begins with the name of the key that it is encrypted with. Nothing else of it is kept. */
import { posix } from "node:path";
import * as z from "zod/mini";
import type { KnownComponent } from "../components/component.ts";
import { DEFAULT_ETCD_PREFIX } from "../components/kube-apiserver/data.ts";
import { ENCRYPTION_FLAG } from "../components/kube-apiserver/encryption.ts";
import { listOf } from "../components/listeners.ts";
import type { HostFiles } from "../fs/host-files.ts";
import { request } from "../net/http.ts";
import { etcdTlsOf } from "./etcd-servers.ts";

/** A Secret may have a MiB. */
const PAGE = { limit: 20, maxBytes: 48 * 1024 * 1024, timeoutMs: 3000 };
const MAX_MS = 10_000;
const ENCRYPTED = /^k8s:enc:(?:(kms:v\d)|(\w+):v1):([^:]+):/;

const page = z.object({
  header: z.object({}),
  kvs: z.optional(z.array(z.object({ key: z.string(), value: z.string() }))),
  more: z.optional(z.boolean()),
});

/** As "aescbc:key1". Undefined where not all of them can be looked at, or neither manifest has keys. */
export async function keysOfStoredSecrets(
  live: KnownComponent,
  next: KnownComponent,
  host: HostFiles,
): Promise<string[] | undefined> {
  const { settings, etcdClient } = live;
  const isElsewhere = /(^|,)\/secrets#/.test(settings.get("etcd-servers-overrides") ?? "");
  if (!etcdClient?.isDirect || isElsewhere || ![live, next].some((each) => each.settings.get(ENCRYPTION_FLAG)))
    return undefined;
  const folder = posix.join("/", settings.get("etcd-prefix") || DEFAULT_ETCD_PREFIX, "secrets");
  for (const server of listOf(etcdClient.servers)) {
    const keys = await keysIn(folder, server, etcdTlsOf(live, host)).catch(() => undefined);
    if (keys) return keys;
  }
  return undefined;
}

async function keysIn(
  folder: string,
  server: string,
  tls: ReturnType<typeof etcdTlsOf>,
): Promise<string[] | undefined> {
  const { limit, ...bounds } = PAGE;
  const keys = new Set<string>();
  const began = performance.now();
  for (let from = btoa(`${folder}/`); performance.now() - began < MAX_MS; ) {
    // "0" is the character after "/".
    const body = JSON.stringify({ key: from, range_end: btoa(`${folder}0`), limit });
    const response = await request(new URL("/v3/kv/range", server), { method: "POST", body, tls, ...bounds });
    const { kvs = [], more } = page.parse(JSON.parse(response.body));
    for (const { key, value } of kvs) {
      const [, kms, kind, name] = atob(value.slice(0, 512)).match(ENCRYPTED) ?? [];
      if (name) keys.add(`${kms ?? kind}:${name}`);
      from = btoa(`${atob(key)}\0`);
    }
    if (!more) return [...keys];
  }
  return undefined;
}
