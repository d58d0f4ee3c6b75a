/** Draws the outage of each kind of change, as docs/outage.svg. */
import { writeFileSync } from "node:fs";
import { EDITS, type Edit } from "./edits.ts";
import type { Results, Row } from "./results.ts";
import { median } from "./spread.ts";

const FILE = new URL("../docs/outage.svg", import.meta.url);
/** The default of OpenShift's monitor, and of this one. */
const TIMEOUT_SECONDS = 300;
const SERIES = [
  { name: "a timer alone *", colour: "#afb8c1" },
  { name: "under guard", colour: "#0969da" },
  { name: "through apply", colour: "#8250df" },
  { name: "saved, with a surge pod", colour: "#1a7f37" },
];
const FOOTNOTE = [
  `* Derived for a bad change: the ${TIMEOUT_SECONDS} s timeout, plus the measured time from guard's fallback to a ready API.`,
  "For the good edit it is measured: a plain save, with nothing watching. All other bars are measured.",
  "A surge pod needs two flags on kube-apiserver. Its bars count the time in which a client's request failed.",
];
const [WIDTH, LEFT, TOP, BAR, GROUP, PER_SECOND] = [800, 225, 78, 12, 63, 1.6];

type Bars = (number | undefined)[];

export function drawChart(results: Results): void {
  const groups = EDITS.map((edit) => ({ title: edit.title, bars: barsOf(edit, results) }));
  const bottom = TOP + groups.length * GROUP;
  const title = "Seconds without the API after a change to kubeadm's kube-apiserver";
  const parts = [
    `<title>${title}</title>`,
    `<rect width="100%" height="100%" fill="#fff"/>`,
    text(16, 28, title, 'font-size="16" font-weight="600"'),
    ...SERIES.flatMap(({ name, colour }, index) => [
      rect(LEFT + index * 130, 45, BAR, colour),
      text(LEFT + index * 130 + 18, 55, name),
    ]),
    ...groups.flatMap(({ title, bars }, index) => group(title, bars, TOP + index * GROUP)),
    ...FOOTNOTE.map((line, index) => text(16, bottom + 12 + index * 17, line, 'font-size="12" fill="#59636e"')),
  ];
  const height = bottom + 10 + FOOTNOTE.length * 17;
  const size = `width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}"`;
  const style = 'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328"';
  writeFileSync(FILE, `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${style}>\n${parts.join("\n")}\n</svg>\n`);
}

function barsOf({ id, cause }: Edit, { plain, guard, apply, guarded }: Results): Bars {
  const outage = (row: Row<{ outage: number }> | undefined): number | undefined =>
    row && median(row.samples.map((it) => it.outage));
  // A timer's fallback restarts the pod no faster than guard's does.
  const restarts = (guard?.[id]?.samples ?? []).flatMap(({ timeline: { fallback, ready } }) =>
    fallback && ready ? ready - fallback : [],
  );
  const byTimer = restarts.length > 0 ? TIMEOUT_SECONDS + median(restarts) : undefined;
  return [cause ? byTimer : outage(plain?.[id]), outage(guard?.[id]), outage(apply?.[id]), outage(guarded?.[id])];
}

function group(title: string, bars: Bars, top: number): string[] {
  const drawn = SERIES.flatMap(({ colour }, index) => {
    const [seconds, y] = [bars[index], top + index * (BAR + 1)];
    const width = seconds === undefined ? 0 : Math.max(2, Math.round(seconds * PER_SECOND));
    const label = seconds === undefined ? "not measured" : `${Math.round(seconds)} s`;
    return [rect(LEFT, y, width, colour), text(LEFT + width + 5, y + 10, label, 'font-size="11"')];
  });
  return [text(LEFT - 10, top + 30, title, 'text-anchor="end"'), ...drawn];
}

function rect(x: number, y: number, width: number, colour: string): string {
  return `<rect x="${x}" y="${y}" width="${width}" height="${BAR}" fill="${colour}"/>`;
}

function text(x: number, y: number, words: string, attributes = ""): string {
  const escaped = words.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return `<text x="${x}" y="${y}"${attributes && ` ${attributes}`}>${escaped}</text>`;
}
