/** What the cluster's tokens and objects have been made with, and so what the next kube-apiserver must still accept. */
import { createPublicKey } from "node:crypto";
import { BlockList, isIP } from "node:net";
import { posix } from "node:path";
import { hostPathOf } from "../../manifest/mounts.ts";
import { API_SERVER } from "../../manifest/pod.ts";
import { isResolved } from "../../manifest/unresolved.ts";
import type { KnownComponent, ReadHostFile } from "../component.ts";
import { digest } from "../data-values.ts";
import { listOf } from "../listeners.ts";
import { DEFAULT_ETCD_PREFIX } from "./data.ts";
import { ENCRYPTION_FLAG, IDENTITY, unreadableProviders } from "./encryption.ts";

/** It is stored, as plain JSON, and holds no secret. What cannot be told is absent. */
export interface MadeWith {
  issuer?: string;
  audiences?: string[];
  /** A digest of its public half. */
  signingKey?: string;
  etcdPrefix?: string;
  serviceRanges?: string[];
  /** As in `Encryption`. */
  encryptionKeys?: string[];
}

const PEM_BLOCK = /-----BEGIN ([A-Z ]+)-----[^-]+-----END \1-----/g;
const DEFAULT_SERVICE_RANGE = "10.0.0.0/24";
const SECRETS = "secrets.";

export function madeWithOf(component: KnownComponent, read: ReadHostFile): MadeWith | undefined {
  // A script may pass flags where we cannot see them.
  if (component.name !== API_SERVER || !component.hasOnlyCommandLine) return undefined;
  const issuers = valuesOf(component, "service-account-issuer");
  const [prefix] = valuesOf(component, "etcd-prefix", [DEFAULT_ETCD_PREFIX]) ?? [];
  return {
    issuer: issuers?.[0],
    audiences: issuers && valuesOf(component, "api-audiences", issuers),
    signingKey: publicKeysIn(component, valuesOf(component, "service-account-signing-key-file"), read)?.[0],
    etcdPrefix: prefix && posix.resolve("/", prefix),
    serviceRanges: valuesOf(component, "service-cluster-ip-range", [DEFAULT_SERVICE_RANGE]),
    encryptionKeys: component.encryption?.(read)?.reads,
  };
}

/** A sentence for each kind of token or object that `component` no longer serves. */
export function whatStopsWorking(before: MadeWith, component: KnownComponent, read: ReadHostFile): string[] {
  const now = madeWithOf(component, read);
  if (!now) return [];
  const { issuer, audiences, signingKey, etcdPrefix, serviceRanges = [] } = before;
  const keyFiles = valuesOf(component, "service-account-key-file", valuesOf(component, "tls-private-key-file"));
  const lacks = (accepted: string[] | undefined, needed: (string | undefined)[] = []): boolean =>
    accepted !== undefined && needed.some(Boolean) && !needed.some((each) => each && accepted.includes(each));
  const lostRanges = serviceRanges.filter((range) => now.serviceRanges?.every((wider) => !contains(wider, range)));

  const tokens = [
    lacks(valuesOf(component, "service-account-issuer"), [issuer]) &&
      `their issuer ${issuer} is dropped: give it as a second --service-account-issuer, after the new one`,
    lacks(now.audiences, audiences) && `their audience ${audiences?.[0]} is dropped: keep it in --api-audiences`,
  ]
    .filter(Boolean)
    .slice(0, 1);
  if (lacks(publicKeysIn(component, keyFiles, read), [signingKey])) {
    tokens.push("the key that signed them is dropped: give its public half as a second --service-account-key-file");
  }
  const objects = [
    lacks(now.etcdPrefix ? [now.etcdPrefix] : undefined, [etcdPrefix]) &&
      `they are stored under ${etcdPrefix}, and --etcd-prefix is ${now.etcdPrefix}`,
    lostRanges.length > 0 &&
      `Services have addresses in ${lostRanges.join(" and ")}, which --service-cluster-ip-range no longer covers`,
  ].filter(Boolean);
  return [
    ...tokens.map((why) => `existing tokens stop working, since ${why}`),
    ...objects.map((why) => `existing objects stop working, since ${why}`),
  ];
}

/** Those that only checked tokens, which is how a rotation ends. */
export function droppedIssuers(before: KnownComponent, component: KnownComponent): string[] {
  const [earlier = [], kept] = [before, component].map((each) => valuesOf(each, "service-account-issuer"));
  return earlier.filter((issuer) => kept && !kept.includes(issuer));
}

/**
 * The keys, as "aescbc:key1", that `component` lacks and that data may be stored with. `ofSecrets` are those that the
 * stored Secrets name, where they have been looked at.
 */
export function missingKeys(
  known: string[],
  component: KnownComponent,
  read: ReadHostFile,
  ofSecrets?: string[],
): string[] {
  const now = component.encryption?.(read);
  if (!now) return [];
  const nameOf = (provider: string): string => provider.replace(/:[^:]+$/, "");
  const isUnused = (entry: string): boolean =>
    entry.startsWith(`${SECRETS} `) && ofSecrets?.includes(nameOf(entry.slice(SECRETS.length + 1))) === false;
  // One at a time, since the first entry for a resource hides the others.
  const dropped = known
    .filter((entry) => !isUnused(entry))
    .flatMap((entry) => unreadableProviders(now, { writes: [entry], reads: [] }));
  const names = { ...now, reads: now.reads.map(nameOf) };
  const unknown = (ofSecrets ?? []).flatMap((name) =>
    unreadableProviders(names, { writes: [`${SECRETS} ${name}`], reads: [] }),
  );
  return [...new Set([...dropped.map(nameOf), ...unknown])].filter((name) => name !== IDENTITY);
}

export function unreadableKeys(keys: string[]): string {
  const named = `key${keys.length > 1 ? "s" : ""} ${keys.map((key) => key.replace(/^(\w+(?::v\d)?):(.*)/s, "$2 ($1)")).join(", ")}`;
  return `Secrets cannot be read after the restart if they are still stored with the ${named}, which the file of --${ENCRYPTION_FLAG} no longer has: put it back until all are rewritten`;
}

/** Undefined where only the kubelet knows them. */
function valuesOf({ settings }: KnownComponent, flag: string, byDefault: string[] = []): string[] | undefined {
  const value = settings.get(flag);
  if (!value) return byDefault;
  return isResolved(value) ? listOf(value) : undefined;
}

/** A file may hold several keys, public or private, or certificates. */
function publicKeysIn(
  { pod, container }: KnownComponent,
  paths: string[] | undefined,
  read: ReadHostFile,
): string[] | undefined {
  const files = paths?.map((path) => hostPathOf(pod, container, path)).map((onHost) => onHost && read(onHost));
  if (!files?.length || !files.every(Boolean)) return undefined;
  return files.flatMap((file) => file?.toString().match(PEM_BLOCK) ?? []).flatMap(publicKeyOf);
}

function publicKeyOf(pem: string): string[] {
  try {
    return [digest(createPublicKey(pem).export({ type: "spki", format: "pem" }))];
  } catch {
    // Such as the parameters that openssl puts before an EC key.
    return [];
  }
}

function contains(wider: string, range: string): boolean {
  const [[network = "", bits], [address = "", ownBits]] = [wider.split("/"), range.split("/")];
  const family = isIP(network) === 6 ? "ipv6" : "ipv4";
  if (!isIP(network) || isIP(address) !== isIP(network) || !(Number(bits) <= Number(ownBits))) return wider === range;
  const list = new BlockList();
  list.addSubnet(network, Math.max(0, Math.min(Math.trunc(Number(bits)), family === "ipv6" ? 128 : 32)), family);
  return list.check(address, family);
}
