import { until } from "../demo/until.ts";
import * as plane from "../test/node/support/control-plane.js";
import buildImages from "../test/node/support/images.js";
import { RESOURCES, RealNode } from "../test/node/support/real-node.js";
import { type Change, outageSeconds, watchApi } from "./api-changes.ts";
import type { Settings } from "./settings.ts";
import { printHeader, printRow, spread } from "./spread.ts";

interface Revision {
  pod: () => string;
  /** Words of the error that it crashes with. */
  crash?: string;
  /** No evidence can end this trial early, so it takes as long as the timeout. */
  byTimer?: boolean;
}
type Durations = { outage: number; afterCrash?: number; toAccept?: number };
type Result = Durations & { verdict: string };

const { apiServer } = plane;
const REVISIONS: Record<string, Revision> = {
  "an unknown flag": { pod: () => apiServer({ flags: ["--audit-polcy=x"] }), crash: "unknown flag: --audit-polcy" },
  "a missing file": { pod: () => apiServer({ flags: ["--client-ca-file=/absent"] }), crash: "open /absent" },
  "a wrong etcd address": { pod: () => apiServer({ flags: ["--etcd-servers=http://127.0.0.1:9"] }), byTimer: true },
  "a missing image": { pod: () => apiServer({ image: "localhost/absent:1" }), byTimer: true },
  "a manifest that does not parse": { pod: () => apiServer().slice(0, 200) },
  "a good revision": { pod: () => apiServer() },
};

async function measure(
  node: RealNode,
  changes: Change[],
  revision: number,
  { pod, crash }: Revision,
  flags: string[],
): Promise<Result> {
  changes.length = 0;
  const installedAt = Date.now();
  plane.installAsOpenShift(node, revision, pod(), ...flags);
  const trial = () => JSON.parse(node.read(`${RESOURCES}/kube-apiserver-startup-monitor/state.json`)).current;
  let crashedAt: number | undefined;
  const { state, changed } = await until(
    "the verdict",
    () => {
      if (crash) crashedAt ??= timesOf(crash, node).find((time) => time > installedAt);
      return trial().revision === revision && ["accepted", "returned"].includes(trial().state.kind) && trial();
    },
    { timeoutMs: 600_000, everyMs: 200 },
  );
  await plane.monitorGone(node);
  const upAt = Number(changes.at(-1)?.at);
  return {
    verdict: state.cause?.reason ?? "Healthy",
    outage: outageSeconds(changes),
    afterCrash: crashedAt && (upAt - crashedAt) / 1000,
    toAccept: state.kind === "accepted" ? (changed - upAt) / 1000 : undefined,
  };
}

function timesOf(words: string, node: RealNode): number[] {
  const lines: string[] = node.podLog("_kube-apiserver-node1_").split("\n");
  const times = lines
    .filter((line) => line.includes(words))
    .map((line) => Date.parse(line.slice(0, line.indexOf(" "))));
  return times.toSorted((a, b) => a - b);
}

export async function recovery({ runs, timer, only }: Settings): Promise<void> {
  const removeImages = await buildImages();
  const node = await RealNode.start();
  try {
    await plane.startControlPlane(node);
    await node.until("the kubelet to reach the API", () => plane.mirrorPod(node));
    const changes = watchApi(node);

    printHeader(
      "Revision",
      "Verdict",
      "Outage (s)",
      "First crash to ready (s)",
      "Ready to accepted (s)",
      `Outage by a ${timer} s timer alone (s)`,
    );
    const short = `--fallback-timeout-duration=${timer}s`;
    let revision = 1;
    for (const [name, given] of Object.entries(REVISIONS).filter(([each]) => each.includes(only))) {
      const [early, baseline]: [Result[], Result[]] = [[], []];
      for (let run = 0; run < runs; run++) {
        early.push(await measure(node, changes, ++revision, given, given.byTimer ? [short] : []));
        baseline.push(await measure(node, changes, ++revision, given, [short, "--early-fallback=false"]));
      }
      const of = (results: Result[], field: keyof Durations): string => spread(results.map((result) => result[field]));
      const verdicts = new Set(early.map(({ verdict }) => verdict));
      printRow(
        name,
        [...verdicts].join(", "),
        of(early, "outage"),
        of(early, "afterCrash"),
        of(early, "toAccept"),
        of(baseline, "outage"),
      );
    }
  } finally {
    await node.stop();
    removeImages();
  }
}
