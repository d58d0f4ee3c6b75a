export interface Settings {
  runs: number;
  /** How long the footprint is measured for, in seconds. */
  watch: number;
  /** The fallback timeout of the trials that wait for it, in seconds. */
  timer: number;
  /** Only the rows that have these words, or the edits with these ids, separated by commas. */
  only: string;
  /** Where each run's outage is written too, if anywhere. */
  json: string;
}
