/** What was last measured on a real node. Each row is replaced by itself, so sections can be run apart. */
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { cpus } from "node:os";

const FILE = new URL("results.json", import.meta.url);

export const MACHINE = `${cpus().length} cores of ${cpus()[0]?.model}, Node.js ${process.version}`;

export const MOMENTS = {
  closed: "Port closed",
  stopped: "Old server stopped",
  made: "New pod made",
  fallback: "Verdict, and fallback written",
  remade: "Fallback's pod made",
  listening: "Port open",
  ready: "API ready",
};
export type Moment = keyof typeof MOMENTS;

export type Section = "plain" | "guard" | "apply" | "recovery";

/** One run of one change. Times are in seconds. */
export interface Sample {
  verdict: string;
  message?: string;
  outage: number;
  /** From the change until its outcome was known to whoever made it. */
  waited: number;
  /** Counted from the change. */
  timeline: Partial<Record<Moment, number>>;
}

export interface Row {
  title: string;
  machine: string;
  samples: Sample[];
}

/** By section, and then by the id of the change. */
export type Results = Partial<Record<Section, Record<string, Row>>>;

export function readResults(): Results {
  return existsSync(FILE) ? JSON.parse(readFileSync(FILE, "utf8")) : {};
}

/** Saves each sample as it comes, so that a run that is cut short loses nothing. A first run replaces the row. */
export function record(section: Section, change: { id: string; title: string }, run: number, sample: Sample): void {
  const { id, title } = change;
  const results = readResults();
  const earlier = run > 0 ? (results[section]?.[id]?.samples ?? []) : [];
  results[section] = { ...results[section], [id]: { title, machine: MACHINE, samples: [...earlier, sample] } };
  writeFileSync(FILE, `${JSON.stringify(results, null, 2)}\n`);
  console.error(`${section}, run ${run + 1}, ${title}: ${sample.verdict}, ${sample.outage} s of outage`);
}
