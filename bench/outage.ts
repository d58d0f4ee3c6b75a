/** What each edit of kubeadm's kube-apiserver costs: with nothing watching, under guard's pod, and through `apply`. */
import { IMAGE } from "../test/node/support/images.js";
import { initWithKubeadm } from "../test/node/support/kubeadm.js";
import { MANIFESTS, RealNode } from "../test/node/support/real-node.js";
import { applyEdit } from "./apply.ts";
import { EDITS, type Edit, edited } from "./edits.ts";
import { OutageMeter, type Outcome } from "./outage-meter.ts";
import { record, type Section } from "./results.ts";
import { isChosen } from "./settings.ts";

const NAME = "kube-apiserver";
const LIVE = `${MANIFESTS}/${NAME}.yaml`;

/** Runs of each section, all on one node. */
export async function outage(runs: Partial<Record<Section, number>>, only: string): Promise<void> {
  const node = await RealNode.start();
  try {
    await initWithKubeadm(node);
    const meter = new OutageMeter(node, LIVE);
    await node.until("the kubelet to reach the API", () => node.get("-n", "kube-system", "pod", `${NAME}-node1`));
    let [good, saves] = [node.read(LIVE), 0];

    async function measure(section: Section, edits: Edit[], change: (text: string) => Promise<Outcome>): Promise<void> {
      for (let run = 0; run < (runs[section] ?? 0); run++) {
        for (const edit of edits.filter((each) => isChosen(each, only))) {
          for (const [path, contents] of Object.entries(edit.files ?? {})) node.write(path, contents);
          const text = edited(good, edit, saves++);
          const sample = await meter.measure(() => change(text));
          if (!edit.cause) good = text;
          record(section, edit, run, isExpected(edit, sample) ? sample : unexpected(sample));
        }
      }
    }

    // With nothing watching, only a good edit ever ends.
    const goodEdits = EDITS.filter(({ cause }) => !cause);
    await measure("plain", goodEdits, (text) => saveUnwatched(node, meter, text));
    if (runs.guard || runs.apply) await startGuard(node);
    await measure("guard", EDITS, (text) => saveUnderGuard(node, text));
    await measure("apply", EDITS, (text) => applyEdit(node, text));
  } finally {
    await node.stop();
  }
}

async function startGuard(node: RealNode): Promise<void> {
  const { stdout } = await node.command("guard", "--print-manifest", `--image=${IMAGE}`);
  node.write(`${MANIFESTS}/startup-monitor-guard.yaml`, stdout);
  for (const name of ["etcd", NAME]) {
    await node.until(`${name} to be good`, async () => (await node.status(name)).lastKnownGood === 1);
  }
}

async function saveUnwatched(node: RealNode, meter: OutageMeter, text: string): Promise<Outcome> {
  node.write(LIVE, text);
  await meter.reaches("closed");
  await meter.reaches("ready");
  return { verdict: "Healthy" };
}

async function saveUnderGuard(node: RealNode, text: string): Promise<Outcome> {
  node.write(LIVE, text);
  return verdictOn(node, NAME);
}

export async function verdictOn(node: RealNode, name: string): Promise<Outcome> {
  const { stdout } = await node.command("wait", `--target-name=${name}`, "--output=json");
  const { phase, reason, message } = JSON.parse(String(stdout));
  return { verdict: reason ? `${phase}, ${reason}` : phase, message };
}

function isExpected({ cause }: Edit, { verdict, message = "" }: Outcome): boolean {
  return cause ? /^(FellBack|Refused)/.test(verdict) && cause.test(message) : verdict === "Healthy";
}

/** One wrong verdict fails the benchmark, but does not waste the node for the other rows. */
function unexpected<T extends Outcome>(sample: T): T {
  process.exitCode = 1;
  return { ...sample, verdict: `UNEXPECTED: ${sample.verdict}` };
}
