/** The median and the range, as a table cell. */
export function spread(values, digits = 1) {
  const sorted = values.filter((value) => value !== undefined).toSorted((a, b) => a - b);
  if (sorted.length === 0) return "-";
  const middle = (sorted.length - 1) / 2;
  const median = (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
  return `${median.toFixed(digits)} (${sorted[0].toFixed(digits)} to ${sorted.at(-1).toFixed(digits)})`;
}

export const printRow = (...cells) => console.log(`| ${cells.join(" | ")} |`);

export function printHeader(...cells) {
  console.log();
  printRow(...cells);
  printRow(...cells.map(() => "---"));
}
