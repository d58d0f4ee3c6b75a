import fc from "fast-check";
import { expect, test } from "vitest";
import { guardKeepsItsPromises, monitorKeepsItsPromises } from "./model.js";
import { loadProduct } from "./product.js";

const RUNS = Number(process.env.SIMULATION_RUNS ?? 2000);
const SEED = Number(process.env.SIMULATION_SEED ?? 1);

const wait = (turns) => ({ kind: "wait", turns });
const [kill, reboot, reinstall, restartKubelet] = ["kill", "reboot", "reinstall", "restart-kubelet"].map((kind) => ({
  kind,
}));
const edit = (operand) => ({ kind: "edit", operand });
const failWrites = (turns) => ({ kind: "fail-writes", turns });
const stepBack = { kind: "step-clock", ms: -86_400_000 };
/** Timelines that are too rare for a short run to meet. */
const RARE = [
  [{ lingerMs: 0, earlyFallback: true }, "good", [wait(1), edit("unparsable"), failWrites(4), wait(3), edit("good")]],
  [{ lingerMs: 20_000, earlyFallback: false }, "slow", [wait(18), edit("good"), wait(1), stepBack, edit("slow")]],
  [{ lingerMs: 0, earlyFallback: true }, "unparsable", [wait(4), reinstall]],
  [{ lingerMs: 20_000, earlyFallback: true }, "mistyped", [wait(19), reboot, reinstall]],
  [{ lingerMs: 20_000, earlyFallback: true }, "fatal", [reboot, wait(33), reinstall, reboot]],
  [
    { lingerMs: 0, earlyFallback: false },
    "unready",
    [wait(39), stepBack, wait(22), reinstall, restartKubelet, wait(7), stepBack],
  ],
  [
    { lingerMs: 20_000, earlyFallback: false },
    "waiting",
    [wait(1), failWrites(2), edit("good"), wait(10), failWrites(8), wait(7), kill, edit("waiting")],
  ],
  [
    { lingerMs: 0, earlyFallback: false },
    "waiting",
    [wait(31), edit("good"), { kind: "stay-down", turns: 1 }, wait(1), edit("waiting")],
  ],
];

const RARE_FOR_GUARD = [
  [
    { lingerMs: 20_000, earlyFallback: true, annotate: false },
    "unparsable",
    [wait(1), edit("flapping"), wait(17), edit("unparsable"), failWrites(6), wait(5)],
  ],
  [
    { lingerMs: 20_000, earlyFallback: true, annotate: true },
    "unready",
    [{ ...failWrites(3), file: "state.json" }, wait(2), kill],
  ],
  [
    { lingerMs: 0, earlyFallback: true, annotate: false },
    "fatal",
    [wait(16), failWrites(10), wait(9), edit("unparsable")],
  ],
  [
    { lingerMs: 0, earlyFallback: false, annotate: false },
    "waiting",
    [reboot, wait(22), { kind: "kill-at-write", writes: 2 }, wait(7), reboot],
  ],
  [{ lingerMs: 0, earlyFallback: false, annotate: false }, "flapping", [wait(7), edit("good"), wait(1), edit("good")]],
];

test("the monitor keeps its promises through random timelines", { timeout: 60_000 + RUNS * 20 }, async () => {
  await fc.assert(monitorKeepsItsPromises(await loadProduct()), { seed: SEED, numRuns: RUNS, examples: RARE });
});

test("guard keeps them too", { timeout: 60_000 + RUNS * 20 }, async () => {
  // On a real folder a timeline takes some twenty times as long.
  const numRuns = Math.ceil(RUNS / 20);
  await fc.assert(guardKeepsItsPromises(await loadProduct()), { seed: SEED, numRuns, examples: RARE_FOR_GUARD });
});

test.for([
  ["trusts any answer", ["proof.ts", "return proven &&", "return"], /never called good|own answer/],
  ["accepts the first healthy answer", ["judge.ts", ">= policy.minReadyMs", ">= 0"], /never called good/],
  [
    "writes without looking again",
    ["if-unchanged.ts", "if (target.read().stamp !== seen.stamp) return;", ""],
    /never touched|own answer|never called good|verdict/,
  ],
  [
    "gives up on trouble that passes",
    ["diagnose.ts", 'later?.lastError?.kind === "fatal"', "later"],
    /never rolled back/,
  ],
  ["calls a written fallback done", ["see-through.ts", "isHealthy(turn)", "true"], /own answer/],
  ["renames a container in place", ["rescue.ts", 'stage: "forget" }', 'stage: "revive" }'], /panic/],
])("the model catches a core that %s", async ([, mutation, promise]) => {
  const result = await fc.check(monitorKeepsItsPromises(await loadProduct(mutation)), {
    seed: 1,
    numRuns: 3000,
    endOnFailure: true,
  });
  expect(result.errorInstance?.message).toMatch(promise);
});

test.for([
  ["trusts the old pod's answers", ["intake.ts", "trusted: runsOn", "trusted: true"], /never called good|own answer/],
  [
    "keeps no copy of a rejected edit",
    ["guarded-target.ts", "storeRevision(this.layout, next, bytes);", ""],
    /is lost|verdict/,
  ],
])("the model catches a guard that %s", async ([, mutation, promise]) => {
  const result = await fc.check(guardKeepsItsPromises(await loadProduct(mutation)), { seed: 1, endOnFailure: true });
  expect(result.errorInstance?.message).toMatch(promise);
});
