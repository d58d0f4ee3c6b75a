/** A copy is kept from etcd and the API, so the way to them is tried from here, with no request that they would log. */
import { readKubeconfig } from "../kube/kubeconfig.ts";
import { type Cause, cause } from "../manifest/cause.ts";
import { hostPathOf } from "../manifest/mounts.ts";
import { API_SERVER, ETCD } from "../manifest/pod.ts";
import { readYaml } from "../manifest/yaml.ts";
import { checkTcp } from "../net/checks.ts";
import { checkEtcdServers } from "../probe/etcd-servers.ts";
import { messageOf } from "../text.ts";
import type { Component } from "./isolation.ts";
import { addressOf, LOOPBACK, listenersOf, listOf } from "./listeners.ts";
import { liveComponent, type Node } from "./node.ts";
import type { Coverage } from "./outcome.ts";

const TIMEOUT_MS = 5000;

export async function serverProblem(
  component: Component,
  live: Component | undefined,
  node: Node,
  coverage: Coverage,
): Promise<Cause | undefined> {
  if (component.name === ETCD) return undefined;
  if (component.name === API_SERVER) return etcdProblem(component, live, node, coverage);
  const own = ownKubeconfig(component, node);
  const master = component.settings.get("master");
  if (own === "" && !master) {
    const where = component.settings.has("config") ? "clientConnection.kubeconfig in --config" : "--kubeconfig";
    return cause("ApiUnreachable", `${component.name} has no way to the API: set ${where}`);
  }
  const delegated = ["authentication", "authorization"].map((kind) => component.settings.get(`${kind}-kubeconfig`));
  for (const path of new Set([master ? undefined : own, ...delegated])) {
    const problem = path && (await kubeconfigProblem(component, path, node, coverage));
    if (problem) return cause("ApiUnreachable", problem);
  }
  if (master) coverage.unchecked.push("that the server of --master answers");
  return undefined;
}

async function etcdProblem(
  { pod, settings }: Component,
  live: Component | undefined,
  { host }: Node,
  { checked, unchecked }: Coverage,
): Promise<Cause | undefined> {
  const servers = settings.get("etcd-servers");
  if (!servers) return cause("EtcdUnreachable", "--etcd-servers must be specified");
  if (/\s/.test(servers))
    return cause("EtcdUnreachable", "--etcd-servers has a space in it: is a flag's dash missing?");
  if (settings.has("etcd-servers-overrides")) unchecked.push("that --etcd-servers-overrides answer");
  let answer = await checkEtcdServers(pod, host);
  // A busy etcd may miss one greeting.
  if (answer.kind === "refuses") answer = await checkEtcdServers(pod, host);
  if (answer.kind === "unknown") unchecked.push(`that --etcd-servers answer, since ${answer.why}`);
  if (answer.kind === "answers") {
    checked.push(`--etcd-servers answer${answer.authenticated ? ", and accept the manifest's credentials" : ""}`);
    if (!answer.authenticated) unchecked.push("that etcd accepts the manifest's credentials");
  }
  if (answer.kind !== "refuses") return undefined;
  const listening = await Promise.all(listOf(servers).map((url) => isListening(addressOf(url))));
  if (live?.settings.get("etcd-servers") !== servers || listening.includes(true)) {
    return cause("EtcdUnreachable", answer.message);
  }
  unchecked.push("that --etcd-servers answer, since etcd is down for the live pod too");
  return undefined;
}

/** Empty where it has none. The scheduler ignores `--kubeconfig` once it has `--config`. */
function ownKubeconfig({ pod, container, settings }: Component, { host }: Node): string | undefined {
  const config = settings.get("config");
  if (!config) return settings.get("kubeconfig") ?? "";
  const onHost = hostPathOf(pod, container, config);
  const bytes = onHost && host.read(onHost);
  try {
    const read = bytes ? (readYaml(bytes) as { clientConnection?: { kubeconfig?: unknown } }) : undefined;
    return read && String(read.clientConnection?.kubeconfig ?? "");
  } catch {
    // The copy will say what is wrong with it.
    return undefined;
  }
}

async function kubeconfigProblem(
  { pod, container }: Component,
  path: string,
  node: Node,
  { checked, unchecked }: Coverage,
): Promise<string | undefined> {
  const skip = (why: string): undefined => void unchecked.push(`that the server in ${path} answers, since ${why}`);
  const onHost = hostPathOf(pod, container, path);
  const located = onHost && node.host.locate(onHost);
  if (!located) return skip("that file cannot be seen from here");
  let server: URL;
  try {
    ({ server } = readKubeconfig(located));
  } catch (error) {
    // The component can use more kinds of kubeconfig than can be read here.
    return / is not supported/.test(messageOf(error)) ? skip("it uses a plugin or a proxy") : messageOf(error);
  }
  const port = Number(server.port || (server.protocol === "https:" ? 443 : 80));
  const failure = await checkTcp(server.hostname.replace(/^\[|\]$/g, ""), port, TIMEOUT_MS);
  if (!failure) return void checked.push(`the server in ${path} answers`);
  const apiServer = liveComponent(node.manifestsDir, API_SERVER);
  const isApiUp = apiServer && (await Promise.all(listenersOf(apiServer).map(isListening))).includes(true);
  if (apiServer && !isApiUp) return skip("this node's API server is down");
  return `the server in ${path} does not answer: ${failure.cause.message}`;
}

async function isListening({ host, port }: { host?: string; port: number }): Promise<boolean> {
  return !Number.isNaN(port) && !(await checkTcp(host || LOOPBACK, port, TIMEOUT_MS));
}
