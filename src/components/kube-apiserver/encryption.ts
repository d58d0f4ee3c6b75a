/** Which providers and keys an EncryptionConfiguration writes and reads each resource with. */
import { hostPathOf } from "../../manifest/mounts.ts";
import type { Pod } from "../../manifest/pod.ts";
import { readYaml, withoutNulls } from "../../manifest/yaml.ts";
import type { Encryption, ReadHostFile } from "../component.ts";
import { digest, scriptsThatWrite } from "../data-values.ts";
import type { Program } from "../program.ts";

export const ENCRYPTION_FLAG = "encryption-provider-config";
export const IDENTITY = "identity";
const EVERY_RESOURCE = "*.*";
const FILES_KEPT = 8;

const parsed = new Map<string, Encryption | undefined>();

/** Undefined where the file cannot be read, or is not understood. */
export function encryptionOf(pod: Pod, program: Program, readHostFile?: ReadHostFile): Encryption | undefined {
  const path = program.settings.get(ENCRYPTION_FLAG);
  // A script may pass the flag where we cannot see it.
  if (!path) return program.otherSources.length === 0 ? { writes: [], reads: [] } : undefined;
  const onHost = hostPathOf(pod, program.container, path);
  if (onHost === undefined || scriptsThatWrite(program, path).length > 0) return undefined;
  try {
    const bytes = readHostFile?.(onHost);
    return bytes && parseOnce(bytes);
  } catch {
    return undefined;
  }
}

/** Each turn asks for each revision, and YAML is slow. */
function parseOnce(bytes: Buffer): Encryption | undefined {
  const key = digest(bytes.toString("latin1"));
  if (parsed.size > FILES_KEPT) parsed.clear();
  if (!parsed.has(key)) parsed.set(key, parse(withoutNulls(readYaml(bytes))));
  return parsed.get(key);
}

/** The providers that `written` writes some resource with, and that `target` lacks for that resource. */
export function unreadableProviders(target: Encryption, written: Encryption): string[] {
  const resources = new Set([...target.reads, ...written.writes].map((entry) => entry.slice(0, entry.indexOf(" "))));
  return [...resources].flatMap((resource) => {
    const readable = providersFor(resource, target.reads);
    return providersFor(resource, written.writes).filter((provider) => !readable.includes(provider));
  });
}

/** As in kube-apiserver, a resource's own entry wins over its group's wildcard, and that over the one for all. */
function providersFor(resource: string, entries: string[]): string[] {
  for (const name of [resource, resource.replace(/^[^.]*/, "*"), EVERY_RESOURCE]) {
    const found = entries.filter((entry) => entry.startsWith(`${name} `));
    if (found.length > 0) return found.map((entry) => entry.slice(name.length + 1));
  }
  return [IDENTITY];
}

function parse(config: unknown): Encryption {
  const providers = new Map<string, string[]>();
  for (const entry of listAt(config, "resources")) {
    const listed = listAt(entry, "providers").flatMap(keysOf);
    for (const name of listAt(entry, "resources").map(String)) {
      if (/\s/.test(name)) throw new Error("not a resource's name");
      // The core group's name is empty. A resource that is listed twice has the providers of both entries.
      const resource = name.includes(".") ? name : `${name}.`;
      providers.set(resource, [...(providers.get(resource) ?? []), ...listed]);
    }
  }
  return {
    writes: [...providers].map(([resource, [first]]) => `${resource} ${first}`),
    reads: [...providers].flatMap(([resource, all]) => all.map((provider) => `${resource} ${provider}`)),
  };
}

/** A digest tells two keys of one name apart, and two KMS plugins of one name. */
function keysOf(provider: unknown): string[] {
  const [kind, ...others] = Object.keys(provider ?? {});
  if (kind === undefined || others.length > 0) throw new Error("not one provider");
  if (kind === IDENTITY) return [IDENTITY];
  const config = fieldOf(provider, kind);
  if (kind === "kms") {
    const version = fieldOf(config, "apiVersion") ?? "v1";
    return [`kms:${version}:${textAt(config, "name")}:${digest(textAt(config, "endpoint"))}`];
  }
  if (!["aescbc", "aesgcm", "secretbox"].includes(kind)) throw new Error("an unknown provider");
  // Go's base64 decoder skips line breaks.
  return listAt(config, "keys").map(
    (key) => `${kind}:${textAt(key, "name")}:${digest(kind, textAt(key, "secret").replace(/[\r\n]/g, ""))}`,
  );
}

function fieldOf(value: unknown, name: string): unknown {
  return typeof value === "object" && value !== null ? (value as Record<string, unknown>)[name] : undefined;
}

function listAt(value: unknown, name: string): unknown[] {
  const list = fieldOf(value, name);
  if (!Array.isArray(list) || list.length === 0) throw new Error(`no ${name}`);
  return list;
}

function textAt(value: unknown, name: string): string {
  const text = fieldOf(value, name);
  if (typeof text !== "string") throw new Error(`no ${name}`);
  return text;
}
