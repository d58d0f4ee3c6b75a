export interface Settings {
  runs: number;
  /** How long the footprint is measured for, in seconds. */
  watch: number;
  /** The fallback timeout of the trials that wait for it, in seconds. */
  timer: number;
  /** Only the rows that have these words. */
  only: string;
}
