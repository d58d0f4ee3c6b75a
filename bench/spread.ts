export function median(values: number[]): number {
  const middle = (values.length - 1) / 2;
  const central = values.toSorted((a, b) => a - b).slice(Math.floor(middle), Math.ceil(middle) + 1);
  return central.reduce((sum, value) => sum + value, 0) / central.length;
}

/** The median and the range, as a table cell. */
export function spread(given: (number | undefined)[], digits = 1): string {
  const values = given.filter((value) => value !== undefined);
  if (values.length === 0) return "-";
  const [middle, least, most] = [median(values), Math.min(...values), Math.max(...values)].map((value) =>
    value.toFixed(digits),
  );
  return least === most ? `${middle}` : `${middle} (${least} to ${most})`;
}

export const printRow = (...cells: string[]): void => console.log(`| ${cells.join(" | ")} |`);

export function printHeader(...cells: string[]): void {
  console.log();
  printRow(...cells);
  printRow(...cells.map(() => "---"));
}
