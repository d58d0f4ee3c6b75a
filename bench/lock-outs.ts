/** How soon `check` and guard give their verdicts on changes that pass every probe, and break the cluster. */
import { changed, LOCK_OUTS, writeConfigFiles } from "../test/node/support/changes.js";
import { untilChecksPass } from "../test/node/support/cluster-checks.js";
import { IMAGE } from "../test/node/support/images.js";
import { initWithKubeadm, useOwnIdentities } from "../test/node/support/kubeadm.js";
import { MANIFESTS, RealNode } from "../test/node/support/real-node.js";
import { verdictOn } from "./outage.ts";
import { printHeader, printRow, spread } from "./spread.ts";

const DRAFT = "/var/lib/draft.yaml";

export async function lockOuts(runs: number, only: string): Promise<void> {
  const node = await RealNode.start();
  try {
    await initWithKubeadm(node);
    writeConfigFiles(node);
    await useOwnIdentities(node);
    const { stdout } = await node.command("guard", "--print-manifest", `--image=${IMAGE}`);
    node.write(`${MANIFESTS}/startup-monitor-guard.yaml`, stdout);
    printHeader("Change", "`check` refuses after (s)", "Undone under guard after (s)");
    for (const change of LOCK_OUTS.filter(({ title }) => title.includes(only))) {
      const samples: number[][] = [];
      for (let run = 0; run < runs; run++) {
        await untilChecksPass(node);
        // Guard undoes a manifest without a trial once it has failed twice.
        const text = changed(node, { ...change, flags: [...change.flags, `--vmodule=run${run}=1`] });
        samples.push(await measure(node, change.name, text));
      }
      printRow(
        `${change.name} with ${change.title}`,
        ...[0, 1].map((column) => spread(samples.map((row) => row[column]))),
      );
    }
  } finally {
    await node.stop();
  }
}

async function measure(node: RealNode, name: string, text: string): Promise<number[]> {
  node.write(DRAFT, text);
  const check = await node.command("check", DRAFT, "--output=json");
  const live = `${MANIFESTS}/${name}.yaml`;
  node.write(live, text);
  const savedAt = performance.now();
  const { verdict } = await verdictOn(node, name);
  if (check.code !== 7 || !verdict.startsWith("FellBack"))
    throw new Error(`check exited ${check.code}, and then: ${verdict}`);
  return [JSON.parse(String(check.stdout)).seconds, (performance.now() - savedAt) / 1000];
}
