/** Says how long conditions have held. One that is not asked about in a turn starts again. */
export class Timers {
  readonly since: Record<string, number> = {};

  constructor(
    private earlier: Record<string, number>,
    private readonly now: number,
  ) {}

  /** In milliseconds: 0 in the turn in which it begins, and less while it does not hold. */
  lasted(condition: string, holds = true): number {
    if (!holds) return -1;
    const since = this.earlier[condition] ?? this.now;
    this.since[condition] = since;
    return this.now - since;
  }

  /** Whether it holds now, or did in an earlier turn. */
  ever(condition: string, holds: boolean): boolean {
    return this.lasted(condition, holds || this.held(condition)) >= 0;
  }

  /** Whether it held in the last turn. */
  held(condition: string): boolean {
    return condition in this.earlier;
  }

  reset(): void {
    this.earlier = {};
    for (const condition of Object.keys(this.since)) delete this.since[condition];
  }
}
