import fc from "fast-check";
import { expect, test } from "vitest";
import { MUTANTS } from "./mutants.js";
import { Node } from "./node.js";
import { loadProduct } from "./product.js";
import { PROMISES } from "./promises.js";
import { RARE } from "./rare.js";
import { timeline } from "./timelines.js";

const RUNS = Number(process.env.SIMULATION_RUNS ?? 200);
const SEED = Number(process.env.SIMULATION_SEED ?? 1);

/** In at least this percentage of timelines, the product must have had a real chance to break each promise. */
const FLOORS = {
  whole: 45,
  data: 2,
  kept: 25,
  flips: 35,
  own: 40,
  healthy: 35,
  broken: 45,
  undone: 35,
  through: 40,
  rescue: 0.5,
  files: 4,
  killed: 1,
  optional: 6,
  secret: 50,
};

const sound = loadProduct();

/** Gives the promises that were checked. If one is broken, the error tells the timeline's story. */
async function play(product, { setup, events }) {
  try {
    const node = new Node(product, setup);
    await node.play(events);
    return node.promises.checked;
  } catch (error) {
    const story = [];
    const node = new Node(product, setup, (line) => story.push(`${(node.clock.ms / 1000).toFixed(1)}s ${line}`));
    await node.play(events).catch(() => {});
    throw new Error([error.message, ...story].join("\n"), { cause: error });
  }
}

test("guard and the monitor keep their promises", { timeout: 60_000 + RUNS * 500 }, async () => {
  const product = await sound;
  const counts = Object.fromEntries(Object.keys(PROMISES).map((promise) => [promise, 0]));
  const keepsPromises = fc.asyncProperty(timeline, async (each) => {
    for (const promise of await play(product, each)) counts[promise]++;
  });
  await fc.assert(keepsPromises, { seed: SEED, numRuns: RUNS, unbiased: true });

  const share = (promise) => (100 * counts[promise]) / RUNS;
  const rows = Object.entries(PROMISES).map(
    ([promise, words]) => `${share(promise).toFixed(1).padStart(5)}%  ${words}`,
  );
  console.log([`Checked in this share of ${RUNS} timelines, from seed ${SEED}:`, ...rows].join("\n"));
  expect(Object.keys(PROMISES).filter((promise) => !(share(promise) >= FLOORS[promise]))).toEqual([]);
});

test.for(Object.keys(RARE))("%s", async (name) => {
  expect(await play(await sound, RARE[name])).not.toEqual(new Set());
});

test.for(MUTANTS)("it catches a core that $fault", async ({ changes, timelines, breaks }) => {
  const product = await loadProduct(changes);
  const keepsPromises = fc.asyncProperty(timelines, async (each) => void (await play(product, each)));
  const { errorInstance } = await fc.check(keepsPromises, {
    seed: 1,
    numRuns: 300,
    unbiased: true,
    endOnFailure: true,
  });
  expect(String(errorInstance)).toMatch(new RegExp(breaks.map((promise) => PROMISES[promise]).join("|")));
});
