/** Which of kube-apiserver's settings concern what it stores. */
import type { Pod } from "../../manifest/pod.ts";
import type { DataSettings } from "../component.ts";
import {
  changedFlag,
  differs,
  digest,
  fileSource,
  flagValues,
  minorVersion,
  otherUnreadSettings,
  serverSettings,
  valuesOfKind,
} from "../data-values.ts";
import type { Program } from "../program.ts";
import { ENCRYPTION_FLAG, IDENTITY, unreadableProviders } from "./encryption.ts";

const STORAGE_FLAG = /^(emulated-version|min-compatibility-version|etcd-prefix)$/;
export const DEFAULT_ETCD_PREFIX = "/registry";
const DEFAULTS = { "etcd-prefix": DEFAULT_ETCD_PREFIX };
export const ETCD_SERVERS = "--etcd-servers";
const NAMES: Record<string, string> = { "etcd-servers": ETCD_SERVERS, "other-sources": "its scripts" };
const KEEP_IT = "and what it stored needs that: keep the setting, and fix the rest of this revision";

export function apiServerDataSettings(pod: Pod, program: Program): DataSettings {
  // Each override is group/resource#server;server.
  const overrides = listOf(program.settings.get("etcd-servers-overrides"), ",").map((override) => {
    const [resource, servers = override] = override.split("#");
    return [`override ${digest(resource)}`, membersOf(listOf(servers, ";"))];
  });
  return serverSettings(pod, program, {
    encryption: fileSource(pod, program, ENCRYPTION_FLAG),
    "etcd-servers": membersOf(listOf(program.settings.get("etcd-servers"), ",")),
    ...Object.fromEntries(overrides),
    ...flagValues(program, STORAGE_FLAG, DEFAULTS),
  });
}

export function whyApiServerCannotRead(target: DataSettings, written: DataSettings): string | undefined {
  return (
    newerVersion(target, written) ??
    otherEncryption(target, written) ??
    otherStorage(target, written) ??
    otherUnreadSettings(target, written) ??
    otherEtcd(target, written)
  );
}

/** In words for a person. Two servers may run at once only where there is none. */
export function changedDataSettings(one: DataSettings, other: DataSettings): string[] {
  const keys = Object.keys({ ...one.values, ...other.values }).filter((key) => differs(one, other, key));
  const versions = [one, other].map(minorVersion);
  const names = [
    ...(one.program === other.program ? [] : ["the program"]),
    ...(versions.includes(undefined) || versions[0] === versions[1] ? [] : ["the minor version"]),
    ...(JSON.stringify(one.encryption?.reads) === JSON.stringify(other.encryption?.reads) ? [] : ["encryption"]),
    ...keys.map((key) => (key.startsWith("override ") ? "--etcd-servers-overrides" : (NAMES[key] ?? key))),
  ];
  return [...new Set(names)];
}

function listOf(text: string | undefined, separator: string): string[] {
  return (text ?? "").split(separator).flatMap((item) => item.trim() || []);
}

/** A digest for each member, so that two lists can be seen to overlap. */
function membersOf(servers: string[]): string {
  const addresses = servers.map((server) =>
    server
      .toLowerCase()
      .replace(/^https?:\/\/|\/+$/g, "")
      .replace(/^(127\.0\.0\.1|\[::1\]|0\.0\.0\.0)(?=:|$)/, "localhost"),
  );
  return [...new Set(addresses.map((address) => digest(address)))].sort().join();
}

/** Where no version is known, as with an image named by its digest, this falls back as OpenShift's monitor does. */
function newerVersion(target: DataSettings, written: DataSettings): string | undefined {
  const [before, after] = [minorVersion(target), minorVersion(written)];
  if (before === undefined || after === undefined || after <= before) return undefined;
  return `the newer image, kube-apiserver 1.${after}, may have stored what 1.${before} cannot read: fix this revision`;
}

function otherEncryption(target: DataSettings, written: DataSettings): string | undefined {
  if (!differs(target, written, "encryption")) return undefined;
  const risk = `kube-apiserver may have served with other encryption (--${ENCRYPTION_FLAG}, or the volume behind it)`;
  if (!target.encryption || !written.encryption) return `${risk}, ${KEEP_IT}`;
  const unreadable = unreadableProviders(target.encryption, written.encryption);
  if (unreadable.length === 0) return undefined;
  if (unreadable.some((provider) => provider !== IDENTITY)) return `${risk}, ${KEEP_IT}`;
  return `${risk}, and the earlier revision cannot read what it stored unencrypted: add \`identity: {}\` as the last provider in that revision's file`;
}

function otherStorage(target: DataSettings, written: DataSettings): string | undefined {
  const flag = changedFlag(target, written);
  return flag && `kube-apiserver may have served with another ${flag}, ${KEEP_IT}`;
}

function otherEtcd(target: DataSettings, written: DataSettings): string | undefined {
  const risk = (flag: string): string =>
    `kube-apiserver may have served from another etcd (${flag}), and what it stored is only there: fix this revision, or decide which data to keep`;
  if (!overlap(serversFor(target), serversFor(written))) return risk(ETCD_SERVERS);
  const resources = [target, written].flatMap((settings) => [...valuesOfKind(settings, "override").keys()]);
  const moved = resources.some((resource) => !overlap(serversFor(target, resource), serversFor(written, resource)));
  return moved ? risk("--etcd-servers-overrides") : undefined;
}

function serversFor({ values }: DataSettings, resource?: string): string[] {
  return ((resource && values[`override ${resource}`]) ?? values["etcd-servers"] ?? "").split(",");
}

/** Lists with a member in common name one cluster. */
function overlap(some: string[], others: string[]): boolean {
  return some.some((member) => others.includes(member));
}
