import { spawn } from "node:child_process";
import { statSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { until } from "../demo/until.ts";
import type { RealNode } from "../test/node/support/real-node.js";
import type { Moment, Sample } from "./results.ts";

export type ApiState = "ready" | "unready" | "closed";
export type Outcome = Pick<Sample, "verdict" | "message">;

const SAMPLE_MS = 100;

/** Times what a change of kube-apiserver's manifest does to the API, by asking `/readyz` ten times a second. */
export class OutageMeter {
  readonly #changes: { state: ApiState; at: number }[] = [];

  constructor(
    private readonly node: RealNode,
    private readonly manifest: string,
  ) {
    const watcher = fileURLToPath(new URL("watch-api.ts", import.meta.url));
    const [program, ...args] = node.inside([process.execPath, "--import", import.meta.resolve("tsx"), watcher]);
    createInterface(spawn(program, args).stdout).on("line", (line) => this.#changes.push(JSON.parse(line)));
  }

  reaches(state: ApiState): Promise<unknown> {
    return until(`the API to be ${state}`, () => this.#changes.at(-1)?.state === state, { timeoutMs: 200_000 });
  }

  /** `change` makes the change, and ends when its outcome is known. */
  async measure(change: () => Promise<Outcome>): Promise<Sample> {
    await this.reaches("ready");
    const began = Date.now();
    const pods = new Set<number>();
    let fallback: number | undefined;
    // A fallback is soon rewritten, and the kubelet soon deletes the folder of a pod that has gone.
    const sampler = setInterval(() => {
      for (const at of this.#podTimes()) if (at > began) pods.add(at);
      fallback ??= this.#fallbackTime(began);
    }, SAMPLE_MS);
    const outcome = await change().finally(() => clearInterval(sampler));
    const ended = Date.now();
    await this.reaches("ready");

    const changes = this.#changes.filter(({ at }) => at > began);
    const downMs = changes.map(({ state, at }, index) => (state === "ready" ? 0 : Number(changes[index + 1]?.at) - at));
    const moments: Record<Moment, number | undefined> = {
      closed: changes.find(({ state }) => state === "closed")?.at,
      stopped: (await this.#logTimes("stopped the previous kube-apiserver")).find((at) => at > began),
      made: [...pods].findLast((at) => at < (fallback ?? Number.POSITIVE_INFINITY)),
      fallback,
      remade: fallback && [...pods].findLast((at) => at > Number(fallback)),
      listening: changes.findLast((_, index) => changes[index - 1]?.state === "closed")?.at,
      ready: changes.at(-1)?.at,
    };
    const timeline = Object.entries(moments).flatMap(([moment, at]) => (at ? [[moment, seconds(at - began)]] : []));
    return {
      ...outcome,
      outage: seconds(downMs.reduce((sum, ms) => sum + ms, 0)),
      waited: seconds(ended - began),
      timeline: Object.fromEntries(timeline),
    };
  }

  /** The kubelet makes a pod's log folder with its sandbox. */
  #podTimes(): number[] {
    const folders: string[] = this.node.list("/var/log/pods");
    return folders
      .filter((folder) => folder.includes("_kube-apiserver-node1_"))
      .flatMap(
        (folder) => statSync(this.node.path(`/var/log/pods/${folder}`), { throwIfNoEntry: false })?.birthtimeMs ?? [],
      );
  }

  #fallbackTime(since: number): number | undefined {
    const isFallback = this.node.read(this.manifest).includes("fallback-for-revision");
    const { ctimeMs } = statSync(this.node.path(this.manifest));
    return isFallback && ctimeMs > since ? ctimeMs : undefined;
  }

  async #logTimes(words: string): Promise<number[]> {
    const lines: string[] = await until("guard's log", () => this.node.podLog("startup-monitor-guard").split("\n"));
    return lines.filter((line) => line.includes(words)).map((line) => Date.parse(line.slice(0, line.indexOf(" "))));
  }
}

function seconds(ms: number): number {
  return Math.round(ms / 100) / 10;
}
