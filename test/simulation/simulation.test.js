import { readFileSync } from "node:fs";
import { build } from "esbuild";
import fc from "fast-check";
import { expect, test } from "vitest";
import { keepsItsPromises } from "./model.js";

const RUNS = Number(process.env.SIMULATION_RUNS ?? 2000);
const SEED = Number(process.env.SIMULATION_SEED ?? 1);

const wait = (turns) => ({ kind: "wait", turns });
const [reboot, reinstall, restartKubelet] = ["reboot", "reinstall", "restart-kubelet"].map((kind) => ({ kind }));
const stepBack = { kind: "step-clock", ms: -86_400_000 };
/** Timelines that are too rare for a short run to meet. */
const RARE = [
  [{ lingerMs: 20_000, earlyFallback: true }, "mistyped", [wait(19), reboot, reinstall]],
  [{ lingerMs: 20_000, earlyFallback: true }, "fatal", [reboot, wait(33), reinstall, reboot]],
  [
    { lingerMs: 0, earlyFallback: false },
    "unready",
    [wait(39), stepBack, wait(22), reinstall, restartKubelet, wait(7), stepBack],
  ],
];

/** The real core, bundled, with at most one piece of its text replaced. */
async function loadCore([file, from, to] = []) {
  const mutate = ({ path }) => {
    const source = readFileSync(path, "utf8");
    if (!source.includes(from)) throw new Error(`${file} no longer holds "${from}"`);
    return { contents: source.replace(from, to), loader: "ts" };
  };
  const { outputFiles } = await build({
    stdin: { contents: 'export * from "./loop.ts"; export * from "./narrator.ts";', resolveDir: "src/monitor" },
    plugins: file
      ? [{ name: "mutate", setup: (bundler) => bundler.onLoad({ filter: new RegExp(`/${file}$`) }, mutate) }]
      : [],
    bundle: true,
    write: false,
    format: "esm",
    platform: "node",
  });
  return import(`data:text/javascript;base64,${Buffer.from(outputFiles[0].text).toString("base64")}`);
}

test("the core keeps its promises through random timelines", { timeout: 60_000 + RUNS * 20 }, async () => {
  await fc.assert(keepsItsPromises(await loadCore()), { seed: SEED, numRuns: RUNS, examples: RARE });
});

test.for([
  ["trusts any answer", ["proof.ts", "return proven &&", "return"], /never called good|own answer/],
  ["accepts the first healthy answer", ["judge.ts", ">= policy.minReadyMs", ">= 0"], /never called good/],
  [
    "writes without looking again",
    ["loop.ts", "if (target.read().stamp !== seen.stamp) return;", ""],
    /never touched|own answer|never called good|verdict/,
  ],
  ["gives up on trouble that passes", ["diagnose.ts", 'later?.ending?.kind === "fatal"', "later"], /never rolled back/],
  ["calls a written fallback done", ["see-through.ts", "isHealthy(trial, facts, evidence)", "true"], /own answer/],
  ["renames a container in place", ["rescue.ts", 'stage: "forget" }', 'stage: "revive" }'], /panic/],
])("the model catches a core that %s", async ([, mutation, promise]) => {
  const result = await fc.check(keepsItsPromises(await loadCore(mutation)), {
    seed: 1,
    numRuns: 3000,
    endOnFailure: true,
  });
  expect(result.errorInstance?.message).toMatch(promise);
});
