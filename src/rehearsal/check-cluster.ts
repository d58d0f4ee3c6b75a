/** The cluster checks that pass with the live pod, asked again of a copy of kube-apiserver or of a new manifest. */
import { setTimeout as sleep } from "node:timers/promises";
import type { KnownComponent } from "../components/component.ts";
import type { Listener } from "../components/listeners.ts";
import type { Cause } from "../manifest/cause.ts";
import { causeOfChange } from "../policy/cluster.ts";
import { type ClusterResult, failureIn } from "../policy/cluster-result.ts";
import {
  type Access,
  accessResult,
  addressResult,
  askAs,
  TOKEN_ACCOUNT,
  tokenRequester,
  tokenResult,
} from "../probe/cluster/access.ts";
import { aimedAt, ask, collectionPath } from "../probe/cluster/ask.ts";
import { type Client, type ClusterNode, nodeClients } from "../probe/cluster/clients.ts";
import { controllersResult } from "../probe/cluster/controllers.ts";
import { leaseForecast } from "../probe/cluster/leases.ts";
import { Streaks } from "../probe/cluster/streaks.ts";
import { lacksOnlyClusterObjects } from "./copy-access.ts";
import { type Context, clusterNodeOf } from "./node.ts";
import type { Coverage } from "./outcome.ts";
import type { Plan } from "./plan.ts";

const ROUND_MS = 1000;
const UNDECIDED_MS = 30_000;

/** What needs no copy. */
export async function forecastCluster(
  component: KnownComponent,
  live: KnownComponent,
  context: Context,
  coverage: Coverage,
): Promise<Cause | undefined> {
  const node = clusterNodeOf(context);
  if (component.apiListener && live.apiListener) {
    const clients = nodeClients(node);
    const moved = addressResult(clients, component.apiListener);
    const failure = addressResult(clients, live.apiListener)?.outcome === "passed" && moved && failureIn(moved);
    if (failure) coverage.warnings.push(failure.message);
  }
  const hadControllers = (await controllersResult(live, node))?.outcome === "passed";
  const controllers = hadControllers ? await controllersResult(component, node) : undefined;
  const results = [controllers, await leaseForecast(component, live, node)].flatMap((result) => result ?? []);
  return conclude(results, component, live, coverage);
}

/** Asks a copy of kube-apiserver that is up. */
export async function checkAccess(
  { component, form, health }: Plan,
  live: KnownComponent | undefined,
  context: Context,
  coverage: Coverage,
): Promise<Cause | undefined> {
  const skip = (why: string): undefined =>
    void coverage.unchecked.push(`that the node's clients can use it, since ${why}`);
  if (!component.apiListener) return undefined;
  if (form.kind === "light") return skip("the copy has no etcd");
  const before = live?.apiListener && (await workingNow(clusterNodeOf(context), live.apiListener));
  if (!live || !before?.clients.length) return skip("none of their kubeconfigs was seen to work with the live pod");

  const copy = { ...component.apiListener, host: health.hostname, port: Number(health.port) };
  context.progress(`rehearsing ${component.name}: asking it as the node's clients`);
  const streaks = new Streaks();
  for (const began = performance.now(); ; await sleep(ROUND_MS)) {
    const { results, notShown } = await askCopy(before, component, copy);
    const lasting = streaks.lasting(results);
    if (lasting.some(({ outcome }) => outcome === "undecided") && performance.now() - began < UNDECIDED_MS) continue;
    coverage.unchecked.push(...notShown);
    return conclude(lasting, component, live, coverage);
  }
}

/** What works with the live pod. */
interface Working {
  listener: Listener;
  clients: Client[];
  hasTokens: boolean;
}

async function workingNow(node: ClusterNode, listener: Listener): Promise<Working> {
  const access = (await askAs(nodeClients(node), listener)).filter((each) => accessResult(each).outcome === "passed");
  const requester = tokenRequester(access);
  const tokens = requester && (await tokenResult(requester, listener));
  return { listener, clients: access.map(({ client }) => client), hasTokens: tokens?.outcome === "passed" };
}

async function askCopy(
  before: Working,
  component: KnownComponent,
  copy: Listener,
): Promise<{ results: ClusterResult[]; notShown: string[] }> {
  const all = await askAs(before.clients, copy);
  const judged: Access[] = [];
  const notShown: string[] = [];
  for (const access of all) {
    const isExcused = await lacksOnlyClusterObjects(access, component, { live: before.listener, copy });
    if (isExcused) notShown.push(`the rights of ${access.client.who}, which are stored in the cluster`);
    else judged.push(access);
  }
  const requester = before.hasTokens ? tokenRequester(all) : undefined;
  const tokens = requester && (await tokenResultOfCopy(requester, copy));
  if (!tokens) notShown.push("that new service account tokens work");
  return { results: [...judged.map(accessResult), ...(tokens ? [tokens] : [])], notShown };
}

/** No controller makes the account in a scratch etcd. */
async function tokenResultOfCopy(requester: Client, copy: Listener): Promise<ClusterResult | undefined> {
  const account = { metadata: { name: TOKEN_ACCOUNT.name } };
  await ask(aimedAt(copy, requester.credentials), collectionPath(TOKEN_ACCOUNT), account);
  return tokenResult(requester, copy);
}

function conclude(
  results: ClusterResult[],
  { pod }: KnownComponent,
  live: KnownComponent,
  { checked, unchecked, losses }: Coverage,
): Cause | undefined {
  const failure = causeOfChange(results, live.pod, pod);
  if (failure) return failure;
  for (const { outcome, shows } of results) {
    if (outcome === "passed") checked.push(shows);
    else if (outcome === "undecided") unchecked.push(`that ${shows}, since there was no answer`);
    else losses.push(outcome.message);
  }
  return undefined;
}
