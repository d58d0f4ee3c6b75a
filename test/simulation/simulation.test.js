import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { MUTANTS } from "./mutants.js";
import { explain, play } from "./play.js";
import { loadProduct } from "./product.js";
import { PROMISES } from "./promises.js";
import { RARE } from "./rare.js";
import { Summary } from "./summary.js";
import { timeline } from "./timelines.js";

const RUNS = Number(process.env.SIMULATION_RUNS ?? 200);
const SEED = Number(process.env.SIMULATION_SEED ?? 1);

/** In at least this percentage of timelines, the product must have had a real chance to break each promise. */
const FLOORS = {
  whole: 45,
  data: 2,
  refusal: 2,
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

const sample = (timelines, seed, numRuns) => fc.sample(timelines, { seed, numRuns, unbiased: true });

test("guard and the monitor keep their promises", { timeout: 60_000 + RUNS * 500 }, async () => {
  const product = await sound;
  const summary = new Summary();
  let failure;
  for (const each of sample(timeline, SEED, RUNS)) {
    const result = await play(product, each);
    summary.add(result);
    if (result.broken) failure ??= each;
  }
  console.log(`From seed ${SEED}:\n${summary}`);

  const share = (promise) => (100 * summary.checked[promise]) / RUNS;
  expect.soft(Object.keys(PROMISES).filter((promise) => !(share(promise) >= FLOORS[promise]))).toEqual([]);
  if (failure) expect.fail(await explain(product, failure));
});

test.for(Object.keys(RARE))("%s", async (name) => {
  const { broken, checked } = await play(await sound, RARE[name]);
  if (broken) expect.fail(await explain(await sound, RARE[name]));
  expect(checked).not.toEqual(new Set());
});

test("the timelines that once broke a promise keep them all", { timeout: 120_000 }, async () => {
  const lines = readFileSync(new URL("found.jsonl", import.meta.url), "utf8")
    .trim()
    .split("\n");
  const stories = [];
  for (const each of lines.map((line) => JSON.parse(line))) {
    if ((await play(await sound, each)).broken) stories.push(await explain(await sound, each));
  }
  expect(stories).toEqual([]);
});

test.for(MUTANTS)("it catches a core that $fault", { timeout: 120_000 }, async ({ changes, timelines, breaks }) => {
  const product = await loadProduct(changes);
  for (const each of sample(timelines, 1, 300)) {
    const { broken } = await play(product, each);
    // A promise that the sound core breaks too says nothing of the mutant.
    if (breaks.includes(broken?.promise) && !(await play(await sound, each)).broken) return;
  }
  expect.fail(`no timeline broke the promise ${breaks.join(" or ")}`);
});
