/** Those whose kubeconfigs are on the node. The files are read afresh each time, since certificates are replaced. */
import { createHash, X509Certificate } from "node:crypto";
import { dirname, join } from "node:path";
import type { KnownComponent } from "../../components/component.ts";
import type { HostFiles } from "../../fs/host-files.ts";
import { type Credentials, credentialsOf } from "../../kube/credentials.ts";
import { contentsOf, readKubeconfig } from "../../kube/kubeconfig.ts";
import { configuredArguments, runningKubelet } from "../../kubelet/command-line.ts";
import { parseArguments } from "../../manifest/command-line.ts";
import { hostPathOf, isWithin } from "../../manifest/mounts.ts";

/** What the checks need to know of the node. */
export interface ClusterNode {
  name: string;
  manifestsDir: string;
  host: HostFiles;
  /** The control-plane component that the manifests folder has under this name. */
  component(name: KnownComponent["name"]): KnownComponent | undefined;
}

/** An object of the API. */
export interface ObjectRef {
  group: string;
  resource: string;
  namespace?: string;
  name: string;
}

export interface Client {
  role: "kubelet" | "administrator" | KnownComponent["name"];
  /** In words for a person. */
  who: string;
  kubeconfig: string;
  credentials: Credentials;
  /** Trusts the server as this client does, and shows it nothing but the token. */
  credentialsOfToken(token: string): Credentials;
  /** Differs whenever the credentials do, and does not give them away. */
  digest: string;
  /** When its client certificate expires, if it has one. */
  notAfter?: Date;
  /** Where this process has read the credentials from. */
  files: string[];
  /** An object that it must be allowed to read, and what a person calls that. */
  needs: { object: ObjectRef; called: string };
}

type Locate = (path: string) => string | undefined;

/** A kubelet that no unit starts shows no flags while it restarts. */
const lastKubeletConfig = new WeakMap<HostFiles, string | undefined>();

/** One whose kubeconfig is absent or cannot be used is left out, and so is one that has expired. */
export function nodeClients(node: ClusterNode): Client[] {
  const components = (["kube-controller-manager", "kube-scheduler"] as const).map((name) => node.component(name));
  const all = [
    kubeletClient(node),
    ...components.map((each) => each && componentClient(each, node)),
    administrator(node),
  ];
  return all.flatMap((client) => (client && !hasExpired(client) ? client : []));
}

export function hasExpired({ notAfter }: Client): boolean {
  return notAfter !== undefined && notAfter.getTime() < Date.now();
}

export function kubeletClient({ name, host }: Pick<ClusterNode, "name" | "host">): Client | undefined {
  const words = runningKubelet(host)?.words ?? configuredArguments(host);
  const kubeconfig = parseArguments(words).flags.get("kubeconfig") ?? lastKubeletConfig.get(host);
  lastKubeletConfig.set(host, kubeconfig);
  const needs = { object: nodeRef(name), called: "its Node" };
  return readClient({ role: "kubelet", who: "the kubelet", needs }, kubeconfig, (path) => host.locate(path));
}

export function componentClient(component: KnownComponent, { host }: Pick<ClusterNode, "host">): Client | undefined {
  const { name, pod, container, apiClient } = component;
  const locate: Locate = (path) => {
    const onHost = hostPathOf(pod, container, path);
    return onHost && host.locate(onHost);
  };
  const needs = { object: leaseRef("kube-system", name), called: "its lease" };
  const client = readClient(
    { role: name, who: name, needs },
    apiClient?.kubeconfig((path) => host.read(path)),
    locate,
  );
  const { master } = apiClient ?? {};
  if (!client || !master) return client;
  return URL.canParse(master)
    ? { ...client, credentials: { ...client.credentials, server: new URL(master) } }
    : undefined;
}

export function leaseRef(namespace: string, name: string): ObjectRef {
  return { group: "coordination.k8s.io", resource: "leases", namespace, name };
}

function nodeRef(name: string): ObjectRef {
  return { group: "", resource: "nodes", name };
}

/** kubeadm keeps it beside the manifests folder, which this process reaches under the same path as the node does. */
function administrator({ name, host, manifestsDir }: ClusterNode): Client | undefined {
  const folder = dirname(manifestsDir);
  const needs = { object: nodeRef(name), called: "a Node" };
  const locate: Locate = (path) => (isWithin(path, folder) ? path : host.locate(path));
  const kubeconfig = join(folder, "admin.conf");
  return readClient({ role: "administrator", who: `the administrator (${kubeconfig})`, needs }, kubeconfig, locate);
}

function readClient(
  known: Pick<Client, "role" | "who" | "needs">,
  kubeconfig: string | undefined,
  locate: Locate,
): Client | undefined {
  if (!kubeconfig) return undefined;
  const files: string[] = [];
  try {
    const config = readKubeconfig(kubeconfig, (path) => {
      const located = locate(path);
      if (!located) throw new Error(`${path} cannot be seen from here`);
      files.push(located);
      return located;
    });
    const [ca, cert, token] = [config.ca, config.cert, config.token].map(contentsOf);
    const used = JSON.stringify([config.server, config.serverName, config.headers, ca, cert, token]);
    const digest = createHash("sha256").update(used).digest("hex").slice(0, 8);
    const notAfter = cert ? new Date(new X509Certificate(cert).validTo) : undefined;
    const credentialsOfToken = (data: string): Credentials =>
      credentialsOf({ ...config, cert: undefined, key: undefined, headers: {}, token: { data: Buffer.from(data) } });
    return { ...known, kubeconfig, credentials: credentialsOf(config), credentialsOfToken, digest, notAfter, files };
  } catch {
    return undefined;
  }
}
