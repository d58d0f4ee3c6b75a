/**
 * node test/simulation/long-run.js FIRST_SEED LAST_SEED
 *
 * Plays 1,000 timelines for each seed, and prints a line of JSON for each. It goes on past a broken promise. To shrink
 * one and read its story, run simulation.test.js with SIMULATION_SEED set to that seed and SIMULATION_RUNS=1000.
 */
import fc from "fast-check";
import { Node } from "./node.js";
import { loadProduct } from "./product.js";
import { timeline } from "./timelines.js";

const [first, last] = process.argv.slice(2).map(Number);
const product = await loadProduct();

for (let seed = first; seed <= last; seed++) {
  const [checked, broken] = [{}, []];
  for (const each of fc.sample(timeline, { seed, numRuns: 1000, unbiased: true })) {
    const node = new Node(product, each.setup);
    await node.play(each.events).catch(({ message }) => broken.push({ message, ...each }));
    for (const promise of node.promises.checked) checked[promise] = (checked[promise] ?? 0) + 1;
  }
  console.log(JSON.stringify({ seed, checked, broken }));
  if (broken.length > 0) process.exitCode = 1;
}
