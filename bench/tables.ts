import { EDITS } from "./edits.ts";
import {
  type ClientSample,
  MOMENTS,
  type Moment,
  type Results,
  type Row,
  type Sample,
  type Section,
} from "./results.ts";
import { median, printHeader, printRow, spread } from "./spread.ts";

const HEADINGS: Record<Section, string> = {
  plain: "Saved, with nothing watching",
  guard: "Saved under guard",
  apply: "Through `apply`",
  recovery: "Installed as OpenShift does, under the monitor",
};

/** Prints the results as Markdown. */
export function printTables(results: Results): void {
  printClientTable(results);
  for (const section of Object.keys(HEADINGS) as Section[]) {
    const rows = Object.entries(results[section] ?? {});
    if (rows.length === 0) continue;
    console.log(`\n### ${HEADINGS[section]}\n\nOn ${distinct(rows.map(([, { machine }]) => machine))}.`);
    const hasTargets = section === "guard";
    const outages = ["Outage (s)", ...(hasTargets ? ["Target (s)"] : [])];
    printHeader("Change", "Runs", "Verdict", ...outages, "Outcome known after (s)");
    for (const [id, { title, samples }] of rows) {
      const target = hasTargets ? [String(EDITS.find((edit) => edit.id === id)?.targetSeconds)] : [];
      const of = (field: "outage" | "waited"): string => spread(samples.map((sample) => sample[field]));
      const verdicts = distinct(samples.map(({ verdict }) => verdict));
      printRow(title, `${samples.length}`, verdicts, of("outage"), ...target, of("waited"));
    }
    printTimelines(rows.map(([, row]) => row).filter(({ samples }) => samples.some(({ outage }) => outage > 0)));
  }
}

function printClientTable({ guarded = {}, unwatched = {} }: Results): void {
  const rows = Object.entries(guarded);
  if (rows.length === 0) return;
  console.log(`\n### With a surge pod\n\nOn ${distinct(rows.map(([, { machine }]) => machine))}.`);
  const costs = ["Failed requests", "Outage (s)", "Controllers that restart", "No endpoints (s)"];
  const others = ["Slowest (s)", "Lost writes", "Missed events"];
  printHeader("Change", "Runs", "Verdict", ...costs, ...others, ...costs.map((cost) => `Nothing watching: ${cost}`));
  for (const [id, { title, samples }] of rows) {
    const verdicts = distinct(samples.map(({ verdict }) => verdict ?? ""));
    const more = [
      spread(samples.map((it) => it.slowest)),
      sumOf(samples, "lostWrites"),
      sumOf(samples, "missedEvents"),
    ];
    printRow(
      title,
      `${samples.length}`,
      verdicts,
      ...costsOf(samples),
      ...more,
      ...costsOf(unwatched[id]?.samples ?? []),
    );
  }
}

function costsOf(samples: ClientSample[]): string[] {
  return [
    `${sumOf(samples, "failed")} of ${sumOf(samples, "requests")}`,
    spread(samples.map(({ outage }) => outage)),
    sumOf(samples, "restarts"),
    spread(samples.map(({ withoutEndpoints }) => withoutEndpoints)),
  ];
}

function sumOf(
  samples: ClientSample[],
  field: "failed" | "requests" | "restarts" | "lostWrites" | "missedEvents",
): string {
  return samples.reduce((sum, sample) => sum + sample[field], 0).toLocaleString("en");
}

function printTimelines(rows: Row[]): void {
  const timesOf = (samples: Sample[], moment: Moment): number[] =>
    samples.flatMap(({ timeline }) => timeline[moment] ?? []);
  const moments = (Object.keys(MOMENTS) as Moment[]).filter((moment) =>
    rows.some(({ samples }) => timesOf(samples, moment).length > 0),
  );
  if (moments.length === 0) return;
  printHeader("Median seconds after the change", ...moments.map((moment) => MOMENTS[moment]));
  for (const { title, samples } of rows) {
    const times = moments.map((moment) => timesOf(samples, moment));
    printRow(title, ...times.map((each) => (each.length > 0 ? median(each).toFixed(1) : "-")));
  }
}

function distinct(texts: string[]): string {
  return [...new Set(texts)].join("; ");
}
