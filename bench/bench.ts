/**
 * npm run bench -- [SECTION[=RUNS]]... [--runs=3] [--only=ID,ID] [--watch=60]
 *
 * With no section, all are run. `plain`, `guard` and `apply` share a real node, and `surge` and `recovery` each
 * have their own. Their results go to results.json, from which the tables and the chart are made. `report` does only
 * that.
 */
import { parseArgs } from "node:util";
import buildImages from "../test/node/support/images.js";
import { drawChart } from "./chart.ts";
import { footprint } from "./footprint.ts";
import { lockOuts } from "./lock-outs.ts";
import { outage } from "./outage.ts";
import { recovery } from "./recovery.ts";
import { MACHINE, readResults } from "./results.ts";
import { surge } from "./surge.ts";
import { printTables } from "./tables.ts";

const SECTIONS = ["footprint", "plain", "guard", "apply", "surge", "recovery", "lock-outs", "report"];

const option = (fallback: string): { type: "string"; default: string } => ({ type: "string", default: fallback });
const { values, positionals } = parseArgs({
  options: { runs: option("3"), watch: option("60"), only: option("") },
  allowPositionals: true,
});
const { only } = values;
const runs = Object.fromEntries((positionals.length > 0 ? positionals : SECTIONS).map(sectionAndRuns));

if (runs.footprint) {
  console.log(`Median and range of ${runs.footprint} runs, on ${MACHINE}.`);
  await footprint({ runs: runs.footprint, watch: Number(values.watch), only });
}
const usesKubeadm = runs.plain || runs.guard || runs.apply;
if (usesKubeadm || runs.surge || runs.recovery || runs["lock-outs"]) {
  const removeImages = await buildImages();
  try {
    if (usesKubeadm) await outage(runs, only);
    if (runs.surge) await surge(runs.surge, only);
    if (runs.recovery) await recovery(runs.recovery, only);
    if (runs["lock-outs"]) await lockOuts(runs["lock-outs"], only);
  } finally {
    removeImages();
  }
}
if (usesKubeadm || runs.surge || runs.recovery || runs.report) {
  printTables(readResults());
  drawChart(readResults());
}

function sectionAndRuns(word: string): [string, number] {
  const [section = "", count = values.runs] = word.split("=");
  if (!SECTIONS.includes(section))
    throw new Error(`there is no section ${section}: choose from ${SECTIONS.join(", ")}`);
  if (!/^[1-9]\d*$/.test(count)) throw new Error(`${section} needs a number of runs, not ${count}`);
  return [section, Number(count)];
}
