/** What was last measured on a real node. Each row is replaced by itself, so sections can be run apart. */
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { cpus } from "node:os";

const FILE = new URL("results.json", import.meta.url);

const CORES = `${cpus().length} cores of ${cpus()[0]?.model}`;
export const MACHINE = `${CORES}, Node.js ${process.version}`;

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
/** The two halves of the section `surge`. */
export type ClientSection = "unwatched" | "guarded";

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

/** One run of one change, as the API's clients saw it. Times are in seconds. */
export interface ClientSample {
  /** Absent where nothing was watching. */
  verdict?: string;
  requests: number;
  failed: number;
  firstFailure?: string;
  /** From the first failed request to the last. */
  outage: number;
  /** Of those that succeeded. */
  slowest: number;
  /** Of the controller manager and the scheduler. */
  restarts: number;
  lostWrites: number;
  missedEvents: number;
  /** How long the `kubernetes` Service listed no server. */
  withoutEndpoints: number;
}

export interface Row<Each = Sample> {
  title: string;
  machine: string;
  samples: Each[];
}

/** By section, and then by the id of the change. */
export type Results = Partial<
  Record<Section, Record<string, Row>> & Record<ClientSection, Record<string, Row<ClientSample>>>
>;

export function readResults(): Results {
  return existsSync(FILE) ? JSON.parse(readFileSync(FILE, "utf8")) : {};
}

interface Change {
  id: string;
  title: string;
}

export function record(section: Section, change: Change, run: number, sample: Sample): void {
  save(section, change, MACHINE, run, sample);
  console.error(`${section}, run ${run + 1}, ${change.title}: ${sample.verdict}, ${sample.outage} s of outage`);
}

/** `nodejs` is the version that the product ran on. */
export function recordClients(
  section: ClientSection,
  change: Change & { nodejs: string },
  run: number,
  sample: ClientSample,
): void {
  save(section, change, `${CORES}, Node.js ${change.nodejs}`, run, sample);
  console.error(`surge, ${section}, run ${run + 1}, ${change.title}: ${JSON.stringify(sample)}`);
}

/** Saves each sample as it comes, so that a run that is cut short loses nothing. A first run replaces the row. */
function save(section: keyof Results, { id, title }: Change, machine: string, run: number, sample: object): void {
  const results = readResults();
  const earlier = run > 0 ? (results[section]?.[id]?.samples ?? []) : [];
  const rows = { ...results[section], [id]: { title, machine, samples: [...earlier, sample] } };
  writeFileSync(FILE, `${JSON.stringify({ ...results, [section]: rows }, null, 2)}\n`);
}
