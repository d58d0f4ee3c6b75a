/** How soon `check` and guard give their verdicts on changes that pass every probe, and break the cluster. */
import { changed, LOCK_OUTS } from "../test/node/support/changes.js";
import { untilChecksPass } from "../test/node/support/cluster-checks.js";
import { DRAFT, fileOf, GuardedNode } from "../test/node/support/guarded-node.js";
import type { RealNode } from "../test/node/support/real-node.js";
import { verdictOn } from "./outage.ts";
import { printHeader, printRow, spread } from "./spread.ts";

export async function lockOuts(runs: number, only: string): Promise<void> {
  const guarded = new GuardedNode();
  try {
    // With guard's defaults.
    const node = await guarded.start([]);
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
    await guarded.real?.stop();
  }
}

async function measure(node: RealNode, name: string, text: string): Promise<number[]> {
  node.write(DRAFT, text);
  const check = await node.command("check", DRAFT, "--output=json");
  node.write(fileOf(name), text);
  const savedAt = performance.now();
  const { verdict } = await verdictOn(node, name);
  if (check.code !== 7 || !verdict.startsWith("FellBack"))
    throw new Error(`check exited ${check.code}, and then: ${verdict}`);
  return [JSON.parse(String(check.stdout)).seconds, (performance.now() - savedAt) / 1000];
}
