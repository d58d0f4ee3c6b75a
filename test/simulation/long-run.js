/**
 * node test/simulation/long-run.js FIRST_SEED LAST_SEED [TIMELINES]
 *   Plays 1,000 timelines for each seed. Prints the seed and index of each that breaks a promise, and then a summary.
 *
 * node test/simulation/long-run.js --explain SEED INDEX
 *   Shrinks one of them, and tells its story.
 */
import fc from "fast-check";
import { explain, play } from "./play.js";
import { loadProduct } from "./product.js";
import { Summary } from "./summary.js";
import { timeline } from "./timelines.js";

const sample = (seed, numRuns) => fc.sample(timeline, { seed, numRuns, unbiased: true });
const product = await loadProduct();

async function run(first, last = first, each = 1000) {
  const summary = new Summary();
  for (let seed = first; seed <= last; seed++) {
    for (const [index, chosen] of sample(seed, each).entries()) {
      const result = await play(product, chosen);
      summary.add(result);
      if (!result.broken) continue;
      console.log(`${seed} ${index} ${result.broken.message}`);
      process.exitCode = 1;
    }
  }
  const { user, system } = process.cpuUsage();
  console.log(`${summary}\n${((user + system) / 1000 / summary.timelines).toFixed(1)} ms of CPU for each timeline`);
}

const args = process.argv.slice(2);
if (args[0] === "--explain") console.log(await explain(product, sample(Number(args[1]), Number(args[2]) + 1).at(-1)));
else await run(...args.map(Number));
