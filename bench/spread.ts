/** The median and the range, as a table cell. */
export function spread(values: (number | undefined)[], digits = 1): string {
  const sorted = values.filter((value) => value !== undefined).toSorted((a, b) => a - b);
  if (sorted.length === 0) return "-";
  const middle = (sorted.length - 1) / 2;
  const central = sorted.slice(Math.floor(middle), Math.ceil(middle) + 1);
  const median = central.reduce((sum, value) => sum + value) / central.length;
  return `${median.toFixed(digits)} (${Math.min(...sorted).toFixed(digits)} to ${Math.max(...sorted).toFixed(digits)})`;
}

export const printRow = (...cells: string[]): void => console.log(`| ${cells.join(" | ")} |`);

export function printHeader(...cells: string[]): void {
  console.log();
  printRow(...cells);
  printRow(...cells.map(() => "---"));
}
