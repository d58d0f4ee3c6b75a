/** Runs the cluster checks of one pod for as long as it answers its probes. */

import type { KnownComponent } from "../../components/component.ts";
import { knownComponentOf } from "../../components/component-of.ts";
import { ownStats, stampOf } from "../../fs/files.ts";
import type { ClusterQuestion } from "../../monitor/interfaces.ts";
import { type ClusterResult, failureIn, keyOf } from "../../policy/cluster-result.ts";
import { accessResult, addressResult, askAs, tokenRequester, tokenResult } from "./access.ts";
import { type ClusterNode, nodeClients } from "./clients.ts";
import { controllersResult } from "./controllers.ts";
import { LeaseCheck } from "./leases.ts";
import { Streaks } from "./streaks.ts";

/** The longer the results have been the same, the less often they are asked for again. */
const INTERVAL = { shortestMs: 1000, longestMs: 60_000, shareOfQuietTime: { passing: 1, otherwise: 1 / 4 } };
/** A pod that has not answered for longer may have started again, although no list shows it. */
const LONGEST_GAP_MS = 5000;

/** What is known of one start of one manifest. */
interface Watched {
  revision: string;
  start?: string;
  lease: LeaseCheck;
  streaks: Streaks;
  last?: { results: ClusterResult[]; at: number; sameSince: number };
}

export class ClusterWatch {
  #watched?: Watched;
  #askedAt = 0;
  /** The files of the credentials that were used last, and how they stood then. */
  #credentials = { files: [] as string[], stamp: "" };

  constructor(private readonly node: ClusterNode) {}

  /** Gives nothing for a pod that is no control-plane component. */
  async results(question: ClusterQuestion): Promise<ClusterResult[] | undefined> {
    const component = knownComponentOf(question.pod);
    if (!component) return undefined;
    const watched = this.#watchedFor(question);
    const { last } = watched;
    if (last && !isDue(last) && stampOfAll(this.#credentials.files) === this.#credentials.stamp) return last.results;

    const found = await this.#run(component, question, watched);
    const results = watched.streaks.lasting(found.flatMap((result) => result ?? []));
    const at = performance.now();
    const isSame = last && summaryOf(results) === summaryOf(last.results) && !watched.streaks.isPending;
    watched.last = { results, at, sameSince: isSame ? last.sameSince : at };
    return results;
  }

  #watchedFor({ revision, start }: ClusterQuestion): Watched {
    const earlier = this.#watched;
    const isSame = earlier?.revision === revision && (start === undefined || start === earlier.start);
    this.#watched = isSame ? earlier : { revision, start, lease: new LeaseCheck(), streaks: new Streaks() };
    if (performance.now() - this.#askedAt > LONGEST_GAP_MS) this.#watched.last = undefined;
    this.#askedAt = performance.now();
    return this.#watched;
  }

  async #run(
    component: KnownComponent,
    { good, startedAt }: ClusterQuestion,
    { lease }: Watched,
  ): Promise<(ClusterResult | undefined)[]> {
    const { node } = this;
    if (component.apiListener) return this.#accessResults(component.apiListener);
    const earlier = (good && knownComponentOf(good)) ?? component;
    return Promise.all([controllersResult(component, node), lease.run(component, earlier, node, startedAt)]);
  }

  async #accessResults(listener: NonNullable<KnownComponent["apiListener"]>): Promise<(ClusterResult | undefined)[]> {
    const clients = nodeClients(this.node);
    const files = clients.flatMap((client) => client.files);
    this.#credentials = { files, stamp: stampOfAll(files) };
    const access = await askAs(clients, listener);
    const requester = tokenRequester(access);
    const tokens = requester && (await tokenResult(requester, listener));
    return [...access.map(accessResult), tokens, addressResult(clients, listener)];
  }
}

function isDue({ results, at, sameSince }: NonNullable<Watched["last"]>): boolean {
  const { shortestMs, longestMs, shareOfQuietTime } = INTERVAL;
  const share = results.every(({ outcome }) => outcome === "passed")
    ? shareOfQuietTime.passing
    : shareOfQuietTime.otherwise;
  return performance.now() - at >= Math.min(longestMs, Math.max(shortestMs, (at - sameSince) * share));
}

function summaryOf(results: ClusterResult[]): string {
  return results.map((result) => `${keyOf(result)} ${failureIn(result)?.reason ?? result.outcome}`).join();
}

function stampOfAll(files: string[]): string {
  return files.map((file) => stampOf(ownStats(file))).join();
}
