/** What each hand edit of kubeadm's kube-apiserver costs under guard's pod, with its defaults. */
import { mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import buildImages, { IMAGE } from "../test/node/support/images.js";
import { initWithKubeadm } from "../test/node/support/kubeadm.js";
import { MANIFESTS, RealNode } from "../test/node/support/real-node.js";
import { type Change, outageSeconds, watchApi } from "./api-changes.ts";
import { EDITS, type Edit, edited } from "./edits.ts";
import type { Settings } from "./settings.ts";
import { printHeader, printRow, spread } from "./spread.ts";

const NAME = "kube-apiserver";
const LIVE = `${MANIFESTS}/${NAME}.yaml`;
const MOMENTS = {
  down: "API down",
  stopped: "Old server stopped",
  started: "Edit started",
  verdict: "Fallback written",
  restarted: "Fallback started",
  ready: "API ready",
};
type Moment = keyof typeof MOMENTS;

interface Result {
  phase: string;
  reason?: string;
  message?: string;
  outage: number;
  /** In seconds after the save. */
  timeline: Partial<Record<Moment, number>>;
}

async function measure(node: RealNode, changes: Change[], edit: Edit, run: number): Promise<Result> {
  for (const [path, text] of Object.entries(edit.files ?? {})) node.write(path, text);
  const text = edited(node.read(LIVE), edit, run);
  changes.length = 0;
  const savedAt = Date.now();
  node.write(LIVE, text);

  const starts = new Set<number>();
  let verdict: number | undefined;
  // The kubelet soon deletes the logs of a pod that has gone.
  const sampler = setInterval(() => {
    for (const at of startTimes(node)) if (at > savedAt) starts.add(at);
    if (node.read(LIVE) !== text) verdict ??= Date.now();
  }, 100);
  try {
    await node.command("wait", `--target-name=${NAME}`);
    await node.until("the API", () => changes.at(-1)?.ready !== false);
  } finally {
    clearInterval(sampler);
  }

  const { phase, reason, message } = await node.status(NAME);
  const isRight = edit.cause ? phase === "FellBack" && edit.cause.test(message) : phase === "Healthy";
  if (!isRight) throw new Error(`${edit.title} ended as ${phase}: ${message}\n${node.podLog("guard").slice(-6000)}`);
  const moments: Record<Moment, number | undefined> = {
    down: changes[0]?.at,
    stopped: loggedAt(node, "stopped the previous kube-apiserver").find((at) => at > savedAt),
    started: [...starts].find((at) => at < (verdict ?? Number.POSITIVE_INFINITY)),
    verdict,
    restarted: verdict && [...starts].findLast((at) => at > Number(verdict)),
    ready: changes.at(-1)?.at,
  };
  const timeline = Object.entries(moments).flatMap(([moment, at]) => (at ? [[moment, (at - savedAt) / 1000]] : []));
  return { phase, reason, message, outage: outageSeconds(changes), timeline: Object.fromEntries(timeline) };
}

function startTimes(node: RealNode): number[] {
  const root = node.path("/var/log/pods");
  const folders = readdirSync(root).filter((name) => name.includes(`_${NAME}-`));
  const logs = folders.flatMap((folder) => ["0.log", "1.log"].map((log) => join(root, folder, NAME, log)));
  return logs.flatMap((log) => statSync(log, { throwIfNoEntry: false })?.birthtimeMs ?? []);
}

function loggedAt(node: RealNode, words: string): number[] {
  const lines: string[] = node.podLog("guard").split("\n");
  return lines.filter((line) => line.includes(words)).map((line) => Date.parse(line.slice(0, line.indexOf(" "))));
}

async function startGuardedNode(node: RealNode): Promise<void> {
  await initWithKubeadm(node);
  const { stdout } = await node.command("guard", "--print-manifest", `--image=${IMAGE}`);
  node.write(`${MANIFESTS}/startup-monitor-guard.yaml`, stdout);
  for (const name of ["etcd", NAME]) {
    await node.until(`${name} to be good`, async () => (await node.status(name)).lastKnownGood === 1);
  }
  await node.until("the kubelet to reach the API", () => node.get("-n", "kube-system", "pod", `${NAME}-node1`));
}

function print(rows: { edit: Edit; results: Result[] }[]): void {
  printHeader("Edit", "Verdict", "Outage (s)", "Target (s)");
  for (const { edit, results } of rows) {
    const verdicts = new Set(results.map(({ phase, reason }) => (edit.cause ? `${phase}, ${reason}` : phase)));
    printRow(edit.title, [...verdicts].join("; "), spread(results.map((it) => it.outage)), `${edit.targetSeconds}`);
  }
  printHeader("Seconds after the save", ...Object.values(MOMENTS));
  for (const { edit, results } of rows) {
    const cell = (moment: string): string => spread(results.map(({ timeline }) => timeline[moment as Moment]));
    printRow(edit.title, ...Object.keys(MOMENTS).map(cell));
  }
}

export async function outage({ runs, only, json }: Settings): Promise<void> {
  const isChosen = ({ id, title }: Edit): boolean => only.split(",").includes(id) || title.includes(only);
  const rows = EDITS.filter(isChosen).map((edit) => ({ edit, results: [] as Result[] }));
  if (rows.length === 0) return;
  const removeImages = await buildImages();
  const node = await RealNode.start();
  try {
    await startGuardedNode(node);
    const changes = watchApi(node);
    for (let run = 0; run < runs; run++) {
      for (const { edit, results } of rows) {
        results.push(await measure(node, changes, edit, run));
        console.error(edit.id, JSON.stringify(results.at(-1)));
      }
    }
  } finally {
    await node.stop();
    removeImages();
  }
  print(rows);
  if (!json) return;
  const records = rows.map(({ edit: { id, title, targetSeconds }, results }) => ({
    id,
    title,
    targetSeconds,
    results,
  }));
  mkdirSync(dirname(json), { recursive: true });
  writeFileSync(json, `${JSON.stringify(records, null, 2)}\n`);
}
