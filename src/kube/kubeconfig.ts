import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import * as z from "zod/mini";
import { cachedByStamp } from "../fs/files.ts";
import { readInput } from "../fs/input.ts";
import { checked } from "../manifest/shape.ts";
import { decode, readYaml, withoutNulls } from "../manifest/yaml.ts";
import { basicAuth } from "../net/http.ts";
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
  headers: Record<string, string | string[]>;
}

const MAX_BYTES = 8 * 1024 * 1024;
const text = z.optional(z.string());
const name = z.union([z.string(), z.number()], "must be text");
const schema = z.object({
  "current-context": z.optional(name),
  contexts: z._default(z.array(z.object({ name, context: z.object({ cluster: name, user: z.optional(name) }) })), []),
  clusters: z._default(z.array(z.object({ name, cluster: z.unknown() })), []),
  users: z._default(z.array(z.object({ name, user: z.optional(z.unknown()) })), []),
});
// With `disable-compression` and `extensions`, which change nothing here, these are all the fields that kubectl knows.
const clusterSchema = z.object({
  server: z.string(),
  "proxy-url": text,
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
  username: text,
  password: text,
  as: text,
  "as-uid": text,
  "as-groups": z.optional(z.array(z.string())),
  "as-user-extra": z.optional(z.record(z.string(), z.array(z.string()))),
  exec: z.optional(z.object({ command: text })),
  "auth-provider": z.optional(z.object({ name: text })),
});

type User = z.infer<typeof userSchema>;
type KubeconfigFile = z.infer<typeof schema> & { folder: string };

type Locate = (path: string) => string;

const parseFile = cachedByStamp((path) => checked(schema, withoutNulls(readYaml(readInput(path, MAX_BYTES)))));

/** The files that kubectl would read, or nothing if there is none. */
export function kubectlConfigs(): string[] | undefined {
  const choices = [(process.env.KUBECONFIG ?? "").split(":"), [join(homedir(), ".kube/config")]];
  return choices.map((paths) => paths.filter(hasContents)).find((paths) => paths.length > 0);
}

function hasContents(path: string): boolean {
  const stats = existsSync(path) && statSync(path);
  return stats && (stats.size > 0 || stats.isFIFO());
}

/**
 * Several files are merged as kubectl does it: the first to set a value, or to use a name, wins.
 * `locate` is for a kubeconfig whose paths are those of the node or of a container, and not this process's.
 */
export function readKubeconfig(pathOrPaths: string | string[], locate: Locate = (path) => path): Kubeconfig {
  const paths = [pathOrPaths].flat();
  const read = (located: string): z.infer<typeof schema> => parseFile(located, statSync(located));
  const files = paths.map((path) => ({ ...blaming(path, () => read(locate(path))), folder: dirname(path) }));
  return blaming(paths.join(":"), () => currentContextOf(files, locate));
}

function blaming<T>(path: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new Error(`kubeconfig ${path}: ${messageOf(error)}`);
  }
}

function currentContextOf(files: KubeconfigFile[], locate: Locate): Kubeconfig {
  const current = files.map((file) => file["current-context"]).find(Boolean);
  if (!current) throw new Error("current-context is not set");
  const { context } = named(files, "context", current, (file) => file.contexts);
  const clusterEntry = named(files, "cluster", context.cluster, (file) => file.clusters);
  const userEntry = context.user ? named(files, "user", context.user, (file) => file.users) : undefined;
  const cluster = checked(clusterSchema, clusterEntry.cluster);
  const user = checked(userSchema, userEntry?.user || {});
  refuseUnsupported(cluster, user);

  const address = cluster.server.includes("://") ? cluster.server : `https://${cluster.server}`;
  if (!URL.canParse(address)) throw new Error("the cluster's server is not a URL");
  const inFile = (file: string | undefined, { folder } = userEntry ?? clusterEntry): Source | undefined =>
    file ? { file: locate(resolve(folder, file)) } : undefined;
  const inline = (data: string | undefined, encoding: BufferEncoding): Source | undefined =>
    data ? { data: Buffer.from(data, encoding) } : undefined;
  return {
    server: new URL(address),
    serverName: cluster["tls-server-name"],
    insecure: cluster["insecure-skip-tls-verify"] ?? false,
    ca:
      inline(cluster["certificate-authority-data"], "base64") ?? inFile(cluster["certificate-authority"], clusterEntry),
    cert: inline(user["client-certificate-data"], "base64") ?? inFile(user["client-certificate"]),
    key: inline(user["client-key-data"], "base64") ?? inFile(user["client-key"]),
    token: inFile(user.tokenFile) ?? inline(user.token, "utf8"),
    headers: { ...(user.username && basicAuth(user.username, user.password ?? "")), ...impersonationOf(user) },
  };
}

function refuseUnsupported(cluster: z.infer<typeof clusterSchema>, user: User): void {
  if (cluster["proxy-url"]) throw new Error("proxy-url is not supported: give a server that can be reached directly");
  const advice = "give a token, a tokenFile or a client certificate";
  if (user.exec) throw new Error(`the exec plugin ${user.exec.command} is not supported: ${advice}`);
  if (user["auth-provider"]) {
    throw new Error(`the auth-provider ${user["auth-provider"].name} is not supported: ${advice}`);
  }
  if (user.password && !user.username) throw new Error("password needs a username");
  if (user.username && (user.token || user.tokenFile))
    throw new Error("give either a token or a username and password");
}

function impersonationOf(user: User): Record<string, string[]> {
  const extras = Object.entries(user["as-user-extra"] ?? {});
  const headers: [string, string[]][] = [
    ["impersonate-user", user.as ? [user.as] : []],
    ["impersonate-uid", user["as-uid"] ? [user["as-uid"]] : []],
    ["impersonate-group", user["as-groups"] ?? []],
    ...extras.map(([key, values]): [string, string[]] => [`impersonate-extra-${encodeURIComponent(key)}`, values]),
  ];
  const given = headers.filter(([, values]) => values.length > 0);
  if (given.length > 0 && !user.as) throw new Error("as-uid, as-groups and as-user-extra need a user in as");
  return Object.fromEntries(given);
}

/** With the folder of the file that has it, which its relative paths start from. */
function named<T extends { name: string | number }>(
  files: KubeconfigFile[],
  kind: string,
  wanted: string | number,
  entriesOf: (file: KubeconfigFile) => T[],
): T & { folder: string } {
  for (const file of files) {
    const entry = entriesOf(file).find((candidate) => candidate.name === wanted);
    if (entry) return { ...entry, folder: file.folder };
  }
  throw new Error(`it has no ${kind} named ${wanted}`);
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
    headers: {},
  };
}

const readText = cachedByStamp((path) => decode(readInput(path, MAX_BYTES)));

/** A file is read again when it changes, since tokens and certificates rotate. */
export function contentsOf(source: Source | undefined): string | undefined {
  if (!source) return undefined;
  return ("file" in source ? readText(source.file, statSync(source.file)) : decode(source.data)).trim();
}
