/** The kubelet's settings, merged as it merges them: its `--config`, the drop-ins of `--config-dir`, and its flags. */
import { hostname } from "node:os";
import { posix } from "node:path";
import { ownStats } from "../fs/files.ts";
import type { HostFiles } from "../fs/host-files.ts";
import { parseArguments } from "../manifest/command-line.ts";
import { readYaml } from "../manifest/yaml.ts";
import { configuredArguments, namesAt, runningKubelet } from "./command-line.ts";

/** Where kubeadm, Kubespray, OpenShift, Talos and Typhoon keep it. */
const CONFIG_FILES = [
  "/var/lib/kubelet/config.yaml",
  "/etc/kubernetes/kubelet-config.yaml",
  "/etc/kubernetes/kubelet.conf",
  "/etc/kubernetes/kubelet.yaml",
];
/** The flags that are of use here. Each sets the field of the same name, but for `--pod-manifest-path`. */
const VALUE_FLAGS = [
  ...["hostname-override", "root-dir", "pod-manifest-path", "container-runtime-endpoint"],
  ...["address", "port", "healthz-port", "healthz-bind-address", "max-pods", "pods-per-core", "cgroup-root"],
  "enforce-node-allocatable",
];
const MAP_FLAGS = ["eviction-hard", "eviction-soft", "kube-reserved", "system-reserved", "feature-gates"];
export const DEFAULT_POD_LOGS_DIR = "/var/log/pods";

export interface KubeletSettings extends Record<string, unknown> {
  /** Whether every file that the kubelet reads was read, so that a field which is absent has its default. */
  isComplete: boolean;
}

type Fields = Record<string, unknown>;

/** Undefined where nothing of a kubelet is found. */
export function kubeletSettings(host: HostFiles): KubeletSettings | undefined {
  const running = runningKubelet(host);
  const words = running?.words ?? configuredArguments(host);
  const { flags } = parseArguments(words);
  const [named, folder] = [flags.get("config"), flags.get("config-dir")];
  const isConfig = (file: string): boolean => settingsIn(host, file)?.kind === "KubeletConfiguration";
  const main = named || (running ? undefined : CONFIG_FILES.find(isConfig));
  const files = [...(main ? [main] : []), ...(folder ? dropInsOf(host, folder) : [])];
  const layers = files.map((file) => settingsIn(host, file));
  const given = fieldsOfFlags(words);
  if (!running && !layers.some(Boolean) && Object.keys(given).length === 0) return undefined;

  const config = layers.reduce<Fields>((merged, layer) => mergePatch(merged, layer ?? {}), {});
  // Of the maps, only the gates are merged with those of the files.
  const featureGates = { ...Object(config.featureGates), ...Object(given.featureGates) };
  const seesFolder = !folder || isFolder(host, folder);
  const isComplete = Boolean(running ?? main) && seesFolder && layers.every(Boolean);
  if (main && typeof config.staticPodPath === "string" && config.staticPodPath) {
    config.staticPodPath = posix.resolve("/", posix.dirname(main), config.staticPodPath);
  }
  return { ...config, ...given, featureGates, isComplete };
}

export function nodeNameOf(settings: KubeletSettings | undefined): string {
  return (String(settings?.hostnameOverride ?? "").trim() || hostname()).toLowerCase();
}

export function podLogsDirOf(settings: KubeletSettings | undefined): string {
  return posix.resolve("/", String(settings?.podLogsDir || DEFAULT_POD_LOGS_DIR));
}

/** Whether the gate is off by which a kubelet refuses a static pod that refers to an object of the API. */
export function allowsApiReferences(host: HostFiles): boolean {
  const gates = Object(kubeletSettings(host)?.featureGates);
  return /^(false|f|0)$/i.test(String(gates.PreventStaticPodAPIReferences ?? gates.AllBeta));
}

export function settingsIn(host: HostFiles, file: string): Fields | undefined {
  const bytes = host.read(file);
  try {
    return bytes && Object(readYaml(bytes));
  } catch {
    return undefined;
  }
}

/** In lexical order, with each subfolder in its place. */
function dropInsOf(host: HostFiles, folder: string): string[] {
  return namesAt(host, folder)
    .toSorted()
    .flatMap((name) => {
      const path = posix.join(folder, name);
      // The kubelet follows no link to a folder.
      if (ownStats(posix.join(host.locate(folder) ?? "", name))?.isDirectory()) return dropInsOf(host, path);
      return name.endsWith(".conf") ? [path] : [];
    });
}

function isFolder(host: HostFiles, path: string): boolean {
  const located = host.locate(path);
  return Boolean(located && ownStats(located)?.isDirectory());
}

/** RFC 7386: maps are merged, null removes a field, and anything else replaces it. */
function mergePatch(base: Fields, patch: Fields): Fields {
  const isMap = (value: unknown): value is Fields => value instanceof Object && !Array.isArray(value);
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(patch)) {
    const before = merged.get(key);
    if (value === null) merged.delete(key);
    else merged.set(key, isMap(value) ? mergePatch(isMap(before) ? before : {}, value) : value);
  }
  return Object.fromEntries(merged);
}

function fieldsOfFlags(words: string[]): Fields {
  const fields: Fields = {};
  for (const [index, word] of words.entries()) {
    const [[flag, value] = ["", ""]] = word.startsWith("--") ? parseArguments(words.slice(index, index + 2)).flags : [];
    const field =
      flag === "pod-manifest-path" ? "staticPodPath" : flag.replace(/-(.)/g, (_, first) => first.toUpperCase());
    if (VALUE_FLAGS.includes(flag)) fields[field] = value;
    if (!MAP_FLAGS.includes(flag)) continue;
    // A map that is given twice adds up.
    const entries = value.split(",").map((entry) => entry.split(/[=<]/).map((part) => part.trim()));
    fields[field] = { ...Object(fields[field]), ...Object.fromEntries(entries.filter(([key]) => key)) };
  }
  return fields;
}
