import { readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import * as z from "zod/mini";
import { cachedByStamp } from "../fs/files.ts";
import { checked } from "../manifest/shape.ts";
import { decode, readYaml, withoutNulls } from "../manifest/yaml.ts";
import { messageOf } from "../text.ts";

/** A file that the kubeconfig names, or the contents that it holds. */
export type Source = { file: string } | { data: Buffer };

export interface Kubeconfig {
  server: URL;
  serverName?: string;
  insecure: boolean;
  ca?: Source;
  cert?: Source;
  key?: Source;
  token?: Source;
}

const text = z.optional(z.string());
const name = z.union([z.string(), z.number()], "must be text");
const schema = z.object({
  "current-context": z.optional(name),
  contexts: z._default(z.array(z.object({ name, context: z.object({ cluster: name, user: z.optional(name) }) })), []),
  clusters: z._default(z.array(z.object({ name, cluster: z.unknown() })), []),
  users: z._default(z.array(z.object({ name, user: z.optional(z.unknown()) })), []),
});
const clusterSchema = z.object({
  server: z.string(),
  "tls-server-name": text,
  "insecure-skip-tls-verify": z.optional(z.boolean()),
  "certificate-authority": text,
  "certificate-authority-data": text,
});
const userSchema = z.object({
  token: text,
  tokenFile: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  exec: z.optional(z.object({ command: text })),
  "auth-provider": z.optional(z.object({ name: text })),
});

const parseFile = cachedByStamp((path) => parseKubeconfig(path));

export function readKubeconfig(path: string): Kubeconfig {
  try {
    return parseFile(path, statSync(path));
  } catch (error) {
    throw new Error(`kubeconfig ${path}: ${messageOf(error)}`);
  }
}

function parseKubeconfig(path: string): Kubeconfig {
  const config = checked(schema, withoutNulls(readYaml(readFileSync(path))));
  const current = config["current-context"];
  if (!current) throw new Error("current-context is not set");
  const { context } = named(config.contexts, "context", current);
  const cluster = checked(clusterSchema, named(config.clusters, "cluster", context.cluster).cluster);
  const user = checked(userSchema, (context.user && named(config.users, "user", context.user).user) || {});
  const advice = "give a token, a tokenFile or a client certificate";
  if (user.exec) throw new Error(`the exec plugin ${user.exec.command} is not supported: ${advice}`);
  if (user["auth-provider"]) {
    throw new Error(`the auth-provider ${user["auth-provider"].name} is not supported: ${advice}`);
  }

  const address = cluster.server.includes("://") ? cluster.server : `https://${cluster.server}`;
  if (!URL.canParse(address)) throw new Error("the cluster's server is not a URL");
  const inFile = (file?: string): Source | undefined => (file ? { file: resolve(dirname(path), file) } : undefined);
  const inline = (data: string | undefined, encoding: BufferEncoding): Source | undefined =>
    data ? { data: Buffer.from(data, encoding) } : undefined;
  return {
    server: new URL(address),
    serverName: cluster["tls-server-name"],
    insecure: cluster["insecure-skip-tls-verify"] ?? false,
    ca: inline(cluster["certificate-authority-data"], "base64") ?? inFile(cluster["certificate-authority"]),
    cert: inline(user["client-certificate-data"], "base64") ?? inFile(user["client-certificate"]),
    key: inline(user["client-key-data"], "base64") ?? inFile(user["client-key"]),
    token: inFile(user.tokenFile) ?? inline(user.token, "utf8"),
  };
}

function named<T extends { name: string | number }>(entries: T[], kind: string, wanted: string | number): T {
  const entry = entries.find((candidate) => candidate.name === wanted);
  if (!entry) throw new Error(`it has no ${kind} named ${wanted}`);
  return entry;
}

/** What a pod of the API gets in place of a kubeconfig. No static pod has it. */
export function inClusterConfig(): Kubeconfig | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = process.env;
  const folder = "/var/run/secrets/kubernetes.io/serviceaccount";
  if (!host || !statSync(`${folder}/token`, { throwIfNoEntry: false })) return undefined;
  return {
    server: new URL(`https://${host.includes(":") ? `[${host}]` : host}:${port}`),
    insecure: false,
    ca: { file: `${folder}/ca.crt` },
    token: { file: `${folder}/token` },
  };
}

const readText = cachedByStamp((path) => decode(readFileSync(path)));

/** A file is read again when it changes, since tokens and certificates rotate. */
export function contentsOf(source: Source | undefined): string | undefined {
  if (!source) return undefined;
  return ("file" in source ? readText(source.file, statSync(source.file)) : decode(source.data)).trim();
}
