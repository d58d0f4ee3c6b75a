/** What `kubeadm upgrade` reads: the cluster's configuration, and this node's name and address. */
import type { Api } from "../kube/api.ts";
import type { Pod } from "../manifest/pod.ts";
import { readYaml } from "../manifest/yaml.ts";

const CONFIG_MAP = { apiVersion: "v1", resource: "configmaps", namespace: "kube-system", name: "kubeadm-config" };
const ENDPOINT = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";
/** No manifest has it. Left out, kubeadm would look for one, and fail on a node with two runtimes. */
const ANY_SOCKET = "unix:///var/run/containerd/containerd.sock";

export interface KubeadmConfig {
  /** The ClusterConfiguration, as it is written. */
  cluster: string;
  init: object;
}

export async function storedConfig(api: Api): Promise<string> {
  const { data } = await api.get<{ data?: Record<string, string> }>(CONFIG_MAP);
  return data?.ClusterConfiguration ?? "";
}

/** `text` may have kubeadm's other kinds too. */
export function kubeadmConfig(text: string, node: string, apiServer: Pod | undefined): KubeadmConfig {
  const source = text.split(/^---.*$/m).find((each) => /\bkind"?:\s*["']?ClusterConfiguration\b/.test(each));
  if (!source) throw new Error("kubeadm's configuration has no ClusterConfiguration");
  const [, advertiseAddress, port] =
    String(apiServer?.metadata.annotations?.[ENDPOINT]).match(/^\[?(.+?)\]?:(\d+)$/) ?? [];
  if (!advertiseAddress) {
    throw new Error(
      `kubeadm finds this node's address in the annotation ${ENDPOINT}, and kube-apiserver.yaml has none`,
    );
  }
  const init = {
    apiVersion: Object(readYaml(Buffer.from(source))).apiVersion,
    kind: "InitConfiguration",
    localAPIEndpoint: { advertiseAddress, bindPort: Number(port) },
    nodeRegistration: { name: node, criSocket: ANY_SOCKET },
  };
  return { cluster: source, init };
}
