import type { Stats } from "node:fs";
import type { StartUp } from "../components/start-up.ts";
import type { LastError, Run } from "../policy/evidence.ts";
import { isStatement, lastErrorOf, STATEMENTS_KEPT } from "./last-error.ts";
import { ProgramLines, readEnds } from "./log-lines.ts";

/** What one run of a container has logged. Each byte is read once at most. */
export class RunLog {
  readonly #lines = new ProgramLines();
  #statements: string[] = [];
  #lastError: LastError | undefined;
  #file: { ino: number; size: number; readTo: number } | undefined;
  #hasGaps = false;

  /** `startUp` is for a container whose log shows how far it got. */
  constructor(
    private readonly restart: number,
    private readonly startedAt: number,
    private readonly startUp: StartUp | undefined,
  ) {}

  get wasRead(): boolean {
    return this.#file !== undefined;
  }

  /** Some of its lines will never be seen. */
  noteGap(): void {
    this.#hasGaps = true;
  }

  catchUp(path: string, { ino, size }: Stats): void {
    const before = this.#file;
    if (before?.ino === ino && before.size === size) return;
    const continues = before?.ino === ino && before.size < size;
    const { text, end, skipped } = readEnds(path, continues ? before.readTo : 0, size);
    this.#file = { ino, size, readTo: end };
    if (skipped || (before && !continues)) this.noteGap();
    const added = this.#lines.add(text).filter(isStatement);
    for (const line of added) this.startUp?.add(line);
    this.#statements = [...this.#statements, ...added].slice(-STATEMENTS_KEPT);
    this.#lastError = lastErrorOf([...this.#statements, ...this.#lines.unfinished.filter(isStatement)]);
  }

  /** `ended`: its log was read to the end after the next run had begun. */
  toRun(ended: boolean): Run {
    const whole = !this.#hasGaps && this.#file?.readTo === this.#file?.size && this.#lines.unfinished.length === 0;
    return {
      restart: this.restart,
      startedAt: this.startedAt,
      lastError: this.#lastError,
      version: this.startUp?.version,
      reachedData: this.startUp?.reachedData({ whole, ended }),
    };
  }
}
