// npm run bench -- [footprint] [recovery] [outage] [--runs=3] [--watch=60] [--timer=45] [--only=WORDS] [--json=FILE]
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { footprint } from "./footprint.ts";
import { outage } from "./outage.ts";
import { recovery } from "./recovery.ts";
import type { Settings } from "./settings.ts";

const BENCHMARKS: Record<string, (settings: Settings) => Promise<void>> = { footprint, recovery, outage };
const option = (fallback: string): { type: "string"; default: string } => ({ type: "string", default: fallback });
const { values, positionals } = parseArgs({
  options: { runs: option("3"), watch: option("60"), timer: option("45"), only: option(""), json: option("") },
  allowPositionals: true,
});
const settings: Settings = {
  runs: Number(values.runs),
  watch: Number(values.watch),
  timer: Number(values.timer),
  only: values.only,
  json: values.json,
};

console.log(
  `Median and range of ${values.runs} runs, on ${cpus().length} cores of ${cpus()[0]?.model}, Node.js ${process.version}`,
);
for (const name of positionals.length > 0 ? positionals : Object.keys(BENCHMARKS)) {
  if (!BENCHMARKS[name]) throw new Error(`there is no benchmark ${name}: choose from ${Object.keys(BENCHMARKS)}`);
  await BENCHMARKS[name](settings);
}
