import type { HostFiles } from "../fs/host-files.ts";
import { readYaml } from "../manifest/yaml.ts";

/** Where kubeadm, Kubespray, OpenShift, Talos and Typhoon keep it. */
const CONFIG_FILES = [
  "/var/lib/kubelet/config.yaml",
  "/etc/kubernetes/kubelet-config.yaml",
  "/etc/kubernetes/kubelet.conf",
  "/etc/kubernetes/kubelet.yaml",
];
/** Flags outrank the configuration, and a later file an earlier one. */
const FLAG_FILES = [
  "/var/lib/kubelet/kubeadm-flags.env",
  "/etc/kubernetes/kubelet.env",
  "/etc/default/kubelet",
  "/etc/sysconfig/kubelet",
];
const FLAGS = {
  "container-runtime-endpoint": "containerRuntimeEndpoint",
  "pod-manifest-path": "staticPodPath",
  "healthz-port": "healthzPort",
  "healthz-bind-address": "healthzBindAddress",
};

type Settings = Record<string, unknown>;

/** The kubelet's configuration, as far as its usual files tell. */
export function kubeletSettings(host: HostFiles): Settings | undefined {
  const config = CONFIG_FILES.map((file) => settingsIn(host, file)).find((it) => it?.kind === "KubeletConfiguration");
  const text = FLAG_FILES.map((file) => String(host.read(file) ?? "").replace(/^\s*#.*/gm, "")).join("\n");
  const given = Object.entries(FLAGS).flatMap(([flag, field]) =>
    [...text.matchAll(new RegExp(`--${flag}[= ]+["']?([^\\s"']+)`, "g"))].map(([, value]) => [field, value]),
  );
  return config || given.length > 0 ? { ...config, ...Object.fromEntries(given) } : undefined;
}

export function settingsIn(host: HostFiles, file: string): Settings | undefined {
  const bytes = host.read(file);
  try {
    return bytes && Object(readYaml(bytes));
  } catch {
    return undefined;
  }
}
