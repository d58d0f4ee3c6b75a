/** How far a program got, by what it logs as it starts. */

/**
 * - `unknown`: nothing shows that the program would have said so, had it reached its data.
 * - `starting`: it logs its steps, and has not got there yet.
 * - `stuck`: it has given up, or waits for something, short of its data.
 * - `past`: it is beyond the steps that prove anything.
 * - `reached`: etcd has opened its data, or kube-apiserver has served.
 */
export type Stage = "unknown" | "starting" | "stuck" | "past" | "reached";

export const PANIC = /^(panic|fatal error): /;

/** What one program's lines mean. */
export interface LogRules {
  /** Finds a version such as "1.34". */
  version: RegExp;
  stageAfter(line: string, stage: Stage): Stage;
  /** Lines may be missing even from a whole log. */
  mayLoseLines?: boolean;
}

export class StartUp {
  version: string | undefined;
  #stage: Stage = "unknown";

  constructor(private readonly rules: LogRules) {}

  add(line: string): void {
    if (this.#stage === "reached") return;
    this.version ??= line.match(this.rules.version)?.[1];
    if (this.#stage === "starting" && PANIC.test(line)) this.#stage = "stuck";
    this.#stage = this.rules.stageAfter(line, this.#stage);
  }

  /** Only a log that was read `whole` can prove that something did not happen. */
  reachedData({ whole, ended }: { whole: boolean; ended: boolean }): boolean | undefined {
    if (this.#stage === "reached") return true;
    if (!whole || this.rules.mayLoseLines) return undefined;
    return this.#stage === "stuck" || (this.#stage === "starting" && ended) ? false : undefined;
  }
}
