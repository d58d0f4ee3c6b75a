import { setTimeout as sleep } from "node:timers/promises";
import { HttpError } from "../kube/api.ts";
import type { Log } from "../monitor/interfaces.ts";
import { messageOf } from "../text.ts";
import { type Report, type Reporter, Undeliverable } from "./reporter.ts";

/** With a request's 4 s limit, attempts are at most 5 s apart. */
const RETRY_MS = 1000;
const MAX_QUEUED = 100;

/** Carries one target's reports to one reporter, in the background, so that no report can hold up a fallback. */
export class Outbox {
  #queue: Report[] = [];
  #draining = false;
  #repeat?: NodeJS.Timeout;
  #lastProblem?: string;

  constructor(
    readonly reporter: Reporter,
    private readonly log: Log,
  ) {}

  get isEmpty(): boolean {
    return this.#queue.length === 0;
  }

  post(report: Report): void {
    clearTimeout(this.#repeat);
    this.#queue = this.reporter.wants === "latest" ? [report] : [...this.#queue, report].slice(-MAX_QUEUED);
    if (!this.#draining) void this.#drain();
  }

  close(): void {
    clearTimeout(this.#repeat);
    this.#queue = [];
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    for (let next = this.#queue[0]; next; next = this.#queue[0]) {
      if (await this.#attempt(next)) this.#settle(next);
      else await sleep(RETRY_MS, undefined, { ref: false });
    }
    this.#draining = false;
  }

  #settle(report: Report): void {
    if (this.#queue[0] !== report) return;
    this.#queue.shift();
    const repeatMs = this.reporter.repeatMs?.(report);
    if (repeatMs && this.isEmpty) this.#repeat = setTimeout(() => this.post(report), repeatMs).unref();
  }

  /** Returns whether the report is done with, delivered or not. */
  async #attempt(report: Report): Promise<boolean> {
    const { name, phase } = report.status;
    const fields = { reporter: this.reporter.name, name };
    try {
      await this.reporter.deliver(report);
      this.log[this.#lastProblem ? "info" : "debug"](
        fields,
        `reported ${report.finding?.reason ?? phase} to ${this.reporter.name}`,
      );
      this.#lastProblem = undefined;
      return true;
    } catch (error) {
      const final = isFinal(error);
      const problem = `cannot report to ${this.reporter.name}: ${messageOf(error)}${final ? "" : "; trying again"}`;
      // An outage is one line, however its errors vary.
      if (final ? problem !== this.#lastProblem : !this.#lastProblem) this.log.warn(fields, problem);
      this.#lastProblem = problem;
      return final;
    }
  }
}

function isFinal(error: unknown): boolean {
  if (error instanceof HttpError) return error.status < 500 && error.status !== 409 && error.status !== 429;
  return error instanceof Undeliverable;
}
