export interface Settings {
  runs: number;
  /** How long the footprint is measured for, in seconds. */
  watch: number;
  /** Only the rows that have these words, or these ids, separated by commas. */
  only: string;
}

export function isChosen({ id, title }: { id: string; title: string }, only: string): boolean {
  return only.split(",").includes(id) || title.includes(only);
}
