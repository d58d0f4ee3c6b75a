/** kube-controller-manager and kube-scheduler, which store nothing of their own and work through the API. */
import { isFalse } from "../manifest/command-line.ts";
import { hostPathOf } from "../manifest/mounts.ts";
import { API_SERVER, type Pod } from "../manifest/pod.ts";
import { isResolved } from "../manifest/unresolved.ts";
import { readYaml } from "../manifest/yaml.ts";
import type { ApiClient, KnownComponent, ReadHostFile } from "./component.ts";
import { controllersOf } from "./controller-list.ts";
import { type CopyRules, NO_API_SERVER, SERVER_OUTPUT_FLAGS, servingFlags, servingUrl } from "./copy-rules.ts";
import { type Listener, listOf, secureListener } from "./listeners.ts";
import type { Program } from "./program.ts";

const READ_LATE =
  /^(cluster-signing-.*-file|root-ca-file|service-account-private-key-file|pv-recycler-.*-filepath-.*|.*-kubeconfig)$/;

/** The flags that can keep it from its lease. */
export const LEASE_FLAGS = /^(leader-elect.*|config|kubeconfig|master)$/;

/** The scheduler's `--config`. */
interface Config {
  clientConnection?: { kubeconfig?: unknown };
  leaderElection?: Partial<Record<"leaderElect" | "resourceNamespace" | "resourceName", unknown>>;
}

export function controller(pod: Pod, program: Program): KnownComponent {
  const { name, settings, otherSources } = program;
  const listener = secureListener(program, name === "kube-scheduler" ? 10259 : 10257);
  return {
    ...program,
    pod,
    // Port 0 turns serving off. A copy serves all the same, to say that it is up.
    listeners: settings.get("secure-port") === "0" ? [] : [listener],
    copy: controllerCopy(program, listener),
    apiClient: apiClientOf(pod, program),
    controllers: name === "kube-controller-manager" ? controllersOf(program) : undefined,
    dependsOn: (other) => other.name === API_SERVER,
    dataSettings: { program: name, values: {} },
    storesData: false,
    hasOnlyCommandLine: !settings.has("config") && otherSources.length === 0,
    // They answer while they wait for their lease, and may crash only once they lead.
    minReadyMs: 60_000,
  };
}

function controllerCopy({ settings }: Program, listener: Listener): CopyRules {
  const allowed = listOf(settings.get("authorization-always-allow-paths"));
  return {
    flags: (wiring) => ({
      ...servingFlags(listener, wiring),
      // It outranks a kubeconfig, also one that `--config` names.
      master: `https://${NO_API_SERVER}`,
      "authentication-kubeconfig": undefined,
      "authorization-kubeconfig": undefined,
      "authentication-skip-lookup": "true",
      // The API would let anyone ask these.
      "authorization-always-allow-paths": [...new Set([...allowed, "/healthz", "/livez", "/readyz"])].join(","),
    }),
    healthUrl: (wiring) => servingUrl(listener, wiring, "/healthz"),
    overrulingFlags: ["openshift-config"],
    outputFlags: SERVER_OUTPUT_FLAGS,
    readLate: READ_LATE,
    // The scheduler is ready only once it has listed the cluster's pods.
    waitsForApi: true,
    notShown: "what it does once it has reached the API and leads",
  };
}

function apiClientOf(pod: Pod, program: Program): ApiClient {
  const { settings } = program;
  return {
    master: settings.get("master"),
    // The scheduler ignores `--kubeconfig` once it has `--config`.
    kubeconfig(readHostFile) {
      if (!settings.get("config")) return settings.get("kubeconfig") ?? "";
      const config = configOf(pod, program, readHostFile);
      return config && String(config.clientConnection?.kubeconfig ?? "");
    },
    kubeconfigSetting: settings.has("config") ? "clientConnection.kubeconfig in --config" : "--kubeconfig",
    delegated: ["authentication", "authorization"].map((kind) => settings.get(`${kind}-kubeconfig`)),
    lease: (readHostFile) => leaseOf(program, configOf(pod, program, readHostFile)),
  };
}

/** These flags outrank the file. */
function leaseOf(
  { name, settings, otherSources }: Program,
  config: Config | undefined,
): ReturnType<ApiClient["lease"]> {
  if (!config || otherSources.length > 0) return undefined;
  const { leaderElect = true, resourceNamespace, resourceName } = config.leaderElection ?? {};
  const elects = settings.get("leader-elect") ?? String(leaderElect);
  const lease = {
    namespace: settings.get("leader-elect-resource-namespace") ?? String(resourceNamespace || "kube-system"),
    name: settings.get("leader-elect-resource-name") ?? String(resourceName || name),
  };
  return isFalse(elects) || !isResolved(elects + lease.namespace + lease.name) ? undefined : lease;
}

/** Empty where there is no such file, and undefined where it cannot be read. */
function configOf(pod: Pod, { container, settings }: Program, readHostFile: ReadHostFile): Config | undefined {
  const path = settings.get("config");
  if (!path) return {};
  const onHost = hostPathOf(pod, container, path);
  const bytes = onHost && readHostFile(onHost);
  try {
    return (bytes && (readYaml(bytes) as Config)) || undefined;
  } catch {
    // The copy will say what is wrong with it.
    return undefined;
  }
}
