/** The flags that several commands share, and the settings that they add up to. */
import { existsSync, statSync } from "node:fs";
import { HostFiles } from "../fs/host-files.ts";
import { Api } from "../kube/api.ts";
import { credentialSource } from "../kube/credentials.ts";
import { type KubeletSettings, kubeletSettings, nodeNameOf, podLogsDirOf } from "../kubelet/config.ts";
import type { Settings } from "../policy/facts.ts";
import type { ReportSettings } from "../report/reports.ts";
import type { Folders } from "../store/layout.ts";
import { type Args, type Flag, flag, type Operand, UsageError } from "./command.ts";
import * as parse from "./values.ts";

/** Where the shipped pods mount the node's `/`. */
export const HOST_IN_POD = "/host";
const kubelets = new WeakMap<Args, KubeletSettings | undefined>();

/** OpenShift's pod template may leave these empty. */
const optionalPath = (text: string): string | undefined => (text ? parse.path(text) : undefined);

export const manifestsDir = flag(
  "manifests-dir",
  "The kubelet's staticPodPath",
  parse.path,
  "/etc/kubernetes/manifests",
);
export const resourceDir = flag(
  "resource-dir",
  "Where revisions are kept",
  parse.path,
  "/etc/kubernetes/static-pod-resources",
);
export const lockFile = flag(
  "installer-lock-file",
  "The lock shared with installers (/var/lock/TARGET-installer.lock)",
  optionalPath,
);
export const targetName = flag("target-name", "The static pod, such as kube-apiserver", parse.name);
/** A pod is named after its command, or else with --target-name. */
export function podOperand(help: string): Operand<string> {
  return { ...targetName, help, label: "name" };
}
export const nodeName = flag(
  "node-name",
  "This node's name (the kubelet's --hostname-override, or the host name)",
  parse.nodeName,
);
export const nodeIp = flag(
  "node-ip",
  "The kubelet's --node-ip, where a probe with no host goes (found on the node)",
  parse.nodeIp,
);
export const podLogsDir = flag("pod-logs-dir", "The kubelet's pod logs (its podLogsDir, or /var/log/pods)", parse.path);
export const kubeconfig = flag("kubeconfig", "Credentials for the API server", optionalPath);
export const image = flag("image", "The image of startup-monitor", parse.image);
export const force = flag("force", "Go on where the command would refuse", parse.onOrOff);
export const output = flag("output", "table or json", parse.oneOf("table", "json"), "table");

export const timeout = flag(
  "fallback-timeout-duration",
  "How long a revision has to become healthy",
  parse.positiveDuration,
  "300s",
);
const minReady = flag(
  "min-ready-duration",
  "How long it must stay healthy (10s; 60s for a controller manager or scheduler)",
  parse.duration,
);
const earlyFallback = flag(
  "early-fallback",
  "Give a verdict before the timeout where the evidence is certain",
  parse.onOrOff,
  "true",
);
export const onFailure = flag(
  "on-failure",
  "fallback, or report for a verdict and no swap",
  parse.oneOf("fallback", "report"),
  "fallback",
);
const imagePullTimeout = flag(
  "image-pull-timeout",
  "How long an absent image may take when nothing shows how its pull is going (the whole trial)",
  parse.positiveDuration,
);
export const stopLingering = flag(
  "stop-lingering",
  "Stop a replaced kube-apiserver once it has closed its port (true for guard, false for the monitor)",
  parse.onOrOff,
);
export const probeUrl = flag("probe-url", "Probe this URL in place of the manifest's probes", parse.httpUrl);
export const surge = flag(
  "surge",
  "Have a surge pod serve during a change to a kube-apiserver that has --permit-port-sharing=true",
  parse.onOrOff,
  "true",
);

export const runtimeEndpoint = flag(
  "runtime-endpoint",
  "The container runtime's socket, or none (the kubelet's, or a usual one)",
  parse.orNone(parse.socket),
);
export const hostRoot = flag(
  "host-root",
  "Where the node's / is mounted, or none (/ on a node; in a pod, /host if it is there)",
  parse.orNone(parse.path),
);
export const kubeletHealthUrl = flag(
  "kubelet-health-url",
  "The kubelet's health endpoint, or none (http://127.0.0.1:10248/healthz)",
  parse.orNone(parse.httpUrl),
);

const reportTo = flag(
  "report-to",
  "Write the state to the status of RESOURCE.VERSION.GROUP/[NAMESPACE/]NAME",
  parse.resourceRef,
);
export const operatorCondition = flag(
  "operator-condition",
  "Hold upgrades in the OLM OperatorCondition NAMESPACE/NAME",
  parse.objectName,
);
const activeService = flag("active-service", "Keep the Service NAMESPACE/NAME on a healthy node", parse.objectName);
const activeLabel = flag(
  "active-label",
  "The pod label that holds the node's name, for --active-service",
  parse.labelKey,
);
export const onEvent = flag("on-event", "Run this program for each transition, with JSON on its input", parse.path);
const notifyUrl = flag("notify-url", "POST each transition to this URL", parse.httpUrl);
export const notifyUrlFile = flag(
  "notify-url-file",
  "The same, with the URL in a file, out of the pod's spec",
  parse.path,
);
export const metricsFile = flag(
  "metrics-file",
  "Write metrics here, for node_exporter's textfile collector",
  parse.path,
);

export const logFile = flag("log-file-path", "Log to this file too: 5 MB, with two backups", optionalPath);
export const verbosity = flag("v", "Detail of the log: from 4 on it has each probe", parse.wholeNumber, "2");
const klog = ["vmodule", "log-flush-frequency"].map((name) => flag(name, "Accepted as klog's, and ignored", String));

export const PLACE_FLAGS: Flag<unknown>[] = [manifestsDir, resourceDir, lockFile, nodeName];

/** What any command needs in order to see how a pod is doing. */
export const OBSERVER_FLAGS: Flag<unknown>[] = [podLogsDir, nodeIp, runtimeEndpoint, hostRoot, kubeletHealthUrl];

/** How a trial is judged, apart from its timeout. */
export const TRIAL_FLAGS: Flag<unknown>[] = [
  minReady,
  earlyFallback,
  onFailure,
  imagePullTimeout,
  stopLingering,
  probeUrl,
];

/** What the monitor and guard both take, apart from the timeout, whose default differs. */
export const WATCH_FLAGS: Flag<unknown>[] = [
  ...TRIAL_FLAGS,
  kubeconfig,
  ...OBSERVER_FLAGS,
  ...[reportTo, operatorCondition, activeService, activeLabel, onEvent, notifyUrl, notifyUrlFile, metricsFile],
  ...[logFile, verbosity, ...klog],
];

export function foldersOf(args: Args): Folders {
  return { manifests: args.need(manifestsDir), resources: args.need(resourceDir), lockFile: args.get(lockFile) };
}

/** For the commands that have nothing to do without the kubelet's folder. */
export function existingFolders(args: Args): Folders {
  const folders = foldersOf(args);
  if (statSync(folders.manifests, { throwIfNoEntry: false })?.isDirectory()) return folders;
  throw new UsageError(`--manifests-dir: there is no folder ${folders.manifests}`);
}

export function hostFilesOf(args: Args): HostFiles {
  const root = args.get(hostRoot);
  if (root === "none") return new HostFiles(undefined);
  const host = HostFiles.at(root);
  return host.root === undefined && existsSync(`${HOST_IN_POD}/var/lib/kubelet/pods`)
    ? HostFiles.at(HOST_IN_POD)
    : host;
}

export function nodeOf(args: Args): string {
  return args.get(nodeName) ?? nodeNameOf(kubeletAtStart(args));
}

export function podLogsDirOnNode(args: Args): string {
  return args.get(podLogsDir) ?? podLogsDirOf(kubeletAtStart(args));
}

/** Where this process reads them. A pod that does not mount the kubelet's folder may see it among the node's files. */
export function podLogsFolderOf(args: Args): string {
  const path = podLogsDirOnNode(args);
  return args.get(podLogsDir) || existsSync(path) ? path : (hostFilesOf(args).locate(path) ?? path);
}

/** Read once, so that all parts of a process mean the same node. */
function kubeletAtStart(args: Args): KubeletSettings | undefined {
  if (!kubelets.has(args)) kubelets.set(args, kubeletSettings(hostFilesOf(args)));
  return kubelets.get(args);
}

export function settingsOf(args: Args, timeoutMs: number): Omit<Settings, "nudge" | "whenKubeletIgnores"> {
  return {
    timeoutMs,
    minReadyMs: args.get(minReady),
    imagePullTimeoutMs: args.get(imagePullTimeout),
    earlyFallback: args.need(earlyFallback),
    onFailure: args.need(onFailure),
  };
}

export function whySurgeIsOff(args: Args): string | undefined {
  if (!args.need(surge)) return "it is turned off by --surge=false";
  return args.get(probeUrl) && "it might answer --probe-url for the real server";
}

/** `what` names the flag or command that cannot do without it. */
export function apiOf(args: Args, what: string, otherwise?: string[]): Api {
  const credentials = credentialSource(args.get(kubeconfig) ?? otherwise);
  if (!credentials) throw new UsageError(`${what} needs --kubeconfig`);
  return new Api(credentials);
}

export function reportSettingsOf(args: Args): ReportSettings {
  const credentials = credentialSource(args.get(kubeconfig));
  const needy = [reportTo, operatorCondition, activeService].find((each) => args.typed(each).length > 0);
  if (needy && !credentials) throw new UsageError(`--${needy.name} needs --kubeconfig`);
  const [service, label] = [args.get(activeService), args.get(activeLabel)];
  if (!service !== !label) throw new UsageError("--active-service and --active-label go together");
  const [url, file] = [args.get(notifyUrl), args.get(notifyUrlFile)];
  if (url && file) throw new UsageError("give either --notify-url or --notify-url-file");
  return {
    credentials,
    resource: args.get(reportTo),
    operatorCondition: args.get(operatorCondition),
    activeService: service && label ? { ...service, label } : undefined,
    hook: args.get(onEvent),
    notify: file ? { file } : url && { url },
    metricsFile: args.get(metricsFile),
  };
}
